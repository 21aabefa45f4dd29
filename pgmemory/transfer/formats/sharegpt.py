"""ShareGPT's turns: {from, value}."""

import json
from collections.abc import Iterator
from contextlib import suppress

from pgmemory.transfer.chats import Call, Turn
from pgmemory.transfer.formats import openai, values
from pgmemory.transfer.formats.values import Fields
from pgmemory.transfer.reading import Reading


def turns(message: Fields, reading: Reading) -> Iterator[Turn]:
    sender, value = message.pop("from", None), values.first(message, "value", "text", "content")
    if values.kind(sender) in ("function_call", "tool_call"):
        user_id = values.user_id(message)
        yield Turn(
            "assistant", "", calls=_calls(values.text(value)), user_id=user_id, rest=values.filled(message)
        )
    else:
        written = values.text(value)
        content = written if values.known_role(values.kind(sender)) == "tool" else value
        for turn in openai.turns(message | {"role": sender, "content": content}, reading):
            turn.written = written or None
            yield turn


def _calls(written: str) -> list[Call]:
    with suppress(ValueError, RecursionError):
        parsed = json.loads(written, parse_constant=lambda name: None)
        if parsed:
            return [openai.call(call) for call in (parsed if isinstance(parsed, list) else [parsed])]
    # Models write broken calls, and the result that follows still answers one.
    return [Call(None, "unknown", written)]
