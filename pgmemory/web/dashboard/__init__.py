"""The web dashboard behind `pgmemory ui`. Nothing here is public."""
