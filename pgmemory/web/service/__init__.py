"""The HTTP service behind `pgmemory serve`. Its routes are public, and its Python names are not."""
