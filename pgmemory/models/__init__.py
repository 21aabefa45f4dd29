"""Values and their checks. Nothing here does I/O."""
