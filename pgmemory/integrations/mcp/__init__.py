"""An MCP server over one user's memory."""

from pgmemory.extras import needs

with needs("mcp 2", extra="mcp"):
    from mcp.server import MCPServer  # noqa: F401

from pgmemory.integrations.mcp.server import create_server

__all__ = ["create_server"]
