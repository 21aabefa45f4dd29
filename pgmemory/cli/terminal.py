"""Stored text never reaches the terminal as an escape sequence."""

import re
import sys

# Control characters but for tab and newline, and those that reorder the text around them.
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def note(text: str) -> None:
    """A remark for the person, which a pipe does not get."""
    print(printable(text), file=sys.stderr)
