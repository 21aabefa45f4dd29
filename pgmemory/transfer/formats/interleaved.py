"""Sorting rows into threads, for files that have a row a message in any order."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any


@dataclass(slots=True)
class _Row:
    line: int
    written_time: str
    value: Any
    # Its own time, or else that of the thread's row before it.
    seconds: float | None = None


class Interleaved:
    def __init__(self) -> None:
        self._rows: list[_Row] = []
        self._threads: dict[str, list[_Row]] = {}

    def add(self, line: int, thread: str, time: str, value: object) -> None:
        self._rows.append(row := _Row(line, time, value))
        self._threads.setdefault(thread, []).append(row)

    def threads(self) -> list[tuple[str, int]]:
        """Each thread, and its first line."""
        return [(thread, min(row.line for row in rows)) for thread, rows in self._threads.items()]

    def sort(self, read_time: Callable[[int, str], datetime | None]) -> None:
        """By time. Rows that tie, or have none, keep the file's order, or its reverse if it is newest first."""
        for rows in self._threads.values():
            previous = None
            for row in rows:
                time = read_time(row.line, row.written_time)
                previous = row.seconds = time.timestamp() if time else previous
        # If no thread shows a direction, the file as a whole must.
        newest_first = (sum(map(_rise, self._threads.values())) or _rise(self._rows)) < 0
        untimed = math.inf if newest_first else -math.inf
        for rows in self._threads.values():
            if newest_first:
                rows.reverse()
            rows.sort(key=lambda row: untimed if row.seconds is None else row.seconds)

    def rows(self, thread: str) -> Iterator[tuple[int, Any]]:
        """The line and the value of each."""
        return ((row.line, row.value) for row in self._threads[thread])


def _rise(rows: Iterable[_Row]) -> int:
    """How many more steps go forward in time than back."""
    steps = pairwise(row.seconds for row in rows if row.seconds is not None)
    return sum((later > earlier) - (later < earlier) for earlier, later in steps)
