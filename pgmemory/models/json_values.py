"""JSON that reads back from PostgreSQL equal to what was written."""

import dataclasses
import json
import math
import re
from collections import deque
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, SecretBytes, SecretStr
from pydantic_core import to_jsonable_python

from pgmemory.errors import InvalidInput
from pgmemory.models import checks

_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode
_STRING_OR_LARGE_FLOAT = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|(\d(?:\.\d+)?e\+\d+)')
_SEQUENCES = (list, tuple, set, frozenset, deque)


def clean(value: Any, what: str, max_bytes: int = checks.MAX_PAYLOAD_BYTES) -> Any:
    """A copy made of plain JSON types, with storable text. Models, dates and the like become JSON."""
    require_bounded(value, what, max_bytes)
    return _plain(value, what, exact=False)


def exactly(value: Any, what: str) -> Any:
    """Like `clean`, but it leaves in what only Python's own JSON can hold: NULs, lone surrogates and NaN."""
    require_bounded(value, what, checks.MAX_PAYLOAD_BYTES)
    return _plain(value, what, exact=True)


def clean_object(value: Any, what: str) -> dict[str, Any]:
    """Like `clean`, for metadata. None is an empty object."""
    cleaned = {} if value is None else clean(value, what, checks.MAX_METADATA_BYTES)
    if not isinstance(cleaned, dict):
        raise InvalidInput(f"{what} must be a dict, not {type(value).__name__}")
    return cleaned


def dump(value: Any, what: str, max_bytes: int = checks.MAX_PAYLOAD_BYTES) -> str:
    """Text for a `json` column. It cleans again, since a dict can change after its message was made."""
    cleaned = clean(value, what, max_bytes)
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


def require_bounded(value: Any, what: str, max_bytes: int) -> None:
    """Refuse what is too deep, too large or endless, in a time that grows with its memory and not with its JSON."""
    if value is not None and (size := _least_size(value, what, 0, {})) > max_bytes:
        raise InvalidInput(
            f"{what} is {size:,} bytes or more, over the limit of {max_bytes:,}; shorten or split it"
        )


def _least_size(value: Any, what: str, depth: int, seen: dict[int, int]) -> int:
    if isinstance(value, str | bytes | bytearray):
        return len(value) + 2
    if value is None or isinstance(value, int | float):
        return 1
    if id(value) in seen:
        return seen[id(value)]
    if depth >= checks.MAX_JSON_DEPTH:
        raise InvalidInput(f"{what} is nested more than {checks.MAX_JSON_DEPTH} deep, or contains itself")
    if isinstance(value, Iterator):
        raise InvalidInput(f"{what} holds a {type(value).__name__}, which may never end; pass a list")
    if isinstance(value, Mapping):
        items: Any = [*value.keys(), *value.values()]
    elif isinstance(value, BaseModel):
        items = [
            item for name, item in value if not getattr(type(value).model_fields.get(name), "exclude", None)
        ]
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        items = [getattr(value, field.name) for field in dataclasses.fields(value)]
    elif isinstance(value, _SEQUENCES):
        items = value
    else:
        return int(value.size) if hasattr(value, "tolist") and hasattr(value, "size") else 1
    seen[id(value)] = size = (
        1 + len(items) + sum([_least_size(item, what, depth + 1, seen) for item in items])
    )
    return size


def _plain(value: Any, what: str, *, exact: bool) -> Any:
    if isinstance(value, str):
        return str.__str__(value) if exact else checks.storable(str.__str__(value))
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        if not (exact or math.isfinite(value)):
            raise InvalidInput(f"{what} holds {value}, which JSON cannot express; use None or a string")
        return float(value)
    if isinstance(value, Mapping):
        cleaned = {_key(key, what, exact): _plain(item, what, exact=exact) for key, item in value.items()}
        if len(cleaned) != len(value):
            raise InvalidInput(f"{what} has two keys that are the same once stored as text; rename one")
        return cleaned
    if isinstance(value, _SEQUENCES):
        items = [_plain(item, what, exact=exact) for item in value]
        return _in_order(items) if isinstance(value, set | frozenset) else items
    return _plain(_convert(value, what), what, exact=exact)


def _in_order(items: list[Any]) -> list[Any]:
    """A set's own order differs from one process to the next."""
    try:
        return sorted(items)
    except TypeError:
        return sorted(items, key=json.dumps)


def _key(key: Any, what: str, exact: bool) -> str:
    cleaned = _plain(key, what, exact=exact)
    if isinstance(cleaned, dict | list):
        raise InvalidInput(f"{what} has a key of type {type(key).__name__}; JSON keys are strings")
    return cleaned if isinstance(cleaned, str) else json.dumps(cleaned)


def _convert(value: Any, what: str) -> Any:
    _require_faithful(value, what)
    try:
        if isinstance(value, Decimal) and value.is_finite() and abs(value.adjusted()) < 100:
            digits = format(value, "f")  # a float would change them
            return digits if "." in digits else int(digits)
        if isinstance(value, BaseModel):
            return dump_model(value, what)
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        if hasattr(value, "tolist"):  # numpy's scalars and arrays
            return value.tolist()
        return to_jsonable_python(value)
    except InvalidInput:
        raise
    except (ValueError, TypeError):
        advice = "encode it, as with base64" if isinstance(value, bytes | bytearray) else "convert it first"
        raise InvalidInput(f"{what} holds a {type(value).__name__} that has no JSON form; {advice}") from None


def dump_model(model: BaseModel, what: str, **options: Any) -> Any:
    """Its JSON, with sets in order. What that would not keep is refused."""

    def checked(dumped: Any, original: Any) -> Any:
        if isinstance(dumped, dict) and isinstance(original, dict) and len(dumped) == len(original):
            return {
                key: checked(dumped[key], item) for key, item in zip(dumped, original.values(), strict=True)
            }
        if isinstance(dumped, list) and isinstance(original, _SEQUENCES) and len(dumped) == len(original):
            items = list(map(checked, dumped, original))
            return _in_order(items) if isinstance(original, set | frozenset) else items
        if dumped is None and isinstance(original, float):
            return original  # NaN or infinity, which is then refused
        if isinstance(dumped, str) and (
            "\x00" in dumped or set(dumped) == {"*"}
        ):  # it has no serializer of its own
            _require_faithful(original, what)
        return dumped

    return checked(model.model_dump(mode="json", **options), model.model_dump(**options))


def _require_faithful(value: Any, what: str) -> None:
    if isinstance(value, bytes | bytearray) and b"\x00" in value:
        raise InvalidInput(f"{what} holds binary data, which has no JSON form; encode it, as with base64")
    if isinstance(value, SecretStr | SecretBytes):
        raise InvalidInput(
            f"{what} holds a secret, which would be stored as asterisks; leave it out, or pass its value"
        )
