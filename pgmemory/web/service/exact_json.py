"""JSON in which no number is silently rounded."""

import json
import re
import sys
from contextlib import suppress
from decimal import Decimal
from typing import Any

from fastapi.exceptions import RequestValidationError

_ROUNDED = "a 64-bit float cannot hold this number as it is written; send it as a string, or round it"
_LONG = re.compile(rb"(?<!\d)\d{640}")


def loads(sent: bytes) -> Any:
    rounded: list[object] = []

    def number(written: str) -> object:
        value = float(written)
        with suppress(ArithmeticError):
            if written[-1].isdigit() and Decimal(repr(value)) == Decimal(written):
                return value
        rounded[:] = rounded or [object()]
        return rounded[0]

    def integer(written: str) -> object:
        return int(written) if len(written) <= sys.get_int_max_str_digits() else number(written)

    parsed = json.loads(
        sent, parse_float=number, parse_constant=number, parse_int=integer if _LONG.search(sent) else None
    )
    if rounded:
        place = ("body", *(_path(parsed, rounded[0]) or ()))
        raise RequestValidationError([{"type": "rounded", "loc": place, "msg": _ROUNDED}])
    return parsed


def _path(value: object, wanted: object) -> list[str | int] | None:
    steps = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for step, inner in steps:
        if (rest := _path(inner, wanted)) is not None:
            return [step, *rest]
    return [] if value is wanted else None
