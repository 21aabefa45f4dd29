"""A turn that both an AgentThread and its provider are given, and that must be stored once.

A Message is known by its id. Text and dicts have none, so they are matched against the end of the thread,
but only against what the other writer put there: a user can really say "yes" twice.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from pydantic import BaseModel

from pgmemory.aio import AsyncThread
from pgmemory.models.message import INSTRUCTION_ROLES, STANDING, Message
from pgmemory.repositories.thread import MessageLike
from pgmemory.transcripts.rows import repeats
from pgmemory.transcripts.turns import Turn, conversation, turns_of

Messages = MessageLike | Sequence[MessageLike]

# Begins the ids that a provider makes up, for messages and for threads.
PROVIDER_PREFIX = "provider-"


@dataclass(frozen=True)
class Given(Turn):
    # It came as text, so the other writer may have given it another role.
    is_text: bool = False


def listed(messages: Messages | None) -> list[MessageLike]:
    """From one message, several or none."""
    if isinstance(messages, BaseModel | str | Mapping) or not isinstance(messages, Iterable):
        return [] if messages is None else [messages]
    return list(messages)


def given(messages: Messages | None, *, text_role: str = "user") -> list[Given]:
    """Plain text gets `text_role`."""
    now = datetime.now(UTC)
    return [
        Given(**vars(turn), is_text=isinstance(value, str))
        for value in conversation(listed(messages)).items
        for turn in turns_of({"role": text_role, "content": value} if isinstance(value, str) else value, now)
    ]


async def with_twins(thread: AsyncThread, turn: Sequence[Given], *, by_provider: bool) -> list[Given]:
    """The turn, with the stored twin in place of each of its first messages that the other writer has just added."""
    spoken = [item for item in turn if item.message.role not in INSTRUCTION_ROLES]
    if all(item.has_id for item in spoken):
        return list(turn)
    tail = await thread.messages(last=2 * len(turn), metadata=STANDING)
    tail = [message for message in tail if message.role not in INSTRUCTION_ROLES]
    if not tail or tail[-1].id.startswith(PROVIDER_PREFIX) == by_provider:
        return list(turn)
    # A request is the user's, who may say what the assistant said: "Hello".
    if by_provider and spoken[0].is_text:
        spoken[0] = replace(spoken[0], is_text=False)
    ends = (tail[-size:] for size in range(min(len(tail), len(spoken)), 0, -1))
    end = next((end for end in ends if all(map(_is_twin, spoken, end))), [])
    twins = {item.message.id: Given(twin) for item, twin in zip(spoken, end, strict=False) if not item.has_id}
    return [twins.get(item.message.id, item) for item in turn]


def _is_twin(item: Given, stored: Message) -> bool:
    if item.has_id:
        return item.message.id == stored.id
    return repeats(
        item.message.model_copy(update={"role": stored.role}) if item.is_text else item.message, stored
    )
