"""`store.aio`: every operation, awaitable."""

from pgmemory.aio.handles import AsyncContexts, AsyncFacts, AsyncStore, AsyncThread

__all__ = ["AsyncContexts", "AsyncFacts", "AsyncStore", "AsyncThread"]
