"""Markdown and plain text: a thread a file, and a message a section."""

import re
import unicodedata
from collections import Counter
from pathlib import Path

from pgmemory.models import checks
from pgmemory.models.message import DOCUMENT_ROLE, Message
from pgmemory.transfer.chats import digest, unique
from pgmemory.transfer.formats import sections
from pgmemory.transfer.formats.header import is_table
from pgmemory.transfer.json_stream import looks_like_json
from pgmemory.transfer.reading import Reading
from pgmemory.transfer.storage.incoming import Entry, IncomingThread, variant
from pgmemory.transfer.text import Unreadable, Unrecognised

FORMAT = "document"
SUFFIXES = (".md", ".markdown", ".txt")
MAX_CHARACTERS = 16 * checks.MIB
# A file inside the text: as base64, which may be wrapped, or as a picture's escaped source.
_EMBEDDED = re.compile(
    r"(data:[\w.+/-]{0,80})(?:;[\w=.+-]{1,80}){0,4}?(?:"
    r";base64,\s*[\w+/=%-]{60,}+(?:\s+[\w+/=%-]{60,}+)*+(?:\s+[\w+/=%-]++(?=\s*[\"')>]))?|,%3C[^\s\">]{200,}?(?=\)?(?:[\s\">]|$)))",
    re.ASCII | re.IGNORECASE,
)


def is_document(reading: Reading) -> bool:
    """By its name, since any text could be one. A .txt file can also hold JSON or a table."""
    wanted, ending = reading.options.format, suffix(reading.text.name)
    if wanted is not None and not (wanted == FORMAT and reading.found):
        return wanted == FORMAT
    if ending == ".txt" and wanted is None:
        return not (looks_like_json(reading.text) or is_table(reading))
    return ending in SUFFIXES


def suffix(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix


def read(reading: Reading) -> IncomingThread:
    text, embedded = _EMBEDDED.subn(r"\1", _whole(reading))
    reading.skip("images and files inside documents", embedded)
    title, pieces = (sections.of_text if suffix(reading.text.name) == ".txt" else sections.of_markdown)(text)
    options, entries, taken = reading.options, [], Counter[str]()
    for headings, body in pieces:
        content = "\n".join([*(f"{'#' * level} {words}" for level, words in headings), "", body]).strip("\n")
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
