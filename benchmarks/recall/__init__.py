"""Evidence recall of `search` and `recall` on public data sets: `python -m benchmarks.recall PATH...`."""
