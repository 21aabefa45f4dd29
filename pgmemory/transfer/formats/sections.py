"""Cutting Markdown or plain text into sections of a size that search can use."""

import re
import textwrap
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any, NamedTuple

import yaml
from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.front_matter import front_matter_plugin

# A longer section is cut between its blocks, and a block four times as long within itself.
SECTION_LENGTH = 2000
_HEADING_LENGTH = 200
_FRONT_MATTER_LENGTH = 100_000

_parser = MarkdownIt().enable("table").disable("inline")
_front_matter = MarkdownIt("zero").use(front_matter_plugin).disable("inline")
_TOML = re.compile(r"\+\+\+\n(.*?\n)\+\+\+(?=\n|$)", re.DOTALL)

Headings = list[tuple[int, str]]


class Sections(NamedTuple):
    title: str | None
    # Each piece of text, with the level and the words of every heading above it.
    pieces: list[tuple[Headings, str]]


class _Frame(NamedTuple):
    """What each piece of a long table or code block needs, to be read alone."""

    lines: range
    opening: str
    closing: str


def of_text(text: str) -> Sections:
    paragraphs = re.split(r"(?<=\n)\n", "\n".join(line.rstrip() for line in text.split("\n")))
    return Sections(
        None, [([], piece) for piece in _joined(unit for each in paragraphs for unit in _cut(each))]
    )


def of_markdown(text: str) -> Sections:
    lines = [line.rstrip() for line in text.split("\n")]
    count, title = _front(lines)
    units, lines = list(_cut("\n".join([*lines[:count], ""]))), lines[count:]
    tokens = _parser.parse("\n".join(lines))
    frames = {line: frame for frame in _frames(tokens, lines) for line in frame.lines}
    starts = [(at, token.map) for at, token in enumerate(tokens) if token.level == 0 and token.map]
    pieces: list[tuple[Headings, str]] = []
    headings: Headings = []
    done = 0
    for at, (start, end) in starts:
        units += _block(lines, range(done, start), frames)
        done = start
        words = " ".join(tokens[at + 1].content.split()) if tokens[at].type == "heading_open" else None
        if words is not None and len(words) <= _HEADING_LENGTH:
            level = int(tokens[at].tag[1])
            # A heading with nothing under it is kept, unless the next one carries it along.
            is_leaf = bool(headings) and headings[-1][0] >= level
            pieces += [(headings, piece) for piece in list(_joined(units)) or [""] * is_leaf]
            headings, units, done = [*(each for each in headings if each[0] < level), (level, words)], [], end
            title = title or (words if level == 1 else None)
    units += _block(lines, range(done, len(lines)), frames)
    return Sections(
        title, pieces + [(headings, piece) for piece in list(_joined(units)) or [""] * bool(headings)]
    )


def _front(lines: list[str]) -> tuple[int, str | None]:
    """How many lines the front matter has, and its title. Prose between two rules is none."""
    head = "\n".join(lines)[:_FRONT_MATTER_LENGTH]
    fields: Any
    count, fields = 0, None
    if toml := _TOML.match(head):
        with suppress(ValueError, RecursionError):
            count, fields = toml[0].count("\n") + 1, tomllib.loads(toml[1])
    elif head.startswith("---") and (first := _front_matter.parse(head)[0]).type == "front_matter":
        count = (first.map or [0])[-1]
        try:
            fields = yaml.load(first.content, yaml.BaseLoader)  # it makes only strings, lists and dicts
        except (yaml.YAMLError, RecursionError):  # such as a title with a colon, or a template's braces
            fields = dict(re.findall(r"^(\w[\w-]*): *(.*)", first.content, re.MULTILINE)) or first.content
        if not isinstance(fields, dict | None):
            return 0, None
    title = (fields or {}).get("title")
    return count, " ".join(title.split()) or None if isinstance(title, str) else None


def _frames(tokens: list[Token], lines: list[str]) -> Iterator[_Frame]:
    for token in tokens:
        start, end = token.map or (0, 0)
        if token.type == "table_open":
            yield _Frame(range(start, end), "\n".join(lines[start : start + 2]), "")
        elif token.type == "fence":
            indent = re.sub(r"[^>\t]", " ", lines[start].partition(token.markup)[0])
            yield _Frame(range(start, end), lines[start], indent + token.markup)


def _block(lines: list[str], numbers: range, frames: dict[int, _Frame]) -> Iterator[str]:
    """A block is whole if it can be: it may be code or a table."""
    if len(whole := "\n".join(lines[numbers.start : numbers.stop])) <= 4 * SECTION_LENGTH:
        yield from _cut(whole)
        return
    for frame, run in groupby(numbers, frames.get):
        own = [lines[number] for number in run]
        if frame is None:
            yield from (unit for line in own for unit in _cut(line) or [""])
            continue
        is_closed = bool(frame.closing) and len(own) > 1 and frame.closing.lstrip("> \t") in own[-1]
        body = own[frame.opening.count("\n") + 1 : len(own) - is_closed]
        room = max(SECTION_LENGTH - len(frame.opening + frame.closing) - 2, len(frame.opening))
        for piece in list(_joined((unit for line in body for unit in _cut(line) or [""]), room)) or [""]:
            yield "\n".join(filter(None, [frame.opening, piece, frame.closing])) + "\n"


def _cut(text: str) -> list[str]:
    """Whole, or else by its lines, or else by its words."""
    if len(text) <= 4 * SECTION_LENGTH:
        return [text] if text.strip() else []
    if "\n" in text:
        return [unit for line in text.split("\n") for unit in _cut(line) or [""]]
    return textwrap.wrap(text, SECTION_LENGTH, break_on_hyphens=False)


def _joined(units: Iterable[str], length: int = SECTION_LENGTH) -> Iterator[str]:
    piece = ""
    for unit in units:
        if piece.strip() and len(piece) + len(unit) > length:
            yield piece.strip("\n")
            piece = ""
        piece += unit + "\n"
    if piece.strip():
        yield piece.strip("\n")
