"""A private PostgreSQL server with pgvector, installed, created and started on first use."""

from pgmemory.embedded.folders import default_folder
from pgmemory.embedded.server import EmbeddedServer, ServerStatus

__all__ = ["EmbeddedServer", "ServerStatus", "default_folder"]
