"""Evidence recall of `search` on LoCoMo, and how its cost grows: `python -m benchmarks.recall PATH`."""
