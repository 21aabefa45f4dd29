"""Keeping a framework's JSON exactly, even where PostgreSQL or JSON cannot hold it as it is."""

import json
from typing import Any

from pgmemory.errors import InvalidInput
from pgmemory.models import json_values


def pack(value: dict[str, Any]) -> dict[str, Any] | str:
    """The value, for a payload. With a NUL, a lone surrogate or a NaN in it, it becomes escaped JSON text."""
    try:
        if json_values.clean(value, "payload") == value:
            return value
    except InvalidInput:
        pass
    return json.dumps(value)


def unpack(packed: Any) -> Any:
    return json.loads(packed) if isinstance(packed, str) else packed


def for_column(value: Any, what: str) -> Any:
    """The nearest JSON that a column can hold."""
    return json_values.clean(json.loads(json.dumps(value), parse_constant=lambda _: None), what)
