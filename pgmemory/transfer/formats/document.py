"""Markdown and plain text: a thread a file, and a message a section."""

import re
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from markdown_it import MarkdownIt

from pgmemory.models import checks
from pgmemory.models.message import DOCUMENT_ROLE, Message
from pgmemory.transfer.chats import digest, unique
from pgmemory.transfer.formats.header import is_table
from pgmemory.transfer.json_stream import looks_like_json
from pgmemory.transfer.reading import Reading
from pgmemory.transfer.storage.incoming import Entry, IncomingThread, variant
from pgmemory.transfer.text import Unreadable, Unrecognised

SUFFIXES = (".md", ".markdown", ".txt")
MAX_CHARACTERS = 16 * checks.MIB
# A longer section is cut between its paragraphs, and a paragraph four times as long within itself.
SECTION_LENGTH = 2000
_HEADING_LENGTH = 200

_FRONT_MATTER = re.compile(r"---\n\w[\w -]*:.*?\n---(?=\n|$)", re.DOTALL)
_parser = MarkdownIt().enable("table").disable("inline")


def is_document(reading: Reading) -> bool:
    """By its name, since any text could be one. A .txt file can also hold JSON or a table."""
    if suffix(reading.text.name) == ".txt":
        return not (looks_like_json(reading.text) or is_table(reading))
    return suffix(reading.text.name) in SUFFIXES


def suffix(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix


def read(reading: Reading) -> IncomingThread:
    text, options = _whole(reading), reading.options
    entries, taken, title = [], Counter[str](), None
    for headings, body in _sections(text):
        content = "\n".join([*(f"{'#' * level} {words}" for level, words in headings), "", body]).strip("\n")
        title = title or next((words for level, words in headings if level == 1), None)
        message = Message(
            content,
            id=unique(digest(content), taken),
            role=DOCUMENT_ROLE,
            cause_by=None,
            metadata={"headings": [words for _, words in headings]},
            created_at=reading.began,
            agent_id=options.agent_id,
        )
        entries.append(Entry.of(message, id_is_digest=True))
    # The whole path: imported from two folders, "README.md" would replace one file with the other.
    path = Path(reading.text.name).resolve()
    named = None if reading.found else options.thread_id
    name = checks.storable(options.thread_prefix + (named or path.as_posix()))
    return IncomingThread(
        id=name if len(name.encode()) <= checks.MAX_ID_BYTES else variant(name, name),
        user_id=options.user_id,
        space_id=options.space_id,
        agent_id=options.agent_id,
        application_id=options.application_id,
        title=checks.storable(title or path.name),
        metadata="{}",
        created_at=reading.began,
        updated_at=reading.began,
        last_seq=len(entries),
        entries=entries,
        size=sum(entry.size for entry in entries),
    )


def _whole(reading: Reading) -> str:
    text, lines = reading.text, []
    if "\x00" in text.head:
        raise Unrecognised(f"{text.name} holds binary data, and not text")
    while line := text.read(MAX_CHARACTERS + 1):
        lines.append(line)
        if text.position > MAX_CHARACTERS:
            raise Unreadable(f"{text.name} is over the limit of {MAX_CHARACTERS:,} characters; split it")
    return unicodedata.normalize("NFC", "".join(lines)).lstrip("\n")


def _sections(text: str) -> Iterator[tuple[list[tuple[int, str]], str]]:
    """Each piece of text, with the level and the words of every heading above it."""
    blocks: list[str] = []
    if front := _FRONT_MATTER.match(text):  # its last line would be taken for a heading's underline
        blocks, text = [front[0] + "\n"], text[front.end() :]
    lines = [line.rstrip() for line in text.split("\n")]
    tokens = _parser.parse(text)
    starts = [(at, token.map) for at, token in enumerate(tokens) if token.level == 0 and token.map]
    headings: list[tuple[int, str]] = []
    done = 0
    for at, (start, end) in starts:
        blocks.append("\n".join(lines[done:start]))
        done = start
        if (
            tokens[at].type == "heading_open"
            and len(words := " ".join(tokens[at + 1].content.split())) <= _HEADING_LENGTH
        ):
            level, pieces = int(tokens[at].tag[1]), list(_pieces(blocks))
            # A heading with nothing under it is kept, unless the next one carries it along.
            is_leaf = bool(headings) and headings[-1][0] >= level
            yield from ((headings, piece) for piece in pieces or [""] * is_leaf)
            headings, blocks, done = (
                [*(each for each in headings if each[0] < level), (level, words)],
                [],
                end,
            )
    pieces = list(_pieces([*blocks, "\n".join(lines[done:])]))
    yield from ((headings, piece) for piece in pieces or [""] * bool(headings))


def _pieces(blocks: list[str]) -> Iterator[str]:
    """The blocks, joined into texts of about SECTION_LENGTH."""
    piece = ""
    for unit in (unit for block in blocks if block.strip() for unit in _units(block)):
        if piece.strip() and len(piece) + len(unit) > SECTION_LENGTH:
            yield piece.strip("\n")
            piece = ""
        piece += unit + "\n"
    if piece.strip():
        yield piece.strip("\n")


def _units(block: str) -> Iterator[str]:
    """A block is whole if it can be: it may be code or a table."""
    for line in [block] if len(block) <= 4 * SECTION_LENGTH else block.split("\n"):
        yield from (
            [line]
            if len(line) <= 4 * SECTION_LENGTH
            else textwrap.wrap(line, SECTION_LENGTH, break_on_hyphens=False)
        )
