"""Template filters. All but `labelled` give plain text, which the template then escapes."""

import json
import re
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from os.path import commonprefix
from typing import Any

from markupsafe import Markup, escape
from rich.cells import cell_len, set_cell_size

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|\{\s*\}|\[\s*\]|[][{},:]|[^][{},:"\s]+')
_JSON = re.compile(r'\s*(?:[{\[][\s{\[]*(?:"|-?\d|[}\]]|true|false|null)|"[^\n]*\\u)')
_ESCAPES = re.compile(r"\\\\|(?:\\u(?!00[0-7])[0-9a-fA-F]{4})+")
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


def labels(names: Sequence[str], width: int) -> list[str]:
    """Each name within `width` columns. One that is cut keeps the place where it differs from the others."""
    found = []
    for name in names:
        shared = max((len(commonprefix([name, other])) for other in names if other != name), default=0)  # noqa: RUF071
        label = _fitted(name, width)
        if label != name and shared >= len(label) - 1:
            tail = len(_fitted(name[::-1], width)) - 1
            label = "…" + _fitted(name[min(max(shared - 1, 0), len(name) - tail) :], width - 1)
        found.append(label)
    return found


def _fitted(text: str, width: int) -> str:
    return text if cell_len(text) <= width else set_cell_size(text, width - 1).rstrip() + "…"


def unescaped(text: str) -> str:
    """JSON, or any part of it, with other scripts than ASCII as they are read."""

    def characters(found: re.Match[str]) -> str:
        read = json.loads(f'"{found[0]}"')
        return (
            found[0]
            if read.isascii()
            else "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in read)
        )

    return _ESCAPES.sub(characters, text)


def is_json(text: str) -> bool:
    """By its beginning, since its end may have been cut."""
    return bool(_JSON.match(text))


def readable(text: str) -> str:
    """JSON unescaped, and laid out if it is whole and too long for a line. Numbers keep their digits."""
    if not is_json(text):
        return text
    if len(text := unescaped(text)) <= 80:
        return text
    try:
        json.loads(text, parse_int=str)
    except (ValueError, RecursionError):
        return text
    pieces, depth = [], 0
    for token in _TOKEN.findall(text):
        depth += (token in ("{", "[")) - (token in ("}", "]"))
        line = "\n" + "  " * min(depth, 30)
        pieces.append(
            token + line
            if token in ("{", "[", ",")
            else line + token
            if token in ("}", "]")
            else token + " " * (token == ":")
        )
    return "".join(pieces)


def labelled(cells: Markup, headings: Sequence[str]) -> Markup:
    """Rendered cells, each with its column's heading, which a narrow page shows beside it."""
    first, *rest = str(cells).split("<td")
    labels = (f'<td data-label="{escape(heading.lstrip("#"))}"' for heading in headings)
    return Markup(first + "".join(label + cell for label, cell in zip(labels, rest, strict=True)))


FILTERS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (
        number,
        counted,
        day,
        when,
        duration,
        action,
        shorten,
        labels,
        readable,
        unescaped,
        labelled,
    )
}
