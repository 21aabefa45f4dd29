"""Memory for AI agents that is just PostgreSQL."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pgmemory import tables
    from pgmemory.agents import BaseContext, LongTermContext, WorkingContext
    from pgmemory.embedders import Embedder
    from pgmemory.errors import (
        Conflict,
        EmbeddingError,
        InvalidInput,
        NotFound,
        PgMemoryError,
        SchemaOutdated,
        Unavailable,
    )
    from pgmemory.models.message import Message, ToolCall, UserRequirement
    from pgmemory.models.results import (
        Considered,
        DeadLetter,
        Fact,
        Hit,
        Item,
        Recalled,
        SavedContext,
        ScoreParts,
        Source,
        Summary,
        ThreadInfo,
    )
    from pgmemory.models.weights import SearchWeights
    from pgmemory.repositories import LongTermMemory, Maintainer, Memory, MemoryStorage
    from pgmemory.repositories.contexts import Contexts
    from pgmemory.repositories.facts import Facts
    from pgmemory.repositories.items import Items
    from pgmemory.repositories.store import Store, connect
    from pgmemory.repositories.thread import Thread

__version__ = "0.3.0"

__all__ = [
    "BaseContext",
    "Conflict",
    "Considered",
    "Contexts",
    "DeadLetter",
    "Embedder",
    "EmbeddingError",
    "Fact",
    "Facts",
    "Hit",
    "InvalidInput",
    "Item",
    "Items",
    "LongTermContext",
    "LongTermMemory",
    "Maintainer",
    "Memory",
    "MemoryStorage",
    "Message",
    "NotFound",
    "PgMemoryError",
    "Recalled",
    "SavedContext",
    "SchemaOutdated",
    "ScoreParts",
    "SearchWeights",
    "Source",
    "Store",
    "Summary",
    "Thread",
    "ThreadInfo",
    "ToolCall",
    "Unavailable",
    "UserRequirement",
    "WorkingContext",
    "connect",
    "tables",
]

# Cheapest first. A name is imported when it is first used, so that `pgmemory --version` loads no driver.
_HOMES = (
    "errors",
    "models.weights",
    "models.message",
    "models.results",
    "embedders",
    "repositories",
    "agents",
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in __all__ and name != "tables":
            for home in _HOMES:
                if (found := getattr(import_module(f"pgmemory.{home}"), name, None)) is not None:
                    return globals().setdefault(name, found)
        if name.isidentifier() and not name.startswith("_") and find_spec(f"pgmemory.{name}"):
            return import_module(f"pgmemory.{name}")
        raise AttributeError(f"module 'pgmemory' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
