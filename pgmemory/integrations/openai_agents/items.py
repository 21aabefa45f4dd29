"""The SDK's items as messages, and back."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any

from agents import RunContextWrapper, default_tool_error_function

from pgmemory.errors import InvalidInput
from pgmemory.models import checks, json_values, parts, verbatim
from pgmemory.models.message import Message, MessageFields, arguments_text
from pgmemory.models.openai_chat import chat_role

Item = dict[str, Any]

# What the model is told of a tool that raised, by default.
_FAILED = default_tool_error_function(RunContextWrapper(None), Exception())
_KEY = "openai_agents"
# No character is over 4 bytes, so a name cut here fits its column.
_NAME_LENGTH = checks.MAX_ID_BYTES // 4


def to_messages(
    items: Iterable[object], noted: Callable[[Item], MessageFields], began: datetime | None
) -> list[Message]:
    """`noted` gives what hooks saw of an item, and `began` is when they last saw a model called."""
    messages, times = [], []
    tools: dict[str, str] = {}
    for position, given in enumerate(items):
        try:
            if not isinstance(given, dict):
                raise TypeError(f"it is a {type(given).__name__}, not a dict")
            item = json_values.exactly(given, "it")
            failed = (
                item.get("status") == "failed" or bool(item.get("error")) or item.get("output") == _FAILED
            )
            fields: dict[str, Any] = {"is_error": failed} | _fields(item, tools) | (notes := noted(item))
            messages.append(Message(_content(item), payload={_KEY: verbatim.pack(item)}, **fields))
            times.append("created_at" in notes)
        except (TypeError, ValueError, RecursionError) as error:
            raise InvalidInput(f"items[{position}] cannot be stored, so none was: {error}") from None
    # An item whose time is not known shares that of the one before it, so that no delay appears between them.
    time = began if began and any(times) else datetime.now(UTC)
    for message, is_known in zip(messages, times, strict=True):
        message.created_at = time = message.created_at if is_known else time
    return messages


def _content(item: Item) -> str | list[parts.Part]:
    """Its text; or, if it has an image or a file, its parts."""
    blocks = _body(item)
    if not any(map(parts.converted, blocks)):
        return text_of(item)
    found = (parts.converted(block) or ((words := _words(block)) and parts.text(words)) for block in blocks)
    return [part for part in found if part]


def _fields(item: Item, tools: dict[str, str]) -> dict[str, Any]:
    """The item's columns. `tools` gathers each call's tool, so that its output can name it too."""
    kind = name_of(item.get("type"))
    call_id = checks.storable(str(item.get("call_id") or item.get("id") or ""))
    if is_output(item):
        return {"role": "tool", "tool_call_id": call_id or None, "cause_by": tools.get(call_id)}
    if kind.endswith("_call"):
        tool = tools[call_id] = name_of(item.get("name")) or kind.removesuffix("_call")
        given: Any = next((item[key] for key in ("arguments", "input", "action") if key in item), {})
        call = {"id": call_id, "name": tool, "arguments": verbatim.for_column(given, "a call's arguments")}
        return {"role": "assistant", "cause_by": tool, "tool_calls": [call]}
    if role := name_of(item.get("role")):
        return {"role": role}
    return {"role": "assistant", "cause_by": kind}


def name_of(value: object) -> str:
    return checks.storable(value)[:_NAME_LENGTH] if isinstance(value, str) else ""


def is_output(item: Item) -> bool:
    return str(item.get("type")).endswith("_output")


def text_of(item: Item) -> str:
    """What is worth searching: words, without images, files or encrypted reasoning."""
    return checks.storable("\n".join(filter(None, map(_words, _body(item)))))


def _body(item: Item) -> list[Any]:
    body = item.get("output") or item.get("content") or item.get("summary")
    return body if isinstance(body, list) else [body]


def _words(block: object) -> str:
    words = (
        block.get("text") or block.get("refusal") or block.get("stdout") if isinstance(block, dict) else block
    )
    return words if isinstance(words, str) else ""


def to_items(message: Message) -> list[Item]:
    """The item that was stored; for a message that something else wrote, the items that say the same."""
    has_media = parts.attachments(message.parts) and message.role != "assistant"
    content = list(map(parts.for_responses, message.parts or ())) if has_media else message.content
    if isinstance(message.payload, dict) and _KEY in message.payload:
        item: Item = verbatim.unpack(message.payload[_KEY])
        if not item.pop(verbatim.EDITED, False) and text_of(item) == message.content:
            return [item]
        # The row has been edited since, so the columns say what it holds.
        if is_output(item):
            return [item | {"output": content}]
        if item.get("type") == "reasoning":
            summary = [{"type": "summary_text", "text": message.content}] if message.content else []
            return [{"type": "reasoning", "id": item.get("id"), "summary": summary}]
    if message.tool_call_id is not None:
        return [{"type": "function_call_output", "call_id": message.tool_call_id, "output": content}]
    said = {"role": chat_role(message.role), "content": content}
    calls = [
        {
            "type": "function_call",
            "call_id": call.id,
            "name": call.name,
            "arguments": arguments_text(call),
        }
        for call in message.tool_calls
    ]
    return [said, *calls] if content or not calls else calls
