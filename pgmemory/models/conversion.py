"""Making messages of what callers give: texts, dicts of fields, and chat APIs' dicts and objects."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel

from pgmemory.errors import InvalidInput
from pgmemory.models import blocks, openai_chat
from pgmemory.models.message import Message


def to_messages(value: object, now: datetime | None = None, *, foreign: bool = False) -> list[Message]:
    """From a Message, its text, or a dict of its fields or of a chat API's. `now` is their time by default.

    There are several if it holds tool results as blocks. With `foreign`, a framework wrote it, so a key that is no
    field is no typo, and is kept in the payload.
    """
    if isinstance(value, str):
        return [Message(value, created_at=now)]
    if isinstance(value, Message):
        if not (value.parts and blocks.needs_splitting({"content": value.parts}, foreign=False)):
            return [value]
        value = dict(value)
    elif isinstance(value, BaseModel) and value.model_fields_set & {"role", "type"}:
        value, foreign = value.model_dump(mode="json", exclude_none=True, warnings=False), True
    if not isinstance(value, Mapping):
        raise InvalidInput(
            f"expected a Message, its text or a dict of its fields, not {type(value).__name__}"
        )
    fields = {str(name): item for name, item in value.items()}
    foreign = foreign or fields.get("type") == "message" or "createdAt" in fields
    if foreign and (fields.get("id") == "" or type(fields.get("id")) is int):
        fields["id"] = str(fields["id"]) or None
    if foreign and fields.get("content") == []:  # a reply that failed, or was cut off while it reasoned
        fields["content"] = ""
    if blocks.needs_splitting(fields, foreign=foreign):
        return [_from_dict(each, now, foreign=True) for each in blocks.split(fields)]
    return [_from_dict(fields, now, foreign=foreign)]


def _from_dict(given: dict[str, Any], now: datetime | None, *, foreign: bool) -> Message:
    fields: dict[str, Any] = {"created_at": now} | given
    unknown = fields.keys() - Message.model_fields.keys() if foreign and "role" in fields else set()
    if not (unknown or openai_chat.needs_codec(fields)):
        return Message(**fields)
    shared = ("content", "role", "tool_calls", "tool_call_id", *openai_chat.OWN_KEYS)
    chat = {"role": "user"} | {name: fields.pop(name) for name in list(fields) if name in shared}
    if rest := {name: fields.pop(name) for name in list(fields) if name in unknown}:
        payload = fields.get("payload")
        fields["payload"] = rest | (
            dict(payload or {}) if isinstance(payload, Mapping | None) else {"payload": payload}
        )
    return Message.from_openai(chat, **fields)


def require_list(values: Iterable[object]) -> Iterable[object]:
    if isinstance(values, str | bytes | Mapping | BaseModel) or not isinstance(values, Iterable):
        raise InvalidInput(f"expected a list of messages, not one {type(values).__name__}")
    return values


def as_messages(values: Iterable[object]) -> list[Message]:
    """`to_messages` of each; an error names the position of the one at fault."""
    # One time for them all: the microseconds between them would pass for a tool's delay.
    messages, now = [], datetime.now(UTC)
    for position, value in enumerate(require_list(values)):
        try:
            messages += to_messages(value, now)
        except InvalidInput as error:
            raise InvalidInput(f"messages[{position}]: {error}") from None
    return messages
