"""What users hold: a store, its threads, facts and contexts, and MetaGPT's memory classes on them."""

from pgmemory.repositories.contexts import Contexts
from pgmemory.repositories.facts import Facts
from pgmemory.repositories.items import Change, Items
from pgmemory.repositories.long_term_memory import LongTermMemory
from pgmemory.repositories.maintainer import Maintainer
from pgmemory.repositories.memory import Memory
from pgmemory.repositories.memory_storage import MemoryStorage
from pgmemory.repositories.store import Store, connect
from pgmemory.repositories.thread import Thread

__all__ = [
    "Change",
    "Contexts",
    "Facts",
    "Items",
    "LongTermMemory",
    "Maintainer",
    "Memory",
    "MemoryStorage",
    "Store",
    "Thread",
    "connect",
]
