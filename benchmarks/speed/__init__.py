"""Speed and recall of pgmemory beside hand-written SQL and other stores. See docs/benchmarks/speed.md."""
