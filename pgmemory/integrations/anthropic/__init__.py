"""Claude's memory tool, with its files in the store."""

from pgmemory.extras import needs

with needs("anthropic", extra="anthropic"):
    from anthropic.tools.memory import BetaAbstractMemoryTool  # noqa: F401

from pgmemory.integrations.anthropic.tools import AsyncPgMemoryTool, PgMemoryTool

__all__ = ["AsyncPgMemoryTool", "PgMemoryTool"]
