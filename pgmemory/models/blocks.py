"""Messages that hold tool calls and results as blocks: Anthropic's, the Vercel AI SDK's, and the Responses API's items.

A row answers one call, so such a message becomes several. Its first text keeps its id. The ids of the others go by
what they hold, and so stay the same when a client adds or prunes blocks.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from pgmemory.models import checks, json_values, parts

Block = Mapping[str, Any]

# In the payload: the blocks that have no column, such as reasoning and sources.
KEPT = "blocks"
# What follows a message's id in the ids of its other rows.
PIECE = "#part-"


@dataclass
class _Result:
    call_id: object
    # `...` for a call that has none yet.
    output: object
    is_error: bool = False


@dataclass
class _Step:
    """What comes between two results."""

    content: list[parts.Part] = field(default_factory=list)
    calls: list[dict[str, Any]] = field(default_factory=list)
    kept: list[Block] = field(default_factory=list)
    # The AI SDK's UI messages hold each result inside its call.
    results: list[_Result] = field(default_factory=list)


def needs_splitting(chat: Block, *, foreign: bool) -> bool:
    """Whether Message would refuse it or leave it blank; if `foreign`, also whether its blocks are no chat parts."""
    if _is_item(chat):
        return True
    found = _blocks(chat)
    is_plain = all(parts.is_chat_form(block) and not block.get("citations") for block in found)
    if foreign and found and (chat.get("parts") or not is_plain):
        return all(map(_kind, found)) and "seq" not in chat
    return any(
        _kind(block).startswith(("step-start", "tool-approval"))
        or _call(block)
        or _result(block)
        or _file(block)
        for block in found
    )


def answered(chat: Block) -> list[object]:
    """The ids of the calls whose results it holds."""
    return [result.call_id for block in _blocks(chat) if not _call(block) and (result := _result(block))]


def split(chat: Block) -> Iterator[dict[str, Any]]:
    """The fields of each of its messages. The last of those that are no result has the usage."""
    if _is_item(chat):
        chat = {"role": "assistant", "id": chat.get("id"), "content": [chat]}
    steps = _steps(_blocks(chat))
    shared = {key: value for key, value in chat.items() if key not in ("content", "parts", "toolInvocations")}
    usage, payload, name = shared.pop("usage", None), shared.pop("payload", None), shared.pop("id", None)
    found: list[tuple[str, dict[str, Any]]] = []
    texts = 0
    for step in steps:
        if step.content or step.calls or step.kept or not (found or step.results):
            content = step.content if parts.attachments(step.content) else parts.text_of(step.content)
            fields = shared | {"content": content, "payload": {KEPT: step.kept} if step.kept else None}
            fields |= {"tool_calls": step.calls} if step.calls else {}
            if not step.content and shared.get("role") == "tool" and "tool_call_id" not in shared:
                fields["role"] = (
                    "assistant"  # such as an approval: a prompt leaves out a reply that says nothing
                )
            texts += bool(step.content)
            key = str(texts) if step.content else _key("c", step.calls[0]["id"]) if step.calls else "0"
            found.append((key, fields))
        for result in (each for each in step.results if each.output is not ...):
            own = {"role": "tool", "tool_call_id": result.call_id, "is_error": result.is_error, "model": None}
            found.append((_key("r", result.call_id), shared | own | {"content": _content(result.output)}))
    if spoken := [fields for _, fields in found if "payload" in fields]:
        spoken[-1]["usage"] = usage
    if payload is not None:
        kept = found[0][1].get("payload")
        found[0][1]["payload"] = {**payload, **kept} if kept and isinstance(payload, Mapping) else payload
    is_whole = len(found) == 1 and not (chat.get("parts") or chat.get("toolInvocations"))  # only those grow
    used: Counter[str] = Counter()
    for key, fields in found:
        suffix = "" if is_whole or key == "1" else PIECE + key + "+" * used[key]
        used[key] += 1
        yield fields | {"id": f"{name}{suffix}" if name else None}


def _key(kind: str, call_id: object) -> str:
    """Some APIs' call ids are too long for a message's."""
    return kind + hashlib.sha256(ascii(call_id).encode()).hexdigest()[:8]


def _steps(found: list[Block]) -> list[_Step]:
    steps = [_Step()]
    is_cited = any(block.get("citations") for block in found)  # Anthropic then parts a text in mid-sentence
    for block in found:
        call, result, step = _call(block), _result(block), steps[-1]
        is_parallel = call and result and step.calls
        if _kind(block) == "step-start":
            steps.append(_Step())
            continue
        if step.results and not (is_parallel or (result and not call)):
            steps.append(step := _Step())
        if call or result:
            step.calls += [call] if call else []
            step.results += [result] if result else []
        elif part := _part(block):
            if is_cited and step.content and "text" in part and "text" in step.content[-1]:
                part = parts.text(step.content.pop()["text"] + part["text"])
            step.content.append(part)
        elif _kind(block) != "text":
            step.kept.append(block)
    return [step for step in steps if step != _Step()] or [_Step()]


def _is_item(chat: Block) -> bool:
    return "role" not in chat and (
        _kind(chat) == "reasoning" or _kind(chat).endswith(("_call", "_call_output"))
    )


def _blocks(chat: Block) -> list[Block]:
    given = chat.get("parts") or chat.get("content")
    if isinstance(calls := chat.get("toolInvocations"), list) and not chat.get("parts"):
        given = [
            *({"type": "tool-invocation", "toolInvocation": call} for call in calls),
            parts.text(given or ""),
        ]
    if not isinstance(given, list | tuple):
        return []
    return list(map(_block, checks.listed(given, "content", parts.MAX_PARTS)))


def _block(value: object) -> Block:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", exclude_none=True, warnings=False)
    return value if isinstance(value, Mapping) else {"value": value}


def _kind(block: Block) -> str:
    return kind if isinstance(kind := block.get("type"), str) else ""


def _invocation(block: Block) -> Block | None:
    """A tool part of a UI message."""
    kind = _kind(block)
    if kind == "tool-invocation" and isinstance(inner := block.get("toolInvocation"), Mapping):
        return inner
    if kind.startswith(("tool-", "dynamic-tool")) and "toolCallId" in block and "state" in block:
        return {"toolName": kind.removeprefix("tool-"), **block}
    return None


def _call(block: Block) -> dict[str, Any] | None:
    kind, given = _kind(block), _invocation(block) or block
    if given is block and not (kind == "tool-call" or kind.endswith(("tool_use", "_call"))):
        return None
    return {
        "id": _first(given, "toolCallId", "call_id", "id") or "",
        "name": _first(given, "toolName", "name") or kind.removesuffix("_call"),
        "arguments": _first(given, "input", "args", "arguments", "rawInput", "action") or {},
    }


def _result(block: Block) -> _Result | None:
    kind = _kind(block)
    if given := _invocation(block):
        state, call_id = given.get("state"), given.get("toolCallId")
        if state in ("output-error", "output-denied"):
            return _Result(call_id, given.get("errorText") or "denied", True)
        return _Result(
            call_id, _first(given, "output", "result") if state in ("output-available", "result") else ...
        )
    if kind.endswith("tool_result"):
        failed = block.get("is_error") is True or _kind(_block(block.get("content"))).endswith("_error")
        return _Result(block.get("tool_use_id") or "", block.get("content"), failed)
    if kind.endswith("_call_output"):
        return _Result(block.get("call_id") or "", block.get("output"))
    if kind not in ("tool-result", "tool-error"):
        return None
    output, failed = (
        _first(block, "output", "result", "error"),
        block.get("isError") is True or kind == "tool-error",
    )
    if (
        "output" in block
        and (form := _kind(wrapped := _block(output)))
        and wrapped.keys() & {"value", "reason"}
    ):
        output, failed = _first(wrapped, "value", "reason"), form.startswith(("error", "execution-denied"))
    return _Result(block.get("toolCallId") or "", output, failed)


def _content(output: object) -> str | list[parts.Part]:
    """A result as text, with any images or files. What is neither becomes JSON."""
    if output is None or isinstance(output, str):
        return output or ""
    found = [_part(_block(each)) for each in output] if isinstance(output, list | tuple) else []
    if found and all(found):
        given = [part for part in found if part]
        return given if parts.attachments(given) else parts.text_of(given)
    return json.dumps(json_values.clean(output, "a tool's result"), ensure_ascii=False)


def _part(block: Block) -> parts.Part | None:
    kind = _kind(block)
    if kind in ("text", "input_text", "output_text", "refusal"):
        words = _first(block, "text", "refusal")
        return parts.text(words) if words and isinstance(words, str) else None
    source = _block(block.get("source"))
    if kind == "search_result" or (kind == "document" and _kind(source) in ("text", "content")):
        held = _content(block.get("content") or _first(source, "data", "content"))
        return parts.text(held if isinstance(held, str) else parts.text_of(held))
    if kind == "file" and _kind(inline := _block(block.get("data"))) == "text":
        return _part(inline)
    return _file(block) or parts.converted(block)


def _file(block: Block) -> parts.Part | None:
    """An image or a file of the AI SDK's."""
    source = _first(block, "image", "url", "data")
    if isinstance(source, Mapping):  # from version 7 on, it says whether it is data or a URL
        source = _first(source, "data", "url")
    media_type = _first(block, "mediaType", "mimeType") or ("image/*" if "image" in block else None)
    if _kind(block) not in ("image", "file", "media", "image-data", "file-data") or not (
        isinstance(source, str) and isinstance(media_type, str)
    ):
        return None
    media_type += "" if "/" in media_type else "/*"
    url = source if ":" in source[:20] else f"data:{media_type};base64,{source}"
    return parts.media(url, media_type, block.get("filename"))


def _first(block: Block, *keys: str) -> Any:
    return next((block[key] for key in keys if block.get(key) is not None), None)
