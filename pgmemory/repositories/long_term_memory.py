"""LongTermMemory: a Memory that also knows what it has heard before in other words."""

import re
import unicodedata
from collections.abc import Iterable
from functools import partial
from typing import Any

from pgmemory.errors import InvalidInput
from pgmemory.interfaces import MemoryStorageInterface
from pgmemory.models.message import Message, action_name
from pgmemory.repositories.foreign import ours
from pgmemory.repositories.memory import Memory
from pgmemory.repositories.memory_storage import MemoryStorage
from pgmemory.repositories.other_storage import OtherStorage
from pgmemory.repositories.store import Store
from pgmemory.repositories.thread import Thread

# How many near messages are examined for one that says the same.
CANDIDATES = 100

# Words that change what a text means, and barely move its vector.
_DECISIVE = re.compile(
    r"""(?:(?<!\w)-)?\d+(?:[.,:]\d+)*(?:\s?[ap]m\b)? | [零〇一二两兩三四五六七八九十百千万萬亿億]+
      | \b(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve
            |(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty
            |hundred|thousand|million|billion|first|second|third|(?:four|fif|six|seven|eigh|nin|ten)th
            |(?:mon|tues|wednes|thurs|fri|satur|sun|to|yester)day|tomorrow|january|february|march|april|june|july
            |august|(?:septem|octo|novem|decem)ber|not|no|never|off)\b""",
    re.VERBOSE,
)
_CONTRACTED_NOT = re.compile(r"(?:n['’]t|(?<=can)not)\b")
_NAME = re.compile(r"(?<=\w )[A-Z]\w+")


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
        self._watched = {action_name(action, "watch") for action in ([actions] if one else actions)}
        return self._copies.recover_memory(role_id)

    async def find_news(self, observed: Iterable[Message], k: int | None = 0) -> list[Message]:  # type: ignore[override]
        """The observed messages that are neither here nor near-duplicates of one in the storage.

        A text whose numbers, days or negations differ is never a duplicate, since models place "3pm" and
        "4pm" very close. Nor is what only another user has said.
        """
        unseen = await self.thread._scope.pool.workers.run(partial(Memory.find_news, self, observed, k))
        return [seen for seen in unseen if not await self._has_heard(ours(seen))]

    def clear(self) -> None:
        """Delete every message, here and in the role's storage."""
        super().clear()
        if self.memory_storage.is_initialized:
            self._copies._clear()

    def persist(self) -> None:
        """Have the storage persist itself. With ours there is nothing to do: `add` has already committed."""
        self.memory_storage.persist()

    def _append(self, messages: Iterable[Message]) -> list[Message]:
        stored = super()._append(messages)
        if watched := [message for message in stored if message.cause_by in self._watched]:
            self._copies._copy(watched)
        return stored

    def delete(self, message: Message) -> None:
        """Delete the message and its copy. The copy goes even if an earlier thread made it."""
        super().delete(message)
        if self.memory_storage.is_initialized:
            self._copies._remove(ours(message))

    def delete_newest(self) -> Message | None:
        if (newest := super().delete_newest()) is not None:
            self.delete(newest)
        return newest

    async def _has_heard(self, message: Message) -> bool:
        if not self.memory_storage.is_initialized:
            return False
        near = await self._copies.search_similar(message, CANDIDATES)
        return any(not _differ(message.content, heard.content) for heard in near)


def _differ(one: str, other: str) -> bool:
    names, other_names = _NAME.findall(one), _NAME.findall(other)
    swapped = names != other_names and sorted(names) == sorted(other_names)
    return swapped or _decisive(one) != _decisive(other)


def _decisive(text: str) -> list[str]:
    plain = _CONTRACTED_NOT.sub(" not", unicodedata.normalize("NFKC", text).lower())
    return [word.replace(" ", "") for word in _DECISIVE.findall(plain)]
