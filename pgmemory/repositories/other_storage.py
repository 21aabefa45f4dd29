"""A MemoryStorage of the caller's own, under a LongTermMemory."""

from collections.abc import Callable

from pgmemory.interfaces import MemoryStorageInterface
from pgmemory.models.message import Message
from pgmemory.queries.owner import Owner
from pgmemory.repositories.foreign import ours


class OtherStorage:
    """Gives it what the interface lacks: keeping users apart, and deleting some of its messages."""

    def __init__(self, storage: MemoryStorageInterface, owner: Owner) -> None:
        self._storage, self._owner, self._role_id = storage, owner, ""

    def recover_memory(self, role_id: str) -> list[Message]:
        self._role_id = role_id
        return [message for message in self._storage.recover_memory(role_id) if self._reaches(message)]

    def _copy(self, messages: list[Message]) -> None:
        for message in messages:
            self._storage.add(message)

    async def search_similar(self, message: Message, k: int) -> list[Message]:
        return [
            found
            for found in await self._storage.search_similar(message, k)
            if self._reaches(found)
            and (not message.user_id or ours(found).user_id in (None, message.user_id))
        ]

    def _remove(self, message: Message) -> None:
        self._delete(lambda stored: ours(stored) == message)

    def _clear(self) -> None:
        self._delete(lambda stored: True)

    def _delete(self, is_unwanted: Callable[[Message], bool]) -> None:
        """The interface can only delete everything, so the rest is added again."""
        stored = list(self._storage.recover_memory(self._role_id))
        kept = [message for message in stored if not (self._reaches(message) and is_unwanted(message))]
        if len(kept) < len(stored):
            self._storage.clean()
            self._storage.recover_memory(self._role_id)
            self._copy(kept)
            self._storage.persist()

    def _reaches(self, message: Message) -> bool:
        return not self._owner.restricted or ours(message).user_id == self._owner.user_id
