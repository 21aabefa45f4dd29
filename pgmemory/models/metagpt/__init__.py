"""MetaGPT's messages as ours, and back. Import it only where MetaGPT is in use."""
