"""Telling which messages of a turn are stored already, when both a thread and a provider are given them.

A Message is known by its id. Text and dicts have none, so they are matched against the end of the thread,
but only against what the other writer put there: a user can really say "yes" twice.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from pgmemory.agents.chat import sendable
from pgmemory.models.message import Message, as_messages, new_id
from pgmemory.repositories.thread import MessageLike, Thread

Messages = MessageLike | Sequence[MessageLike]

INSTRUCTION_ROLES = ("system", "developer")
# Begins the ids that a provider makes up, for messages and for threads.
PROVIDER_PREFIX = "provider-"


@dataclass(frozen=True)
class Given:
    """A message, whether the caller chose its id, and whether it came as text, with no role."""

    message: Message
    has_id: bool
    is_text: bool


def given(messages: Messages | None, *, text_role: str = "user") -> list[Given]:
    """From one message, several or none. Plain text gets `text_role`."""
    if messages is None:
        return []
    one = isinstance(messages, Message | str | Mapping) or not isinstance(messages, Iterable)
    values = [messages] if one else list(messages)
    return [
        Given(Message(value, role=text_role), has_id=False, is_text=True)
        if isinstance(value, str)
        else Given(message, has_id=not isinstance(value, Mapping) or "id" in value, is_text=False)
        for value, message in zip(values, as_messages(values), strict=True)
    ]


def identified(
    thread: Thread, turn: Sequence[Given], *, by_provider: bool, requests: int = 0
) -> list[Message]:
    """The turn, with the stored message in place of each one without an id that the thread ends with.

    Its first `requests` messages may begin with the conversation so far.
    """
    spoken = [item for item in turn if item.message.role not in INSTRUCTION_ROLES]
    twins: dict[str, Message] = {}
    if not all(item.has_id for item in spoken):
        tail = [m for m in thread.messages(last=2 * len(turn)) if m.role not in INSTRUCTION_ROLES]
        stored = {message.id: message for message in tail}
        # The turn may begin with what build_prompt made of the thread.
        pairs = _overlap(spoken, tail, by_provider, requests) or _overlap(
            spoken, sendable(tail), by_provider, requests
        )
        twins = {item.message.id: stored[twin.id] for item, twin in pairs if not item.has_id}
    return [twins.get(item.message.id) or _signed(item, by_provider) for item in turn]


def _overlap(
    turn: list[Given], tail: list[Message], by_provider: bool, requests: int
) -> list[tuple[Given, Message]]:
    """The longest start of the turn that the tail ends with, each message beside its stored twin."""
    for size in range(min(len(tail), len(turn)), 0, -1):
        if requests and turn[0].is_text and tail[-size].role == "assistant":
            continue  # the user says what the assistant said: "Hello", "Hello"
        theirs = tail[-1].id.startswith(PROVIDER_PREFIX) != by_provider
        resent = size <= requests and any(m.role == "assistant" for m in tail[-size:])
        pairs = list(zip(turn, tail[-size:], strict=False))
        if (theirs or resent) and all(_same(item, stored) for item, stored in pairs):
            return pairs
    return []


def _same(item: Given, stored: Message) -> bool:
    if item.has_id:
        return item.message.id == stored.id
    if item.is_text:
        return item.message.content == stored.content
    return all(
        getattr(item.message, name) == getattr(stored, name) for name in ("role", "content", "tool_call_id")
    ) and [call.name for call in item.message.tool_calls] == [call.name for call in stored.tool_calls]


def _signed(item: Given, by_provider: bool) -> Message:
    if item.has_id or not by_provider:
        return item.message
    return item.message.model_copy(update={"id": PROVIDER_PREFIX + new_id()})
