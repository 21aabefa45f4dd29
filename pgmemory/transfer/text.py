"""The one place where bytes become text."""

import codecs
import io
import json
from collections.abc import Callable, Iterator

from pgmemory.errors import InvalidInput
from pgmemory.models.checks import MIB

CHUNK = MIB // 2
# The longest JSON string or CSV line, in characters. Escapes can make a 16 MiB text six times as long.
MAX_TOKEN = 100 * MIB


class Unreadable(InvalidInput):
    """The file cannot be read past this point. The message names the file."""


class Unrecognised(Unreadable):
    """The file is in none of the formats."""


class Text:
    """A file's characters, with no byte-order mark, and with every line ending in a plain newline."""

    def __init__(self, name: str, read: Callable[[int], bytes], encoding: str | None) -> None:
        self.name = name
        self._read = read
        self._first = read(CHUNK)
        # It knows the byte-order marks, and UTF-16 or UTF-32 without one.
        detected = json.detect_encoding(self._first)
        self._encoding = encoding if encoding and detected == "utf-8" else detected
        self._decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(self._encoding)(), True)
        self._line = 1
        # The beginning, to tell the format by. Reading starts at the beginning all the same.
        self.head = self._first.decode(self._encoding, "replace").replace("\r\n", "\n").replace("\r", "\n")

    def read(self) -> str:
        """The next characters; none at the end."""
        while True:
            data, self._first = self._first or self._read(CHUNK), b""
            try:
                chunk = self._decoder.decode(data, final=not data)
            except UnicodeError as error:
                raise self._undecodable(error) from None
            self._line += chunk.count("\n")
            if chunk or not data:
                return chunk

    def lines(self) -> Iterator[str]:
        rest = ""
        while chunk := self.read():
            *whole, last = chunk.split("\n")
            for line in whole:
                yield f"{rest}{line}\n"
                rest = ""
            rest += last
            if len(rest) > MAX_TOKEN:
                raise self.error(self._line, f"it is longer than the limit of {MAX_TOKEN:,} characters")
        if rest:
            yield rest

    def error(self, line: int, problem: object) -> Unreadable:
        return Unreadable(f"{self.name}, line {line}: {problem}")

    def _undecodable(self, error: UnicodeError) -> Unreadable:
        before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        return self.error(
            self._line + before.count(b"\n"),
            f"this is not {self._encoding.removesuffix('-sig').upper()} text; name the file's encoding, as in "
            "--encoding cp1252 for Western European Windows",
        )
