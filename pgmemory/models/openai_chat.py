"""OpenAI's chat messages as a Message's fields, and back. Prompts, import and export all use this codec.

What the fields cannot say about a dict, such as a key that is None, is its form. That is kept in the payload.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from pgmemory.errors import InvalidInput

FORM = "openai_chat"
# The keys of OpenAI's and compatible servers' messages that Message has no field for.
OWN_KEYS = frozenset(
    {"name", "refusal", "annotations", "audio", "function_call"}
    | {"reasoning", "reasoning_content", "reasoning_details", "provider_specific_fields"}
)
ROLES = ("system", "developer", "user", "assistant")

_NOT_IN_NAME = re.compile(r"[\s<|\\/>]")


def decode(chat: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of the Message that `encode` turns into this dict again."""
    if not isinstance(role := chat.get("role"), str):
        raise InvalidInput("a chat message needs a role, such as user or assistant")
    given = chat.get("tool_calls") or []
    if not isinstance(given, list | tuple):
        raise InvalidInput(f"tool_calls must be a list, not {type(given).__name__}")
    calls = [_decoded_call(call, place) for place, call in enumerate(given)]
    content, name = chat.get("content"), chat.get("name")
    form: dict[str, Any] = {}
    if not content and isinstance(refusal := chat.get("refusal"), str) and refusal:
        content, form["refusal"] = refusal, True
    fields: dict[str, Any] = {
        "content": content,
        "role": role,
        "sent_from": name,
        "tool_calls": [call for call, _ in calls],
        "tool_call_id": chat.get("tool_call_id"),
    }
    usual = encode(**fields, form=form)
    form |= {key: True for key in ("role", "name") if chat.get(key) and usual.get(key) != chat[key]}
    form["extra"] = {
        key: value
        for key, value in chat.items()
        if key not in form and (key not in usual or (not value and value != usual[key]))
    } | ({"content": chat["content"]} if "refusal" in form and chat.get("content") is not None else {})
    form["absent"] = [key for key in usual if key not in chat]
    form["calls"] = {str(call.get("id")): how for call, how in calls if how}
    form = {key: value for key, value in form.items() if value}
    return fields | {"payload": {FORM: form} if form else None}


def _decoded_call(call: object, place: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """The call, and its form."""
    if not isinstance(call, Mapping):
        raise InvalidInput(f"tool_calls[{place}] must be a dict, not {type(call).__name__}")
    custom = isinstance(call.get("custom"), Mapping)
    inner = call["custom"] if custom else call.get("function")
    if not isinstance(inner, Mapping):
        return dict(call), {}
    arguments = inner.get("input" if custom else "arguments", {})
    own = ("id", "type", "custom" if custom else "function")
    how = {
        "custom": custom,
        "parsed": not isinstance(arguments, str) and "arguments" in inner,
        "extra": {key: value for key, value in call.items() if key not in own},
        "inner": {key: value for key, value in inner.items() if key not in ("name", "input", "arguments")},
    }
    flat = {"name": inner.get("name"), "arguments": arguments} | ({"id": call["id"]} if "id" in call else {})
    return flat, {key: value for key, value in how.items() if value}


def encode(
    *,
    content: Any,
    role: str,
    sent_from: Any,
    tool_calls: Sequence[Mapping[str, Any]],
    tool_call_id: Any,
    form: Mapping[str, Any],
) -> dict[str, Any]:
    """`content` is the text or the parts. A role that OpenAI lacks becomes a user of that name."""
    sent = role if form.get("role") else chat_role(role, bool(tool_calls), tool_call_id is not None)
    chat: dict[str, Any] = {"role": sent, "content": content or (None if tool_calls else "")}
    name = sent_from or (role if sent == "user" != role and role != "tool" else None)
    if name and form.get("name"):
        chat["name"] = name
    elif name and sent != "tool":
        chat["name"] = sendable_name(name)
    if form.get("refusal") and isinstance(content, str):
        chat["content"], chat["refusal"] = None, content
    if tool_calls:
        forms = form.get("calls", {})
        chat["tool_calls"] = [_encoded_call(call, forms.get(str(call.get("id")), {})) for call in tool_calls]
    if tool_call_id is not None:
        chat["tool_call_id"] = tool_call_id
    # What a field holds by now comes before the form.
    kept = {key: value for key, value in chat.items() if value or key not in form.get("absent", ())}
    return kept | {key: value for key, value in form.get("extra", {}).items() if not chat.get(key)}


def sendable_name(name: object) -> str:
    return _NOT_IN_NAME.sub("_", str(name))[:64]


def chat_role(role: str, calls: bool = False, answers: bool = False) -> str:
    return "tool" if answers else "assistant" if calls else role if role in ROLES else "user"


def _encoded_call(call: Mapping[str, Any], how: Mapping[str, Any]) -> dict[str, Any]:
    kind, key = ("custom", "input") if how.get("custom") else ("function", "arguments")
    arguments = call.get("arguments", {})
    if not (isinstance(arguments, str) or how.get("parsed")):
        arguments = json.dumps(arguments, ensure_ascii=False)
    inner = {"name": call.get("name"), key: arguments, **how.get("inner", {})}
    return {"id": call.get("id"), "type": kind, kind: inner, **how.get("extra", {})}


def form_of(payload: object) -> Mapping[str, Any]:
    form = payload.get(FORM) if isinstance(payload, dict) else None
    return form if isinstance(form, dict) else {}


def needs_codec(fields: Mapping[str, Any]) -> bool:
    """Whether a dict has something of OpenAI's that Message's own fields would refuse or drop."""
    calls = fields.get("tool_calls")
    return bool(fields.keys() & OWN_KEYS) or any(
        isinstance(call, Mapping)
        and call.keys() & {"function", "custom"}
        and call.keys() - {"id", "type", "function"}
        for call in (calls if isinstance(calls, list | tuple) else ())
    )
