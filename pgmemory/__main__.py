from pgmemory.cli import main

main()
