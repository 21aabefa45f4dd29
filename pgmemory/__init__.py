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
from pgmemory.memory import LongTermMemory, Memory, MemoryStorage
from pgmemory.models.message import Message, ToolCall, UserRequirement
from pgmemory.models.results import Fact, Hit, SavedContext, ThreadInfo
from pgmemory.search.weights import SearchWeights
from pgmemory.store import Store, connect
from pgmemory.thread import Thread

__all__ = [
    "BaseContext",
    "Conflict",
    "Embedder",
    "EmbeddingError",
    "Fact",
    "Hit",
    "InvalidInput",
    "LongTermContext",
    "LongTermMemory",
    "Memory",
    "MemoryStorage",
    "Message",
    "NotFound",
    "PgMemoryError",
    "SavedContext",
    "SchemaOutdated",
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
