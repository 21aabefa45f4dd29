"""JSON that reads back from PostgreSQL equal to what was written."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from pgmemory.errors import InvalidInput
from pgmemory.models import checks

_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode
_STRING_OR_LARGE_FLOAT = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|(\d(?:\.\d+)?e\+\d+)')


def clean(value: Any, what: str, depth: int = 0) -> Any:
    """A copy made of plain JSON types, with storable text. Models, dates and the like become JSON."""
    if isinstance(value, str):
        return checks.storable(str.__str__(value))
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        if not math.isfinite(value):
            raise InvalidInput(f"{what} holds {value}, which JSON cannot express; use None or a string")
        return float(value)
    if depth >= checks.MAX_JSON_DEPTH:
        raise InvalidInput(f"{what} is nested more than {checks.MAX_JSON_DEPTH} deep, or contains itself")
    if isinstance(value, Mapping):
        cleaned = {_key(key, what): clean(item, what, depth + 1) for key, item in value.items()}
        if len(cleaned) != len(value):
            raise InvalidInput(f"{what} has two keys that are the same once stored as text; rename one")
        return cleaned
    if isinstance(value, list | tuple):
        return [clean(item, what, depth + 1) for item in value]
    return clean(_convert(value, what), what, depth + 1)


def clean_object(value: Any, what: str) -> dict[str, Any]:
    """Like `clean`, for a value that must be a JSON object. None is an empty one."""
    cleaned = {} if value is None else clean(value, what)
    if not isinstance(cleaned, dict):
        raise InvalidInput(f"{what} must be a dict, not {type(value).__name__}")
    return cleaned


def dump(value: Any, what: str, max_bytes: int = checks.MAX_PAYLOAD_BYTES) -> str:
    """Text for a `json` column. It cleans again, since a dict can change after its message was made."""
    cleaned = clean(value, what)
    try:
        encoded = _encode(cleaned)
    except ValueError as error:
        raise InvalidInput(f"{what} cannot be written as JSON: {error}") from None
    return checks.within(encoded, what, max_bytes)


def dump_optional(value: Any, what: str) -> str | None:
    return None if value is None else dump(value, what)


def dump_jsonb(value: Any, what: str = "metadata") -> str:
    """Text for a `jsonb` column, which would otherwise hand 1e+30 back as an integer."""
    encoded = dump(value, what, checks.MAX_METADATA_BYTES)
    if "e+" not in encoded:
        return encoded
    return _STRING_OR_LARGE_FLOAT.sub(
        lambda found: f"{float(found[1]):.1f}" if found[1] else found[0], encoded
    )


def _key(key: Any, what: str) -> str:
    cleaned = clean(key, what)
    if isinstance(cleaned, dict | list):
        raise InvalidInput(f"{what} has a key of type {type(key).__name__}; JSON keys are strings")
    return cleaned if isinstance(cleaned, str) else _encode(cleaned)


def _convert(value: Any, what: str) -> Any:
    try:
        if isinstance(value, BaseModel):
            return value.model_dump(mode="json")
        if hasattr(value, "tolist"):  # numpy's scalars and arrays
            return value.tolist()
        return to_jsonable_python(value)
    except (ValueError, TypeError):
        raise InvalidInput(
            f"{what} holds a {type(value).__name__} that has no JSON form; convert it first"
        ) from None
