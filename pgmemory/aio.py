"""`store.aio`: every operation, awaitable. Each is written once, in the blocking handle beside its mirror."""

from pgmemory.repositories.contexts import AsyncContexts
from pgmemory.repositories.facts import AsyncFacts
from pgmemory.repositories.items import AsyncItems
from pgmemory.repositories.store import AsyncStore
from pgmemory.repositories.thread import AsyncThread

__all__ = ["AsyncContexts", "AsyncFacts", "AsyncItems", "AsyncStore", "AsyncThread"]
