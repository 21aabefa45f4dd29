"""A long-term store for LangGraph, and memory middleware for LangChain's agents."""

from pgmemory.extras import needs

with needs("langchain and langgraph", extra="langgraph"):
    from langchain.agents.middleware import AgentMiddleware  # noqa: F401

from pgmemory.integrations.langgraph.middleware import PgMemoryMiddleware
from pgmemory.integrations.langgraph.store import PgStore

__all__ = ["PgMemoryMiddleware", "PgStore"]
