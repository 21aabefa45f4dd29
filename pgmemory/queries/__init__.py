"""The reads and writes of one table each, and filters as SQL."""
