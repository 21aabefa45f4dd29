"""A user's own classes. mypy checks this file, so it has annotations."""

from collections.abc import Sequence

from pgmemory import LongTermMemory, Memory, MemoryStorage, Message, Thread
from pgmemory.agents import AgentThread, ChatMessageStore, build_prompt
from pgmemory.interfaces import MemoryInterface, MemoryStorageInterface, MessageStoreInterface


class ListStorage:
    def __init__(self) -> None:
        self.messages: list[Message] = []
        self.is_initialized = False

    def recover_memory(self, role_id: str) -> list[Message]:
        self.is_initialized = True
        return list(self.messages)

    def add(self, message: Message) -> None:
        self.messages.append(message)

    async def search_similar(self, message: Message, k: int = 4) -> list[Message]:
        return [m for m in self.messages if m.content.lower() == message.content.lower()][:k]

    def persist(self) -> None:
        pass

    def clean(self) -> None:
        self.messages, self.is_initialized = [], False


class ListStore:
    def __init__(self) -> None:
        self.messages: list[Message] = []

    async def add_messages(self, messages: Sequence[Message]) -> None:
        self.messages += messages

    async def list_messages(self) -> list[Message]:
        return self.messages


def ours(thread: Thread) -> tuple[MemoryInterface, MemoryStorageInterface, MessageStoreInterface]:
    return Memory(thread), MemoryStorage(), ChatMessageStore(thread)


async def theirs(thread: Thread) -> None:
    LongTermMemory(thread, storage=ListStorage())
    await build_prompt(AgentThread(message_store=ListStore()), max_tokens=100)
    await build_prompt(ListStore(), max_tokens=100)
