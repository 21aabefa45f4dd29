"""Memory for AI agents that is just PostgreSQL."""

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
from pgmemory.models.results import Fact, Hit, Recalled, SavedContext, ScoreParts, ThreadInfo
from pgmemory.models.weights import SearchWeights
from pgmemory.repositories import LongTermMemory, Memory, MemoryStorage
from pgmemory.repositories.contexts import Contexts
from pgmemory.repositories.facts import Facts
from pgmemory.repositories.store import Store, connect
from pgmemory.repositories.thread import Thread

__version__ = "0.1.0"

__all__ = [
    "BaseContext",
    "Conflict",
    "Contexts",
    "Embedder",
    "EmbeddingError",
    "Fact",
    "Facts",
    "Hit",
    "InvalidInput",
    "LongTermContext",
    "LongTermMemory",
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
    "Store",
    "Thread",
    "ThreadInfo",
    "ToolCall",
    "Unavailable",
    "UserRequirement",
    "WorkingContext",
    "connect",
    "tables",
]
