"""A stored message can be in any provider's form. These are the messages that OpenAI's chat API accepts for it."""

import json
import mimetypes
import re
from collections.abc import Iterable, Sequence
from typing import Any

from pgmemory.models import openai_chat, parts
from pgmemory.models.message import Message
from pgmemory.models.parts import Part

# Only a user's message can have attachments, so those of others follow in one that begins with this.
FORWARDED = "[The attachments of the messages above]"
_NOT_SENT = "[An attachment that cannot be sent: "
_NOTE = re.compile(rf"\n?^{re.escape(_NOT_SENT)}.*\]$", re.MULTILINE)
_IMAGES = ("image/png", "image/jpeg", "image/jpg", "image/gif", "image/webp", "image/*")
_KEYS = ("role", "content", "name", "tool_calls", "tool_call_id", "refusal", "audio", "function_call")
_FIELDS = ("url", "detail", "data", "format", "file_data", "file_id", "filename")
_NOT_IN_TOOLS_NAME = re.compile(r"[^a-zA-Z0-9_-]")


def accepted(messages: Sequence[Message]) -> list[dict[str, Any]]:
    """The messages, in which each call is followed by its results."""
    chat: list[dict[str, Any]] = []
    waiting: list[Part] = []
    for message, following in zip(messages, [*messages[1:], None], strict=False):
        if (sent := _accepted(message))["content"] or sent.keys() & {"tool_calls", "tool_call_id", "refusal"}:
            chat.append(sent)
        waiting += forwarded(message)
        if waiting and (following is None or following.tool_call_id is None):
            chat.append({"role": "user", "content": [parts.text(FORWARDED), *waiting]})
            waiting = []
    return chat


def forwarded(message: Message) -> list[Part]:
    """What goes in a user's message after it. A reply's other parts, such as its thinking, were its provider's own."""
    if not message.parts:
        return []
    role = openai_chat.chat_role(message.role, bool(message.tool_calls), message.tool_call_id is not None)
    attached = [] if role == "user" else parts.attachments(message.parts)
    return sendable(part for part in attached if role != "assistant" or parts.converted(part))


def sendable(attachments: Iterable[Part]) -> list[Part]:
    """Each as a user's part, or else as a text that names it."""
    return [_sendable(parts.converted(part) or part) for part in attachments]


def without_notes(text: str) -> str:
    return _NOTE.sub("", text).strip() if _NOT_SENT in text else text


def tool_name(name: str) -> str:
    return _NOT_IN_TOOLS_NAME.sub("_", name)[:64]


def _sendable(part: Part) -> Part:
    kind, (url, media_type) = part["type"], parts.location(part) or ("", None)
    is_accepted = {
        "image_url": lambda: url.startswith(("http://", "https://")) or media_type in _IMAGES,
        "input_audio": lambda: part[kind].get("format") in ("wav", "mp3"),
        "file": lambda: not url or url.startswith("data:"),
    }
    if parts.is_chat_form(part) and is_accepted[kind]():
        fields = {key: value for key, value in part[kind].items() if key in _FIELDS and value is not None}
        if kind == "file" and url:  # data needs a name
            fields.setdefault("filename", f"attachment{mimetypes.guess_extension(media_type or '') or ''}")
        return {"type": kind, kind: fields}
    name = url if url and not url.startswith("data:") else url[5:].partition(";")[0] or kind
    return parts.text(f"{_NOT_SENT}{json.dumps(name[:500], ensure_ascii=False)}]")


def _accepted(message: Message) -> dict[str, Any]:
    """One that calls a tool keeps its provider's own keys: some refuse it without their reasoning."""
    given = {key: value for key, value in message.to_openai().items() if value and key != "annotations"}
    chat = {key: value for key, value in given.items() if key in _KEYS or message.tool_calls}
    role = chat["role"] = openai_chat.chat_role(chat["role"], "tool_calls" in chat, "tool_call_id" in chat)
    if isinstance(content := chat.get("content"), list):
        kept = [each for part in content for each in _in_content(part, role)]
        chat["content"] = (
            kept if any(part["type"] != "text" or part["text"].strip() for part in kept) else None
        )
    elif not (content or "").strip():
        chat["content"] = None
    if role == "tool":
        return {"role": role, "content": chat["content"] or "", "tool_call_id": chat["tool_call_id"]}
    if "name" in chat:
        chat["name"] = openai_chat.sendable_name(chat["name"])
    if isinstance(audio := chat.get("audio"), dict):
        chat["audio"] = {"id": audio.get("id")}
    for call in chat.get("tool_calls", ()):
        for key in call.keys() - {"id", "type", call["type"], "extra_content"}:
            del call[key]
    for call in (each["function"] for each in chat.get("tool_calls", ()) if each["type"] == "function"):
        call["name"] = tool_name(call["name"])
        if not isinstance(call["arguments"], str):
            call["arguments"] = json.dumps(call["arguments"], ensure_ascii=False)
    return chat


def _in_content(part: Part, role: str) -> list[Part]:
    if parts.attachments([part]):
        return sendable([part]) if role == "user" else []
    words = parts.text_of([part])
    return [parts.text(words) | {key: part[key] for key in part.keys() & {"cache_control"}}] if words else []
