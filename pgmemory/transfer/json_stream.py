"""JSON and JSON Lines of any size, a record at a time.

The standard library parses each record. (ijson would stream too, but it gives no line numbers, and stops at half an
emoji, a NaN or a 65-bit integer, all of which real exports hold.)
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from pgmemory.errors import InvalidInput
from pgmemory.transfer.text import MAX_HELD, Text

LOOKAHEAD = 256 * 1024

_decode = json.JSONDecoder(parse_constant=lambda name: None).raw_decode
_SPACE = re.compile(r"[ \t\n]*")
# Between documents: the byte-order marks of joined files, comments, and a Markdown fence.
_FILLER = re.compile(r"(?:[\s\ufeff]+|(?://|```).*)*+")
_SCALAR = r'(?:"(?:[^"\\\n]|\\.)*+"|-?\d++(?:\.\d+)?|null|true|false)'
_OBJECT = r"""\{\s*(?:["'}]|$)"""
# A bracket is not enough: text begins with "[12:30] Ana:" or "[1] Note". An array must reach an object, or end.
_ARRAY = rf"\[(?:[\[\s]|{_SCALAR}\s*,)*+(?:{_OBJECT}|$|{_SCALAR}?\s*\][\s\]]*+(?:[,\[{{]|$))"
_BEGINS = re.compile(rf'{_OBJECT}|{_ARRAY}|"\{{\\"')


def looks_like_json(text: Text) -> bool:
    return bool(_BEGINS.match(text.head, _end(_FILLER, text.head, 0)))


class Record(NamedTuple):
    """A value and the line where it begins. A line that is not JSON has an InvalidInput for its value."""

    line: int
    value: Any


class JsonStream:
    def __init__(self, text: Text) -> None:
        self._text = text
        self._buffer = ""
        self._at = 0
        # Offsets in the file: of the buffer, and of the line in which it begins.
        self._dropped = self._first_line_start = 0
        self._ended = False
        self._line, self._counted = 1, 0

    def groups(self) -> Iterator[Iterator[Record]]:
        """The items of each top-level array, and each run of other top-level values."""
        while first := self._peek(_FILLER):
            group = self._array_items() if first == "[" else self._documents()
            yield group
            for _ in group:
                pass

    def _documents(self) -> Iterator[Record]:
        while self._peek(_FILLER) not in ("", "["):
            line = self._line_here()
            try:
                value = self._value()
            except _Malformed as error:
                yield Record(line, InvalidInput(str(error)))
                self._skip_to_next_document()
            else:
                yield Record(line, _decoded(value))

    def _array_items(self) -> Iterator[Record]:
        self._at += 1
        try:
            while self._peek() != "]":
                yield Record(self._line_here(), self._value())
                if (following := self._peek()) == ",":
                    self._at += 1
                elif following != "]":
                    raise self._malformed("expecting ',' or ']'", self._at)
        except _Malformed as error:
            raise self._text.error(error.line, error) from None
        self._at += 1

    def _value(self) -> Any:
        while True:
            try:
                value, self._at = _decode(self._buffer, self._at)
                return value
            except json.JSONDecodeError as error:
                position = len(self._buffer) if error.msg.startswith("Unterminated") else error.pos
                # Close to the buffer's end, it may only be a word or an escape that the rest completes.
                if self._ended or position < len(self._buffer) - 16:
                    raise self._malformed(error.msg, position) from None
            except RecursionError:
                raise _Malformed("it is nested too deeply; the limit is 100", self._line_here()) from None
            except ValueError:
                raise _Malformed("it holds a number of thousands of digits", self._line_here()) from None
            self._text.check_held(held := len(self._buffer) - self._at)
            self._fill(min(4 * held, MAX_HELD + 1))

    def _peek(self, skipped: re.Pattern[str] = _SPACE) -> str:
        """Move to the next character that counts, and give it; "" at the end."""
        while True:
            self._fill(LOOKAHEAD)
            start, self._at = self._at, _end(skipped, self._buffer, self._at)
            if self._at == start:
                return self._buffer[start : start + 1]

    def _fill(self, wanted: int) -> None:
        held = len(self._buffer) - self._at
        if held >= wanted or self._ended:
            return
        self._line_here()
        chunks = [self._buffer[self._at :]]
        while held < wanted + LOOKAHEAD and not self._ended:
            chunks.append(self._text.read(LOOKAHEAD))
            held += len(chunks[-1])
            self._ended = not chunks[-1]
        self._first_line_start = self._line_start(self._at)
        self._dropped += self._at
        self._buffer, self._at, self._counted = "".join(chunks), 0, 0

    def _skip_to_next_document(self) -> None:
        while (found := self._buffer.find("\n{", self._at)) < 0 and not self._ended:
            self._at = len(self._buffer) - 1
            self._fill(LOOKAHEAD)
        self._at = len(self._buffer) if found < 0 else found

    def _line_here(self) -> int:
        self._line += self._buffer.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line

    def _malformed(self, problem: str, position: int) -> "_Malformed":
        line = self._line_here() + self._buffer.count("\n", self._at, position)
        if position >= len(self._buffer):
            return _Malformed("the file ends in the middle of a JSON value; it was cut short", line)
        # The text itself is not quoted: in a team.json it could be an API key.
        column = self._dropped + position - self._line_start(position) + 1
        problem = problem.removesuffix(" at").lower()
        return _Malformed(f"this is not valid JSON ({problem} at line {line}, column {column})", line)

    def _line_start(self, position: int) -> int:
        newline = self._buffer.rfind("\n", 0, position)
        return self._first_line_start if newline < 0 else self._dropped + newline + 1


class _Malformed(Exception):
    def __init__(self, problem: str, line: int) -> None:
        super().__init__(problem)
        self.line = line


def _decoded(value: Any) -> Any:
    """An object that was encoded twice, as by `json.dumps(model.json())`."""
    if isinstance(value, str) and value.startswith('{"'):
        with suppress(ValueError):
            return _decode(value)[0]
    return value


def _end(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start
