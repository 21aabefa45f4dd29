"""MetaGPT's memory interfaces, on a store."""

from pgmemory.memory.long_term import LongTermMemory
from pgmemory.memory.short_term import Memory
from pgmemory.memory.storage import MemoryStorage

__all__ = ["LongTermMemory", "Memory", "MemoryStorage"]
