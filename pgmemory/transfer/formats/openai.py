"""OpenAI's chat messages: {role, content, tool_calls}."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from pgmemory.errors import InvalidInput
from pgmemory.transfer.chats import Call, Turn
from pgmemory.transfer.formats import values
from pgmemory.transfer.formats.values import Fields
from pgmemory.transfer.reading import Reading


def turns(message: Fields, reading: Reading) -> Iterator[Turn]:
    role = values.role(message.pop("role", None))
    given = values.first(message, "content", "text", "parts", "message", "refusal")
    words, parts = values.output(given) if role == "tool" else values.content(given)
    calls = [call(item) for item in values.items(message.pop("tool_calls", None), "tool_calls")]
    if older := message.pop("function_call", None):
        calls.append(call(older))
    # Anthropic's API has the same messages, with calls and results among the parts.
    calls += [call(part) for part in parts if _type(part) == "tool_use"]
    results = [result(part) for part in parts if _type(part) == "tool_result"]
    message["parts"] = [part for part in parts if _type(part) not in ("tool_use", "tool_result")]
    turn = Turn(
        role,
        words,
        id=values.name(message.pop("id", None)),
        time=reading.time(values.first(message, "created_at", "timestamp", "time")),
        name=values.name(message.pop("name", None)),
        calls=calls,
        user_id=values.user_id(message),
        answers=values.name(message.pop("tool_call_id", None)),
        written=values.text(given) if isinstance(given, Mapping) else None,
    )
    if isinstance(message.get("metadata"), Mapping):
        turn.more["metadata"] = message.pop("metadata")
    turn.rest = values.filled(message)
    yield from (replace(found, time=turn.time, user_id=turn.user_id) for found in results)
    if not results or words or calls or turn.rest:
        yield turn


def call(value: object) -> Call:
    """A tool call, as any of the formats writes one."""
    outer = values.fields(value, "a tool call")
    inner = outer | values.optional_fields(outer.get("function") or outer.get("custom"), "a call's function")
    if not (name := values.name(inner.get("name"))):
        raise InvalidInput("a tool call has no name")
    arguments: Any = next(
        (inner[key] for key in ("arguments", "args", "input", "parameters") if key in inner), {}
    )
    return Call(values.name(outer.get("id")), name, arguments)


def result(value: object) -> Turn:
    """A tool_result part."""
    part = values.fields(value)
    words, parts = values.output(part.get("content"))
    return Turn(
        "tool",
        words,
        name=values.name(part.get("name")),
        answers=values.name(part.get("tool_use_id")),
        rest=values.filled({"parts": parts, "is_error": part.get("is_error") or None}),
    )


def _type(part: Any) -> str:
    return values.kind(part.get("type")) if isinstance(part, Mapping) else ""
