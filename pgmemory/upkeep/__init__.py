"""What `maintain()` does."""
