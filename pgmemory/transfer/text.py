"""The one place where bytes become text."""

import io
import json
from collections.abc import Iterator
from typing import Any

from pgmemory.errors import InvalidInput
from pgmemory.models.checks import MIB

CHUNK = MIB // 2
# In characters: the most of a file that is held in memory at once.
MAX_HELD = 512 * MIB


class Unreadable(InvalidInput):
    """The file cannot be read past this point. The message names the file."""


class Unrecognised(Unreadable):
    """The file is in none of the formats."""


class Text:
    """A stream's characters. `newline` is as for `open`: by default every line ends in a plain newline."""

    def __init__(self, name: str, stream: Any, encoding: str | None, newline: str | None = None) -> None:
        buffer = io.BufferedReader(stream, CHUNK)
        first = buffer.peek()
        try:
            if encoding:
                io.TextIOWrapper(
                    io.BytesIO(), encoding
                )  # a wrong name is an error even where it is not needed
            # A byte-order mark, UTF-16 and UTF-32 speak for themselves; any other encoding has to be named.
            if (detected := json.detect_encoding(first)) != "utf-8" or not encoding:
                encoding = detected
            self._file = io.TextIOWrapper(buffer, encoding, newline=newline)
            # The beginning, to tell the format by. Reading starts at the beginning all the same.
            self.head = first.decode(encoding, "replace").replace("\r\n", "\n").replace("\r", "\n")
        except (LookupError, ValueError):
            raise InvalidInput(
                f"there is no encoding {encoding!r}; some are cp1252, latin-1 and shift_jis"
            ) from None
        self.name = name
        # How many characters have been read.
        self.position = 0
        self._line = 1

    def read(self, most: int) -> str:
        """The rest of the line, up to `most` characters; none at the end."""
        try:
            line = self._file.readline(most)
        except UnicodeError as error:
            before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
            raise self.error(
                self._line + before.count(b"\n"),
                f"this is not {self._file.encoding.removesuffix('-sig').upper()} text; name the right encoding: "
                "Western European Windows, for one, "
                "needs --encoding cp1252. It applies to every file, so import this one alone",
            ) from None
        self.position += len(line)
        self._line += line.endswith("\n")
        return line

    def lines(self) -> Iterator[str]:
        """For a reader that keeps them all."""
        while line := self.read(MAX_HELD + 1):
            self.check_held(self.position)
            yield line

    def check_held(self, characters: int) -> None:
        if characters > MAX_HELD:
            raise self.error(
                self._line,
                f"one JSON value, table or log of messages is longer than the limit of {MAX_HELD:,} characters; "
                "split the file, or give each conversation a line of its own",
            )

    def error(self, line: int, problem: object) -> Unreadable:
        return Unreadable(f"{self.name}, line {line}: {problem}")
