"""What this process has seen of the runs that are under way. In the agent's state, it would be streamed and saved."""

import threading
import uuid
from collections.abc import Sequence
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any, Generic, TypeVar

from langchain_core.messages import BaseMessage

T = TypeVar("T")

# How many of an input's last messages are noted. Those before them are taken to be the caller's.
INPUT_MESSAGES = 100


class _Latest(Generic[T]):
    """A run that fails does not say so, so the oldest entries are dropped."""

    def __init__(self, most: int) -> None:
        self._most, self._lock = most, threading.Lock()
        self._entries: dict[str | None, T] = {}

    def get(self, key: str | None) -> T | None:
        return self._entries.get(key)

    def put(self, key: str | None, value: T) -> None:
        with self._lock:
            self._entries[key] = value
            if len(self._entries) > self._most:
                del self._entries[next(iter(self._entries))]


# By its id, when a model or a tool made a message. It is stored a step or so later.
times: _Latest[datetime] = _Latest(10_000)
# The ids of the messages that each run was given.
inputs: _Latest[list[str | None]] = _Latest(1_000)
# By the id of its request, the invocation that has resumed a run.
resumed: _Latest[object] = _Latest(1_000)
# By a run's input and its request, the block that was recalled. The same one keeps a provider's cache in a tool loop.
blocks: _Latest[str] = _Latest(1_000)


def note_input(messages: Sequence[BaseMessage]) -> str:
    inputs.put(key := uuid.uuid4().hex, [message.id for message in messages[-INPUT_MESSAGES:]])
    return key


def note_made(result: T, state: Any) -> T:
    """Note the new messages of a model's response, a tool's result or a tool's Command."""
    update = getattr(result, "update", None)
    made = update.get("messages") if isinstance(update, dict) else getattr(result, "result", [result])
    known = {message.id for message in state["messages"]} if update else ()
    for message in made if isinstance(made, list) else [made]:
        if isinstance(message, BaseMessage) and (message.id is None or message.id not in known):
            message.id = message.id or str(uuid.uuid4())
            times.put(message.id, datetime.now(UTC))
    return result


# While a tool runs: the user that the middleware found for its run.
tool_user: ContextVar[str | None] = ContextVar("pgmemory_tool_user", default=None)
