"""Grants, erasing, the doctor and sharding."""
