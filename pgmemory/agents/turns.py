"""Telling which messages of a turn are stored already, when both a thread and a provider are given them.

A Message is known by its id. Text and dicts have none, so they are matched against the end of the thread,
but only against what the other writer put there: a user can really say "yes" twice.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from pgmemory.agents.chat import sendable
from pgmemory.agents.resending import Gist, common_run, resent
from pgmemory.aio import AsyncThread
from pgmemory.models.message import INSTRUCTION_ROLES, Message, as_messages, new_id
from pgmemory.models.parts import attachments
from pgmemory.repositories.thread import MessageLike

Messages = MessageLike | Sequence[MessageLike]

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
        Given(Message(value, role=text_role, created_at=message.created_at), has_id=False, is_text=True)
        if isinstance(value, str)
        else Given(message, has_id=not isinstance(value, Mapping) or "id" in value, is_text=False)
        for value, message in zip(values, as_messages(values), strict=True)
    ]


async def identified(
    thread: AsyncThread, turn: Sequence[Given], *, by_provider: bool, requests: int = 0
) -> list[Message]:
    """The turn, with the stored message in place of each one without an id that the thread ends with.

    Its first `requests` messages may begin with the conversation so far.
    """
    spoken = [item for item in turn if item.message.role not in INSTRUCTION_ROLES]
    twins: dict[str, Message] = {}
    if not all(item.has_id for item in spoken):
        tail = [m for m in await thread.messages(last=2 * len(turn)) if m.role not in INSTRUCTION_ROLES]
        stored = {message.id: message for message in tail}
        # The turn may begin with what build_prompt made of the thread.
        pairs = max((_twins(spoken, each, by_provider, requests) for each in (tail, sendable(tail))), key=len)
        if (
            not pairs
            and requests > 1
            and spoken[0].message.role == "user"
            and spoken[1].message.role == "assistant"
        ):
            # It leaves out the earlier steps between a request and the newest ones.
            request = await thread.messages(role="user", last=1)
            if request and _gist(spoken[0]).matches(_gist(Given(request[0], has_id=True, is_text=False))):
                steps = _twins(spoken[1:], sendable(tail), by_provider, requests - 1)
                pairs, stored[request[0].id] = steps and [(spoken[0], request[0]), *steps], request[0]
        twins = {item.message.id: stored[twin.id] for item, twin in pairs if not item.has_id}
    return [twins.get(item.message.id) or _signed(item, by_provider) for item in turn]


def _twins(
    turn: list[Given], tail: list[Message], by_provider: bool, requests: int
) -> list[tuple[Given, Message]]:
    """The start of the turn that is stored already, each message beside its stored twin."""
    old, new = [_gist(Given(m, has_id=True, is_text=False)) for m in tail], list(map(_gist, turn))
    if requests and turn[0].is_text:
        new[0] = replace(new[0], role="user")  # who may say what the assistant said: "Hello", "Hello"
    size, start = resent(old, new[:requests])
    if tail and tail[-1].id.startswith(PROVIDER_PREFIX) != by_provider:  # the other writer came first
        ends = (at for at in range(len(old)) if at + common_run(old, new, at) == len(old))
        size, start = max([(size, start), *((len(old) - at, at) for at in ends)])
    return [(turn[at], tail[start + at]) for at in range(size) if start + at >= 0]


def _gist(item: Given) -> Gist:
    message = item.message
    said = [
        message.content,
        message.tool_call_id,
        [call.name for call in message.tool_calls],
        attachments(message.parts),
    ]
    return Gist(None if item.is_text else message.role, message.id if item.has_id else None, said)


def _signed(item: Given, by_provider: bool) -> Message:
    if item.has_id or not by_provider:
        return item.message
    return item.message.model_copy(update={"id": PROVIDER_PREFIX + new_id()})
