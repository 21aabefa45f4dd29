"""Adapters for agent frameworks. Each is imported on demand, and needs its framework."""
