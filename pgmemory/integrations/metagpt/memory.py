"""MetaGPT's own Memory, written through to a thread."""

import contextlib
import copy
import functools
from collections.abc import Callable, Iterable
from typing import Any, Self

from metagpt.memory.memory import Memory
from metagpt.schema import Message
from pydantic import PrivateAttr

from pgmemory.errors import InvalidInput, PgMemoryError, logger
from pgmemory.integrations.metagpt.journal import Journal
from pgmemory.repositories.thread import Thread


def _after_saving(read: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(read)
    def saving_read(self: "PgMemory", *args: Any, **kwargs: Any) -> Any:
        # The answer needs no database, and the failure has been logged.
        with contextlib.suppress(PgMemoryError):
            self.save()
        return read(self, *args, **kwargs)

    return saving_read


class PgMemory(Memory):  # type: ignore[misc]
    """A MetaGPT `Memory` that starts with the thread's messages and saves every change to it.

    `storage` holds the live objects, as MetaGPT expects, and reads are answered from it. An edit to a message
    or to the list is saved by the next call of any method. It takes Memory's own fields too: what `storage`
    holds and the thread lacks is added.
    """

    _journal: Journal = PrivateAttr()

    def __init__(self, thread: Thread, **fields: Any) -> None:
        if not isinstance(thread, Thread):
            raise InvalidInput(
                f"a memory is kept in a thread from store.thread(), not a {type(thread).__name__}"
            )
        super().__init__(**fields)
        # A write, so that a role that may not write, or another user's thread, is refused before the run.
        thread.set()
        self._journal = Journal(thread)
        self.storage: list[Message] = self._journal.load(self.storage)
        self._reindex()
        self.save()

    def __eq__(self, other: object) -> bool:
        """Equal to any Memory with the same messages, wherever they are kept."""
        if not isinstance(other, Memory):
            return NotImplemented
        return bool(self.storage == other.storage and self.ignore_id == other.ignore_id)

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        # model_copy(deep=True) passes no memo, which would give the journal other objects than `storage`.
        memo = {} if memo is None else memo
        clone = copy.copy(self)
        clone.storage, clone.index = copy.deepcopy((self.storage, self.index), memo)
        clone._journal = copy.deepcopy(self._journal, memo)
        return clone

    @property
    def thread(self) -> Thread:
        """Where the messages are kept, to search or query them."""
        return self._journal.thread

    def save(self) -> None:
        """Write any edit now. After a failure the change stays in `storage`, and the next call tries again."""
        try:
            self._journal.save(self.storage)
        except PgMemoryError as error:
            # Team.run catches every error and returns as if it had finished.
            logger.error("The memory in thread %r could not be saved: %s", self.thread.id, error)
            raise

    def add(self, message: Message) -> None:
        self.add_batch([message])

    def add_batch(self, messages: Iterable[Message]) -> None:
        batch, before = list(messages), len(self.storage)
        for message in batch:
            if not isinstance(message, Message):
                kind = type(message)
                raise InvalidInput(f"expected MetaGPT's Message, not a {kind.__module__}.{kind.__name__}")
        for message in batch:
            super().add(message)
        try:
            self.save()
        except InvalidInput:
            # Trying again cannot help, and a message left here would block every later one.
            del self.storage[before:]
            self._reindex()
            raise

    def delete(self, message: Message) -> None:
        super().delete(message)
        self.save()

    def delete_newest(self) -> Message | None:
        newest = super().delete_newest()
        self.save()
        return newest

    def clear(self) -> None:
        super().clear()
        self._journal.clear()
        self.save()

    count = _after_saving(Memory.count)
    get = _after_saving(Memory.get)
    get_by_role = _after_saving(Memory.get_by_role)
    get_by_content = _after_saving(Memory.get_by_content)
    get_by_action = _after_saving(Memory.get_by_action)
    get_by_actions = _after_saving(Memory.get_by_actions)
    try_remember = _after_saving(Memory.try_remember)

    def _reindex(self) -> None:
        self.index.clear()
        for message in self.storage:
            if message.cause_by:
                self.index[message.cause_by].append(message)
