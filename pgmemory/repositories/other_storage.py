"""A MemoryStorage of the caller's own, under a LongTermMemory."""

from pgmemory.errors import InvalidInput
from pgmemory.interfaces import MemoryStorageInterface
from pgmemory.models.message import Message
from pgmemory.queries.base.owner import Owner, goes_with
from pgmemory.repositories.foreign import from_metagpt


class OtherStorage:
    """Gives it what the interface does not promise: keeping users apart, and adding a message only once."""

    def __init__(self, storage: MemoryStorageInterface, owner: Owner) -> None:
        self._storage, self._owner, self._role_id = storage, owner, ""
        self._held: set[tuple[str, str]] = set()

    def recover_memory(self, role_id: str) -> list[Message]:
        self._role_id = role_id
        found = [message for message in self._storage.recover_memory(role_id) if self._reaches(message)]
        self._held = set(map(_key, found))
        return found

    def _copy(self, messages: list[Message]) -> None:
        for message in messages:
            if _key(message) not in self._held:
                self._storage.add(message)
                self._held.add(_key(message))

    async def search_similar(self, message: Message, k: int) -> list[Message]:
        return [
            found
            for found in await self._storage.search_similar(message, k)
            if self._reaches(found) and goes_with(message, from_metagpt(found))
        ]

    def _remove(self, message: Message) -> None:
        if delete := getattr(self._storage, "delete", None):
            for stored in self.recover_memory(self._role_id):  # another memory may have added it
                if _key(stored) == _key(message) and self._owner.may_change(from_metagpt(stored)):
                    delete(stored)
            self._held.discard(_key(message))

    def _clear(self) -> None:
        stored = self._storage.recover_memory(self._role_id)
        own = [message for message in stored if self._owner.may_change(from_metagpt(message))]
        if len(own) == len(stored):
            self._storage.clean()
            self._storage.recover_memory(self._role_id)
        elif delete := getattr(self._storage, "delete", None):
            for message in own:
                delete(message)
        elif own:
            raise InvalidInput(
                f"the storage also holds other users' messages, which clean() would delete; give "
                f"{type(self._storage).__name__} a delete(message) method, or each user a storage"
            )
        self._held.clear()

    def _reaches(self, message: Message) -> bool:
        return self._owner.reaches(from_metagpt(message))


def _key(message: Message) -> tuple[str, str]:
    return message.id, message.content
