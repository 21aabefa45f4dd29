"""Memory: MetaGPT's list of messages, kept in a thread."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, overload

from pgmemory.errors import InvalidInput
from pgmemory.models import checks
from pgmemory.models.message import STANDING, Message, equal_but_for_id
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.messages.appending import Appender
from pgmemory.queries.messages.messages import MessageQueries
from pgmemory.repositories.default import default_store
from pgmemory.repositories.foreign import from_metagpt, to_metagpt
from pgmemory.repositories.thread import Thread
from pgmemory.repositories.tracing import traced


class Memory:
    """MetaGPT's Memory. Every query runs in SQL, and other processes see the same messages.

    Args:
        thread: Where the messages are kept; by default a new thread of the default store.
        ignore_id: Messages that are equal but for their id count as one.

    Examples:
        >>> memory = pgmemory.Memory(store.thread("snake"))
        >>> memory.add(pgmemory.Message("Write a game"))
        >>> memory.get_by_role("user")[0].content
        'Write a game'
    """

    def __init__(self, thread: Thread | None = None, *, ignore_id: bool = False) -> None:
        if thread is not None and not isinstance(thread, Thread):
            raise InvalidInput(
                f"a memory is kept in a thread from store.thread(), not a {type(thread).__name__}"
            )
        self.thread = thread or default_store().thread()
        self.ignore_id = ignore_id
        self._messages = MessageQueries(self.thread._scope)

    @property
    def storage(self) -> Sequence[Message]:
        """Every message, as a read-only view."""
        return _Storage(self)

    @property
    def index(self) -> Mapping[str, list[Message]]:
        """The messages of each action, as a read-only view."""
        return _Index(self)

    def add(self, message: Message) -> None:
        """Append the message, unless it is here already."""
        self.add_batch([message])

    def add_batch(self, messages: Iterable[Message]) -> None:
        """Append all of the messages or none."""
        self._append(messages)

    def get(self, k: int | None = 0) -> list[Message]:
        """The newest `k` messages, oldest first; all of them for 0 or None."""
        return self._read(last=_newest(k) or None)

    def get_by_role(self, role: str) -> list[Message]:
        """The messages in this role, in order."""
        return self._read(role=checks.label(role, "role"))

    def get_by_content(self, content: str) -> list[Message]:
        """The messages that contain this text, with the same case."""
        return self._read(contains=checks.text(content, "content"))

    def try_remember(self, keyword: str) -> list[Message]:
        """The same as `get_by_content`."""
        return self.get_by_content(keyword)

    def get_by_action(self, action: object) -> list[Message]:
        """The messages caused by an action: its class, an instance of it, or its name."""
        return self._read(cause_by=[action])

    def get_by_actions(self, actions: Iterable[object]) -> list[Message]:
        """The messages caused by any of the actions, in the order they were added."""
        return self._read(cause_by=[] if actions is None else actions)

    def get_by_position(self, position: int) -> Message | None:
        """The message at a list index, which may be negative; None if there is none."""
        if isinstance(position, bool) or not isinstance(position, int):
            raise InvalidInput(f"position must be a whole number, not {position!r:.80}")
        if abs(position) > checks.MAX_ROWS:
            return None
        everything = self.thread._filters({}).standing()
        if position < 0:
            found = self._messages.read(everything, last=1, offset=-position - 1)
        else:
            found = self._messages.read(everything, limit=1, offset=position)
        return to_metagpt(found[0]) if found else None

    def find_news(self, observed: Iterable[Message], k: int | None = 0) -> list[Message]:
        """The observed messages that are not among the newest `k` here; among all, for 0."""
        observed = _listed(observed)
        return [
            seen
            for seen, stored in zip(observed, self._stored(observed, _newest(k)), strict=True)
            if not stored
        ]

    def delete(self, message: Message) -> None:
        """Delete the message, if it is here."""
        if stored := self._stored([message])[0]:
            self.thread.remove(stored.id)

    def delete_newest(self) -> Message | None:
        """Delete the newest message and give it back; None if there is none."""
        newest = self.thread.pop()
        return newest and to_metagpt(newest)

    def clear(self) -> None:
        """Delete every message."""
        self.thread.clear()

    def count(self) -> int:
        """How many messages there are."""
        return self.thread.count(metadata=STANDING)

    @property
    def _scope(self) -> Scope:
        return self.thread._scope

    @traced("create_memory")
    def _append(self, messages: Iterable[Message]) -> list[Message]:
        appender = Appender(self.thread._scope, self.thread._key)
        return appender.add(
            [from_metagpt(message) for message in _listed(messages)], ignore_id=self.ignore_id
        ).messages

    def _read(self, **query: Any) -> list[Message]:
        return [to_metagpt(message) for message in self.thread.messages(metadata=STANDING, **query)]

    def _stored(self, messages: Sequence[Message], last: int = 0) -> list[Message | None]:
        """For each message, the stored one that it counts as. Only those that could be are fetched."""
        wanted = [from_metagpt(message) for message in messages]
        column = "content" if self.ignore_id else "id"
        candidates: dict[str, list[Message]] = {getattr(message, column): [] for message in wanted}
        for stored in self._messages.having(self.thread._key, column, list(candidates), last=last):
            candidates[getattr(stored, column)].append(stored)
        return [
            next(
                (
                    stored
                    for stored in candidates[getattr(message, column)]
                    if equal_but_for_id(stored, message)
                ),
                None,
            )
            for message in wanted
        ]


class _Storage(Sequence[Message]):
    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def __len__(self) -> int:
        return self._memory.count()

    def __iter__(self) -> Iterator[Message]:
        return iter(self._memory.get())

    def __reversed__(self) -> Iterator[Message]:
        return reversed(self._memory.get())

    def __contains__(self, message: Any) -> bool:
        try:
            return self._memory._stored([message])[0] is not None
        except InvalidInput:
            return False

    @overload
    def __getitem__(self, position: int) -> Message: ...

    @overload
    def __getitem__(self, position: slice) -> list[Message]: ...

    def __getitem__(self, position: int | slice) -> Message | list[Message]:
        if isinstance(position, slice):
            newest_few = (position.start or 0) < 0 and position.stop is None and position.step is None
            return self._memory.get(-position.start) if newest_few else self._memory.get()[position]
        if (message := self._memory.get_by_position(position)) is None:
            raise IndexError(f"the memory has no message at position {position}")
        return message

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._memory.get() == list(other)

    def __repr__(self) -> str:
        return repr(self._memory.get())


class _Index(Mapping[str, list[Message]]):
    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def __len__(self) -> int:
        return len(self._actions())

    def __iter__(self) -> Iterator[str]:
        return iter(self._actions())

    def __getitem__(self, action: object) -> list[Message]:
        if action is None or not (messages := self._memory.get_by_action(action)):
            raise KeyError(action)
        return messages

    def __repr__(self) -> str:
        return repr(dict(self))

    def _actions(self) -> list[str]:
        return self._memory._messages.actions(self._memory.thread._filters({}).standing())


def _newest(k: int | None) -> int:
    return min(checks.optional_whole_number(k, "k", 2**63) or 0, checks.MAX_ROWS)


def _listed(messages: Iterable[Message]) -> list[Message]:
    if hasattr(messages, "content") or not isinstance(messages, Iterable):
        raise InvalidInput(f"expected a list of messages, not one {type(messages).__name__}")
    return list(messages)
