"""The values that the formats share, read as leniently as is safe."""

import json
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, cast

from pgmemory.errors import InvalidInput
from pgmemory.models import json_values
from pgmemory.models.message import Message, MessageFields

Fields = dict[str, Any]

_ROLES = {
    spelling: role
    for role, spellings in {
        "user": "user human customer client visitor prompter me you",
        "assistant": "assistant ai gpt chatgpt claude bard bing gemini model bot chatbot agent",
        "system": "system",
        "developer": "developer",
        "tool": "tool function observation function_response tool_response tool_result ipython",
    }.items()
    for spelling in spellings.split()
}
SENDERS = ("sender", "author", "speaker")
# LibreChat has this in place of a role.
BY_USER = "iscreatedbyuser"
_REASONING = ("thinking", "redacted_thinking", "think", "reasoning")
_MAX_FIELDS = 10_000


@lru_cache(maxsize=1024)
def keyword(word: str) -> str:
    """Without its letter case, width and padding."""
    return unicodedata.normalize("NFKC", word).strip(" \t\n.:\ufeff").lower()


def known_role(word: str) -> str | None:
    return _ROLES.get(keyword(word[:50]))


def role(value: object) -> str:
    """Ours, for any of its usual names. Any other word is a role of its own."""
    if not isinstance(value, str) or not value.strip():
        raise InvalidInput("it has no role; give it one, such as user or assistant")
    return known_role(value) or value.strip()


def kind(value: object) -> str:
    return keyword(value[:50]) if isinstance(value, str) else ""


def fields(value: object, what: str = "it") -> Fields:
    """A copy of a JSON object, with its keys in lower case. Readers pop what they use, and keep the rest."""
    if isinstance(value, InvalidInput):
        raise value
    if not isinstance(value, Mapping):
        raise InvalidInput(f"{what} must be a JSON object, not {_described(value)}")
    if len(value) > _MAX_FIELDS:
        raise InvalidInput(f"{what} has more than the limit of {_MAX_FIELDS:,} keys")
    folded = {key.strip().lower(): value[key] for key in value}
    return folded if len(folded) == len(value) else dict(value)


def optional_fields(value: object, what: str) -> Fields:
    return fields(value, what) if value else {}


def items(value: Any, what: str) -> Iterable[Any]:
    if value is not None and not isinstance(value, list):
        raise InvalidInput(f"{what} must be a list, not {_described(value)}")
    return value or []


def name(value: object) -> str | None:
    """An id or a name, which may have been written as a number."""
    if isinstance(value, Mapping | list):
        raise InvalidInput(f"an id or a name must be text, not {_described(value)}")
    return None if value is None else str(value).strip() or None


def text(value: object) -> str:
    """Text as it is, and any other value as JSON."""
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(json_values.clean(value, "content"), ensure_ascii=False)


def content(value: Any) -> tuple[str, list[Any]]:
    """The words of a content that may be a part or a list of parts, and the parts that are not words."""
    while isinstance(value, Mapping) and (key := _holder(value)):
        value = value[key]
    if not isinstance(value, list | Mapping):
        return text(value), []
    words, others = [], []
    for part in value if isinstance(value, list) else [value]:
        said = part.get("text") if isinstance(part, Mapping) else part
        if isinstance(said, Mapping):  # {"text": {"value": "..."}}, as the Assistants API has it
            said = said.get("value")
        if isinstance(said, str) and not (isinstance(part, Mapping) and is_reasoning(part)):
            words.append(said)
        elif part is not None:
            others.append(part)
    return "\n".join(filter(None, words)), others


def is_reasoning(part: Mapping[str, Any]) -> bool:
    return bool(part.get("thought")) or kind(part.get("type")) in _REASONING


def _holder(value: Mapping[str, Any]) -> str | None:
    """The key under which an object such as {"role": ..., "content": ...} has its content."""
    if "text" in value or value.get("type") == "tool_result":
        return None
    return next((key for key in ("content", "parts", "value", "body", "message") if value.get(key)), None)


def output(value: Any) -> tuple[str, list[Any]]:
    """`content` for a tool's result. An object that is no part is the result itself, which models read as JSON."""
    is_part = isinstance(value, Mapping) and kind(value.get("type")).endswith(("text", "image", "screenshot"))
    return (text(value), []) if isinstance(value, Mapping) and not is_part else content(value)


def speaker(message: Fields) -> tuple[str, str | None]:
    """Pop the role and the name of a message that has a sender in place of a role."""
    sender, by_user = first(message, *SENDERS), message.pop(BY_USER, None)
    if isinstance(sender, Mapping):
        sender = sender.get("role") or sender.get("name")
    named = name(sender)
    if by_user is None:
        found = known_role(role(named)) or "user"
    else:
        found = "user" if str(by_user).strip().lower() in ("true", "1") else "assistant"
    return found, None if kind(named) == found else named


def first(record: Fields, *keys: str) -> Any:
    """Pop the first of these that has a value."""
    return next((record.pop(key) for key in keys if record.get(key) not in (None, "")), None)


def user_id(record: Fields) -> str | None:
    """Pop the user that a record names."""
    return name(first(record, "user_id", "userid"))


def cost(record: Fields) -> MessageFields:
    """Pop the model and the usage. What cannot be either stays in the record."""
    found: dict[str, Any] = {}
    for key in ("model", "usage"):
        if given := record.get(key):
            with suppress(InvalidInput):
                found[key] = getattr(Message(**{key: given}), key)
                del record[key]
    return cast(MessageFields, found)


def filled(record: Mapping[str, Any]) -> Fields:
    return {key: value for key, value in record.items() if value not in (None, "", [], {})}


def _described(value: object) -> str:
    return (
        "a list"
        if isinstance(value, list)
        else "an object"
        if isinstance(value, Mapping)
        else f"{value!r:.40}"
    )
