"""Filters and statement builders. Nothing here does I/O."""
