"""The `pgmemory` command."""

from pgmemory.cli.app import main

__all__ = ["main"]
