"""History and memory for Microsoft Agent Framework. Both go in `Agent(context_providers=[...])`."""

from pgmemory.extras import needs

with needs("agent-framework-core", extra="agent-framework"):
    from agent_framework import HistoryProvider  # noqa: F401

from pgmemory.integrations.agent_framework.providers import PgHistoryProvider, PgMemoryProvider

__all__ = ["PgHistoryProvider", "PgMemoryProvider"]
