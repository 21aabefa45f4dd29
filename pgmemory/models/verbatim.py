"""Keeping a framework's JSON exactly, even where PostgreSQL or JSON cannot hold it as it is."""

import json
from typing import Any

from pgmemory.errors import InvalidInput
from pgmemory.models import blocks, checks, json_values, openai_chat
from pgmemory.models.message import Message

# The keys under which adapters keep the whole of a message, and what of that is still true after an edit.
_COPIES = ("openai_agents", "agent_framework")
_IDENTIFYING = ("type", "role", "id", "call_id", "message_id")
EDITED = "pgmemory_edited"
# A shorter text may be in a payload by chance.
_MIN_MATCH_LENGTH = 8


def pack(value: dict[str, Any]) -> dict[str, Any] | str:
    """The value, for a payload. With a NUL, a lone surrogate or a NaN in it, it becomes escaped JSON text."""
    try:
        if json_values.clean(value, "payload") == value:
            return value
    except InvalidInput:
        pass
    return json.dumps(value)


def unpack(packed: Any) -> Any:
    return json.loads(packed) if isinstance(packed, str) else packed


def for_column(value: Any, what: str) -> Any:
    """The nearest JSON that a column can hold."""
    return json_values.clean(
        json.loads(json.dumps(json_values.exactly(value, what)), parse_constant=lambda _: None), what
    )


def is_edited(message: Message) -> bool | None:
    """Whether an edit has emptied an adapter's copy of it. None if there is no copy."""
    payload = message.payload if isinstance(message.payload, dict) else {}
    return next(
        (isinstance(payload[key], dict) and EDITED in payload[key] for key in _COPIES if key in payload), None
    )


def after_edit(old: Message, new: Message) -> Any:
    """The payload, without the text that the edit has replaced."""
    payload = old.payload
    if (old.content, old.parts, old.tool_calls) == (new.content, new.parts, new.tool_calls):
        return payload
    if not isinstance(payload, dict):
        return _replaced(payload, old.content, new.content)
    edited: dict[str, Any] = {}
    for key, value in payload.items():
        if key in _COPIES:
            edited[key] = {name: item for name, item in unpack(value).items() if name in _IDENTIFYING} | {
                EDITED: True
            }
        elif key == "metagpt":
            edited[key] = pack(_replaced(unpack(value), old.content, new.content))
        # A refusal, citations and reasoning were the old text's.
        elif key not in (openai_chat.FORM, blocks.KEPT):
            edited[key] = _replaced(value, old.content, new.content)
    return edited or (None if payload else payload)


def _replaced(value: Any, old: str, new: str) -> Any:
    if isinstance(value, dict):
        return {key: _replaced(item, old, new) for key, item in value.items()}
    if isinstance(value, list):
        if (
            old
            and all(isinstance(item, str) for item in value)
            and _squeezed("".join(value)) == _squeezed(old)
        ):
            return [new]
        return [_replaced(item, old, new) for item in value]
    if not isinstance(value, str) or not old:
        return value
    text = checks.storable(value)
    if text == old or (len(old) >= _MIN_MATCH_LENGTH and old in text):
        return text.replace(old, new)
    for ascii_only in (True, False):  # JSON that is kept as text
        was, now = (json.dumps(each, ensure_ascii=ascii_only) for each in (old, new))
        if was in text:
            return text.replace(was, now)
    is_part = len(text) >= _MIN_MATCH_LENGTH and " " in text.strip() and text in old and text not in new
    return "" if is_part else value


def _squeezed(text: str) -> str:
    return "".join(text.split())
