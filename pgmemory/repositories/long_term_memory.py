"""LongTermMemory: a Memory that also knows what it has heard before in other words."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from pgmemory.errors import InvalidInput
from pgmemory.interfaces import MemoryStorageInterface
from pgmemory.models.message import Message, action_names
from pgmemory.models.sameness import same_words
from pgmemory.queries.messages.threads import without_visitors
from pgmemory.repositories.foreign import from_metagpt
from pgmemory.repositories.memory import Memory
from pgmemory.repositories.memory_storage import MemoryStorage
from pgmemory.repositories.mirror import on_worker
from pgmemory.repositories.other_storage import OtherStorage
from pgmemory.repositories.store import Store
from pgmemory.repositories.thread import Thread

# How many near messages are examined for one that says the same.
CANDIDATES = 100


class LongTermMemory(Memory):
    """A Memory that copies the messages of watched actions to a MemoryStorage, which outlasts the thread.

    Until `recover_memory` it watches nothing, and is a plain Memory. If either the thread or the storage is a
    user's, both are kept to that user.
    """

    def __init__(
        self, thread: Thread | None = None, *, storage: MemoryStorageInterface | None = None
    ) -> None:
        super().__init__(thread)
        scope = self.thread._scope
        if not isinstance(storage, MemoryStorageInterface | None):
            raise InvalidInput(
                f"storage must have the methods of a MemoryStorage; this {type(storage).__name__} lacks some"
            )
        storage = MemoryStorage(store=Store(scope)) if storage is None else storage
        self._copies: MemoryStorage | OtherStorage
        if isinstance(storage, MemoryStorage):
            storage = self._copies = storage._for(scope.owner)
            super().__init__(Thread(scope.as_owner(storage._scope.owner), self.thread._key))
        else:
            self._copies = OtherStorage(storage, scope.owner)
        self.memory_storage: MemoryStorageInterface = storage
        self._watched: set[str] = set()

    def recover_memory(self, role_id: str, watch: Any = ()) -> list[Message]:
        """Open the role's storage and give what it holds. `watch` is the actions, or MetaGPT's RoleContext."""
        actions = getattr(watch, "watch", watch)
        one = (
            isinstance(actions, str | type)
            or not isinstance(actions, Iterable)
            or hasattr(actions, "model_dump")
        )
        self._watched = {
            name for each in ([actions] if one else actions) for name in action_names(each, "watch")
        }
        return self._copies.recover_memory(role_id)

    async def find_news(self, observed: Iterable[Message], k: int | None = 0) -> list[Message]:  # type: ignore[override]
        """The observed messages that are neither here nor repeat one in the storage.

        A repeat is near in meaning and says the same words. What only another user has said is news.
        """
        unseen = await on_worker(self.thread._scope, partial(Memory.find_news, self, observed, k))
        return [seen for seen in unseen if not await self._has_heard(from_metagpt(seen))]

    def clear(self) -> None:
        """Delete every message, here and in the role's storage."""
        if self.memory_storage.is_initialized:
            self._copies._clear()  # first, since a storage may refuse
        super().clear()

    def persist(self) -> None:
        """Have the storage persist itself. With ours there is nothing to do: `add` has already committed."""
        self.memory_storage.persist()

    def _append(self, messages: Iterable[Message]) -> list[Message]:
        stored = super()._append(messages)
        if watched := [message for message in stored if message.cause_by in self._watched]:
            self._copies._copy(without_visitors(self.thread._scope, watched))
        return stored

    def delete(self, message: Message) -> None:
        """Delete the message and its copy. The copy goes even if an earlier thread made it."""
        super().delete(message)
        if self.memory_storage.is_initialized:
            self._copies._remove(from_metagpt(message))

    def delete_newest(self) -> Message | None:
        """Delete the newest message and its copy, and give it back; None if there is none."""
        if (newest := super().delete_newest()) is not None:
            self.delete(newest)
        return newest

    async def _has_heard(self, message: Message) -> bool:
        if not self.memory_storage.is_initialized:
            return False
        near = await self._copies.search_similar(message, CANDIDATES)
        return any(
            same_words(message.content, heard.content)
            and (message.instruct_content, _calls(message)) == (heard.instruct_content, _calls(heard))
            for heard in map(from_metagpt, near)
        )


def _calls(message: Message) -> list[tuple[str, Any]]:
    return [(call.name, call.arguments) for call in message.tool_calls]
