"""A message made of blocks, which can hold several rounds of calls and results.

The blocks are Anthropic's: text, tool_use and tool_result. Readers of other formats translate theirs.
"""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from pgmemory.transfer.chats import Turn
from pgmemory.transfer.formats import openai, values
from pgmemory.transfer.formats.values import Fields
from pgmemory.transfer.reading import REASONING, Reading


def of(content: Any) -> list[Fields]:
    """The blocks of a content that may be just text, or just one block."""
    parts = [content] if isinstance(content, str | Mapping) else values.items(content, "content")
    return [
        {"type": "text", "text": part} if isinstance(part, str) else values.fields(part, "a content block")
        for part in parts
        if part is not None
    ]


def without_reasoning(blocks: list[Fields], reading: Reading) -> list[Fields]:
    kept = [block for block in blocks if not values.is_reasoning(block)]
    reading.skip(REASONING, len(blocks) - len(kept))
    return kept


def tool_use(call_id: object, name: object, arguments: object) -> Fields:
    return {"type": "tool_use", "id": call_id, "name": name or "unknown", "input": arguments or {}}


def tool_result(call_id: object, name: object, output: object) -> Fields:
    return {"type": "tool_result", "tool_use_id": call_id, "name": name, "content": output}


def turns(role: str, parts: Iterable[Any]) -> list[Turn]:
    """A turn for each result, and one for the text and calls between results. The first keeps other blocks."""
    found: list[Turn] = []
    others = []
    for part in parts:
        block = {"text": part} if isinstance(part, str) else values.fields(part, "a content block")
        kind, words = values.kind(block.get("type")), values.content(block.get("text"))[0]
        if kind == "tool_result":
            found.append(openai.result(block))
        elif kind == "tool_use" or words:
            if not found or found[-1].role == "tool":
                found.append(Turn(role, ""))
            if kind == "tool_use":
                found[-1].calls.append(openai.call(block))
            else:
                found[-1].content += f"\n{words}" if found[-1].content else words
        elif kind != "text":
            others.append(part)
    if others:
        found = found or [Turn(role, "")]
        found[0].rest = {**found[0].rest, "parts": [*found[0].rest.get("parts", []), *others]}
    return found


def as_one_message(
    role: str,
    found: list[Turn],
    *,
    message_id: object,
    time: datetime | None,
    user_id: str | None,
    model: object = None,
    usage: object = None,
    attached: Mapping[str, Any] | None = None,
) -> list[Turn]:
    """Gives the turns what the file says of their message. Their ids are ID, ID.1, ID.2 and so on."""
    if attached := values.filled(attached or {}):
        found = found or [Turn(role, "")]
        found[0].rest = {**found[0].rest, **attached}
    name = values.name(message_id)
    for position, turn in enumerate(found):
        turn.id = name and (f"{name}.{position}" if position else name)
        turn.time, turn.user_id = time, user_id
    replies = [turn for turn in found if turn.role == "assistant"]
    for turn in replies:
        turn.more |= values.cost({"model": model, "usage": usage if turn is replies[-1] else None})
    return found


def system(prompt: Any) -> list[Turn]:
    """The turn of a system prompt that a file keeps beside the messages, if there is one."""
    words, parts = values.content(prompt or None)
    return [Turn("system", words, rest=values.filled({"parts": parts}))] if words else []
