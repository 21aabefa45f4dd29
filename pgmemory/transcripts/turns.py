"""The messages of a client's conversation, with what is known of each."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel

from pgmemory.errors import InvalidInput
from pgmemory.models import blocks, chat_api, parts
from pgmemory.models.conversion import require_list, to_messages
from pgmemory.models.message import (
    NOTIFICATION_ROLE,
    Message,
    is_made_up,
    is_withdrawn,
    new_id,
)
from pgmemory.prompts.quoting import without_memories

_LEFT_OUT = "[This message was left out: "


@dataclass(frozen=True)
class Turn:
    message: Message
    # The client gave the id, so a stored message that has it is this one.
    has_id: bool = True
    # The client always sends it under that id, so a stored message with another id is not this one.
    keeps_id: bool = False
    # It has just been said: equal words in the thread are another turn's.
    is_new: bool = False
    # It only shows where the conversation stands, and is neither added nor edited.
    is_context: bool = False
    # It may have been stored under a made-up id, so a removal has left no record of its own.
    is_renamed: bool = False


@dataclass(frozen=True)
class Node:
    """One of the agents of a graph, which share an agent_id. Tasks that have one `step` run side by side."""

    name: str
    step: str = ""
    task: str = ""

    @property
    def marks(self) -> dict[str, Any]:
        """For the metadata of what it adds."""
        return {"pgmemory_node": self.name} | ({"pgmemory_task": [self.step, self.task]} if self.step else {})

    @staticmethod
    def name_of(message: Message) -> str:
        return str(message.metadata.get("pgmemory_node", ""))

    def runs_beside(self, message: Message) -> bool:
        task = message.metadata.get("pgmemory_task")
        return isinstance(task, list) and task[:1] == [self.step] and task[1:] != [self.task]


@dataclass(frozen=True)
class Conversation:
    """A client's messages. They are converted only as far back as they are needed."""

    items: Sequence[Any]
    convert: Callable[[Any], Iterable[Turn]]

    def last(self, count: int) -> list[Turn]:
        """The turns of its last items, less recall's blocks. A turn that repeats another's id loses it."""
        turns: dict[str, Turn] = {}
        for turn in (turn for item in self.items[-count:] for turn in self.convert(item)):
            if is_withdrawn(turn.message) or (message := without_block(turn.message)) is None:
                continue
            if (twin := turns.get(message.id)) is None:
                turns[message.id] = turn if message is turn.message else replace(turn, message=message)
            elif twin.message != message:
                message = message.model_copy(update={"id": new_id()})
                turns[message.id] = replace(turn, message=message, has_id=False, keeps_id=False)
        return list(turns.values())


def conversation(values: Iterable[object]) -> Conversation:
    """From what `record` takes. It is refused if a value is no message at all, or if none can be stored."""
    items, now = list(require_list(values)), datetime.now(UTC)
    for position, value in enumerate(items):
        if not isinstance(value, str | Mapping | BaseModel):
            raise InvalidInput(
                f"messages[{position}] must be a Message, its text or a dict, not {type(value).__name__}"
            )
    refusal = None
    for position in reversed(range(len(items))):
        try:
            _messages(items[position], now)
            break
        except InvalidInput as error:
            refusal = InvalidInput(f"messages[{position}]: {error}")
    else:
        if refusal:
            raise refusal
    return Conversation(items, lambda value: turns_of(value, now))


def without_blocks(values: Iterable[object]) -> list[Message]:
    """All the messages of what `record` takes, less recall's blocks."""
    given = conversation(values)
    return [turn.message for turn in given.last(len(given.items))]


def turns_of(value: object, now: datetime) -> Iterator[Turn]:
    """Of a Message, a text or a chat API's message."""
    said = value if isinstance(value, Mapping) else _fields(value)
    results = blocks.answered(said)
    messages = storable(
        lambda: _messages(value, now),
        id=said.get("id"),
        role="tool" if results else said.get("role"),
        tool_call_id=results[0] if results else said.get("tool_call_id"),
    )
    has_id = bool(said.get("id") and messages[0].id.startswith(str(said["id"])))
    for message in messages:
        yield Turn(message, has_id, keeps_id=has_id and not is_made_up(message.id))


def _fields(value: object) -> Mapping[str, Any]:
    return vars(value) | (value.model_extra or {}) if isinstance(value, BaseModel) else {}


def _messages(value: object, now: datetime) -> list[Message]:
    """A detail that its column cannot hold must not cost the text, so it goes in the payload."""
    try:
        return to_messages(value, now, foreign=True)
    except InvalidInput:
        if not isinstance(value, Mapping):
            raise
    odd = {name for name in ("usage", "metadata", "model", "created_at") if not _fits(name, value.get(name))}
    return to_messages(
        {f"given_{k}" if k in odd else k: each for k, each in value.items()}, now, foreign=True
    )


def _fits(name: str, value: Any) -> bool:
    with suppress(InvalidInput):
        Message(**{name: value})
        return True
    return False


def storable(convert: Callable[[], Iterable[Message]], **known: Any) -> list[Message]:
    """The converted messages, or else a placeholder that says why not, with those `known` fields that are valid."""
    try:
        return list(convert())
    except InvalidInput as error:
        reason = str(error)
    fields: dict[str, Any] = {"role": NOTIFICATION_ROLE, "cause_by": None}
    fields |= {name: value for name, value in known.items() if value and _fits(name, value)}
    return [Message(f"{_LEFT_OUT}{reason}]", **fields)]


def is_placeholder(message: Message) -> bool:
    return message.content.startswith(_LEFT_OUT)


def without_block(message: Message) -> Message | None:
    """The message less what `recall` and `build_prompt` quoted into it; None if that is all that it was."""
    if message.parts and message.content.startswith(chat_api.FORWARDED):
        return None
    if (words := chat_api.without_notes(without_memories(message.content))) == message.content:
        return message
    if not (words or parts.attachments(message.parts) or message.tool_calls or message.tool_call_id):
        return None
    stripped = message.model_copy(update={"payload": None})
    stripped.content = parts.content(words, parts.attachments(message.parts))  # type: ignore[assignment]
    return stripped
