"""Template filters. Each gives plain text, which the template then escapes."""

import json
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from pgmemory.models.checks import storable

_UNITS = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))


def number(value: int) -> str:
    return f"{value:,}"


def counted(value: int, noun: str) -> str:
    return f"{value:,} {noun}{'' if value == 1 else 's'}"


def day(moment: datetime) -> str:
    return f"{moment.day} {moment:%b} {moment.year}"


def when(moment: datetime) -> str:
    return f"{day(moment)}, {moment:%H:%M}"


def duration(span: timedelta) -> str:
    seconds = span.total_seconds()
    for unit, size in _UNITS:
        if abs(seconds) >= size:
            return f"{seconds / size:,.1f}".removesuffix(".0") + f" {unit}"
    return f"{seconds * 1000:.0f} ms"


def action(name: str) -> str:
    """A class's name without its module."""
    return name.rpartition(".")[2] or name


def shorten(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def indented(text: str) -> str:
    """JSON laid out for reading, if it is too long for a line. Any other text stays as it is."""
    if len(text) > 80 and text[0] in "{[":
        with suppress(ValueError, RecursionError):
            # An escape in the text can stand for a lone surrogate, which UTF-8 cannot carry.
            return storable(json.dumps(json.loads(text), indent=2, ensure_ascii=False))
    return text


FILTERS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (number, counted, day, when, duration, action, shorten, indented)
}
