"""The read-only web dashboard behind `pgmemory ui`. Nothing here is public."""
