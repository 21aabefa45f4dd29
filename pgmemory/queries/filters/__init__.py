"""Callers' filters on messages, metadata and items, as SQL conditions."""
