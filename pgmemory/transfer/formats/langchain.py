"""LangChain's messages, from messages_to_dict ({type, data}), model_dump or dumpd."""

from collections.abc import Iterator

from pgmemory.transfer.chats import Turn
from pgmemory.transfer.formats import openai, values
from pgmemory.transfer.formats.values import Fields
from pgmemory.transfer.reading import Reading


def is_wrapped(message: Fields) -> bool:
    """Logs of events have a type and data too."""
    kind = values.kind(message.get("type")).removesuffix("chunk").removesuffix("message")
    is_known = values.known_role(kind) or kind in ("chat", "constructor")
    return bool(is_known) and isinstance(message.get("data", message.get("kwargs")), dict)


def turns(message: Fields, reading: Reading) -> Iterator[Turn]:
    kind = message.pop("type", None)
    data = values.optional_fields(values.first(message, "data", "kwargs"), "data") or message
    inner_kind = data.pop("type", None)
    kind = values.kind(inner_kind if kind == "constructor" else kind).removesuffix("messagechunk")
    extra = values.optional_fields(data.pop("additional_kwargs", None), "additional_kwargs")
    # Older versions have the calls only here; newer ones have them in both places, and among the parts.
    older_calls = extra.pop("tool_calls", None)
    calls = [
        *values.items(data.pop("tool_calls", None), "tool_calls"),
        *(
            {**call, "name": call.get("name") or "unknown"}
            for call in map(values.fields, values.items(data.pop("invalid_tool_calls", None), "tool calls"))
        ),
    ]
    if calls and isinstance(parts := data.get("content"), list):
        data["content"] = [
            p for p in parts or [] if not (isinstance(p, dict) and p.get("type") == "tool_use")
        ]
    response = values.optional_fields(data.get("response_metadata"), "response_metadata")
    data |= {
        "user_id": values.user_id(data) or values.user_id(message) or values.user_id(extra),
        "role": data.get("role") if kind == "chat" else kind,
        "tool_calls": calls or older_calls,
        "function_call": extra.pop("function_call", None),
        "additional_kwargs": extra,
        "model": response.get("model_name") or response.get("model"),
        "usage": data.pop("usage_metadata", None),
        "is_error": data.get("status") == "error",
        "example": data.get("example") or None,
    }
    yield from openai.turns(values.filled(data) | {"content": data.get("content")}, reading)
