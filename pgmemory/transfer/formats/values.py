"""The values that the formats share, read as leniently as is safe."""

import json
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from pgmemory.errors import InvalidInput
from pgmemory.models import json_values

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
    """The words of a content that may be a list of parts, and the parts that are not words."""
    if not isinstance(value, list):
        return text(value), []
    words, others = [], []
    for part in value:
        if isinstance(part, str):
            words.append(part)
        elif isinstance(part, Mapping) and isinstance(part.get("text"), str):
            words.append(part["text"])
        elif part is not None:
            others.append(part)
    return "\n".join(filter(None, words)), others


def first(record: Fields, *keys: str) -> Any:
    """Pop the first of these that has a value."""
    return next((record.pop(key) for key in keys if record.get(key) not in (None, "")), None)


def user_id(record: Fields) -> str | None:
    """Pop the user that a record names."""
    return name(first(record, "user_id", "userid"))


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
