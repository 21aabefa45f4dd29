"""OpenAI's chat messages: {role, content, tool_calls}."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from pgmemory.errors import InvalidInput
from pgmemory.models import openai_chat
from pgmemory.models.message import Message
from pgmemory.models.parts import is_chat_form
from pgmemory.transfer.chats import Call, Turn
from pgmemory.transfer.formats import values
from pgmemory.transfer.formats.values import Fields
from pgmemory.transfer.reading import Reading

_CHAT_KEYS = {"role", "content", "tool_calls", "tool_call_id", *openai_chat.OWN_KEYS}


def turns(message: Fields, reading: Reading) -> Iterator[Turn]:
    exact = _decoded(message)
    role = values.role(message.pop("role", None))
    given = values.first(message, "content", "text", "parts", "message", "refusal")
    words, parts = values.output(given) if role == "tool" else values.content(given)
    calls = [call(item) for item in values.items(message.pop("tool_calls", None), "tool_calls")]
    if older := message.pop("function_call", None):
        calls.append(call(older))
    message.pop("parts", None)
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
    turn.more |= values.cost(message)
    if isinstance(message.get("is_error"), bool):
        turn.more["is_error"] = message.pop("is_error")
    if exact is not None:
        turn.form = exact.payload or {}
        if exact.parts:
            turn.more["parts"] = exact.parts
        message = {key: value for key, value in message.items() if key not in openai_chat.OWN_KEYS}
    turn.rest = values.filled(message)
    yield from with_tools(turn, parts)


def with_tools(turn: Turn, parts: list[Any]) -> Iterator[Turn]:
    """Anthropic and Gemini have calls and results among a message's parts. Each result is a turn of its own."""
    parts = list(map(_as_block, parts))
    turn.calls += [call(part) for part in parts if _type(part) == "tool_use"]
    results = [result(part) for part in parts if _type(part) == "tool_result"]
    others = [part for part in parts if _type(part) not in ("tool_use", "tool_result")]
    turn.rest = {**turn.rest, **values.filled({"parts": others})}
    yield from (replace(found, time=turn.time, user_id=turn.user_id) for found in results)
    if not results or turn.content or turn.calls or turn.rest:
        yield turn


def _decoded(message: Fields) -> Message | None:
    """By the codec, if it is as OpenAI writes it. Files that only resemble that are read more leniently."""
    content = message.get("content")
    if message.get("role") not in (*openai_chat.ROLES, "tool") or message.get("function_call"):
        return None
    if not (
        content is None
        or isinstance(content, str)
        or (isinstance(content, list) and all(map(is_chat_form, content)))
    ):
        return None
    chat = {key: value for key, value in message.items() if key in _CHAT_KEYS}
    if chat.keys() == {"role", "content"} and isinstance(
        content, str
    ):  # most are, and have nothing more to keep
        return None
    try:
        return Message.from_openai(chat)
    except InvalidInput:
        return None


def _as_block(part: Any) -> Any:
    """Gemini's function call or response, as Anthropic's block. Any other part stays as it is."""
    given = part if isinstance(part, Mapping) else {}
    if isinstance(made := given.get("functionCall") or given.get("function_call"), Mapping):
        return {"type": "tool_use", **values.filled(made)}
    if isinstance(got := given.get("functionResponse") or given.get("function_response"), Mapping):
        response = got.get("response")
        return {
            "type": "tool_result",
            "tool_use_id": got.get("id"),
            "name": got.get("name"),
            "content": values.text(response),
            "is_error": isinstance(response, Mapping) and response.get("error"),
        }
    return part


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
        rest=values.filled({"parts": parts}),
        more={"is_error": bool(part.get("is_error"))},
    )


def _type(part: Any) -> str:
    return values.kind(part.get("type")) if isinstance(part, Mapping) else ""
