"""Which conversation a call of a provider belongs to, when its caller does not say."""

import asyncio
from collections import deque
from collections.abc import Collection
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from pgmemory.agents.turns import PROVIDER_PREFIX
from pgmemory.aio import AsyncThread
from pgmemory.errors import Conflict
from pgmemory.models.message import new_id

# Tasks that serve different conversations each see their own.
_current: "ContextVar[WeakKeyDictionary[Conversations, Conversation]]" = ContextVar("pgmemory_conversation")


@dataclass(eq=False)
class Conversation:
    thread_id: str = field(default_factory=lambda: PROVIDER_PREFIX + new_id())
    # An AgentThread's own handle, which may be a user's where the provider has none.
    handle: AsyncThread | None = None
    # The texts that an AgentThread has been given since the provider last stored a turn of it.
    unanswered: deque[str] = field(default_factory=lambda: deque(maxlen=20))
    # The task that last made it the current one.
    task: "asyncio.Task[object] | None" = None


class Conversations:
    """Those that one provider has been told of."""

    def __init__(self, *, of_visitors: bool) -> None:
        self._of_visitors = of_visitors
        self._latest = Conversation()
        self._has_switched = False
        self._is_told = False
        self._of_agent_threads: WeakKeyDictionary[object, Conversation] = WeakKeyDictionary()

    def tell(self, conversation: Conversation, agent_thread: object = None) -> None:
        """Make it the current one, for this task and for those that it starts."""
        if agent_thread is not None:
            self._of_agent_threads[agent_thread] = conversation
        self._has_switched |= self._is_told and conversation.thread_id != self._latest.thread_id
        self._latest, self._is_told, conversation.task = conversation, True, _running_task()
        _current.set(WeakKeyDictionary({**_current.get({}), self: conversation}))

    def named(self, thread_id: str) -> Conversation:
        known = (self._latest, *self._agent_threads)
        return next((each for each in known if each.thread_id == thread_id), None) or Conversation(thread_id)

    def is_callers(self, conversation: Conversation) -> bool:
        """Whether the running task, or one that started it, made it current."""
        own = _current.get(WeakKeyDictionary()).get(self)
        return conversation is own or conversation.task is (_running_task() or False)

    def of(self, texts: Collection[str]) -> Conversation:
        """The conversation in which these texts are being said, or a Conflict if that cannot be told."""
        found = self._given(texts) or self._current_one()
        if self._of_visitors:  # a caller who names no thread must not be given another visitor's
            found = [each for each in found if self.is_callers(each)] or [Conversation()]
        if len(found) != 1:
            raise Conflict(
                "this provider serves several conversations, and cannot tell which this call belongs to; "
                "pass thread_id=thread.id"
            )
        return found[0]

    @property
    def _agent_threads(self) -> list[Conversation]:
        """Those of the AgentThreads that still exist."""
        return list(self._of_agent_threads.values())

    def _given(self, texts: Collection[str]) -> list[Conversation]:
        """The AgentThreads that were given the most of them. Two users can say "yes" at once, in two tasks."""
        matches = {each: len(set(texts).intersection(each.unanswered)) for each in self._agent_threads}
        most = max(matches.values(), default=0)
        best = list({each.thread_id: each for each, count in matches.items() if count == most > 0}.values())
        own = _current.get(WeakKeyDictionary()).get(self)
        if own in best and own.task is not None and not own.task.done():
            return [each for each in best if each.task is own.task]
        return best

    def _current_one(self) -> list[Conversation]:
        latest, own = self._latest, _current.get(WeakKeyDictionary()).get(self)
        if not self._has_switched:
            return [latest]
        # A script that calls asyncio.run() for each step loses its context, and runs nothing else meanwhile.
        if latest.task is not None and latest.task.get_loop().is_closed():
            own = latest
        # Making an AgentThread, or giving it a message, does not say that the next turn is not another's.
        if own in self._agent_threads and len({each.thread_id for each in self._agent_threads}) > 1:
            return []
        return [] if own is None else [own]


def _running_task() -> "asyncio.Task[object] | None":
    with suppress(RuntimeError):
        return asyncio.current_task()
    return None
