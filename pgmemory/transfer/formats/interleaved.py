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
    # If the clocks went back, and showed its time again: that moment.
    again: datetime | None = None


class Interleaved:
    def __init__(self) -> None:
        self._rows: list[_Row] = []
        self._threads: dict[str, list[_Row]] = {}
        # By line: the time of each row that `sort` has put in the second pass of an hour.
        self.repeated: dict[int, datetime] = {}

    def add(self, line: int, thread: str, time: str, value: object) -> None:
        self._rows.append(row := _Row(line, time, value))
        self._threads.setdefault(thread, []).append(row)

    def threads(self) -> list[tuple[str, int]]:
        """Each thread, and its first line."""
        return [(thread, min(row.line for row in rows)) for thread, rows in self._threads.items()]

    def sort(self, read_time: Callable[[int, str, int], datetime | None]) -> None:
        """By time. Rows that tie, or have none, keep the file's order, or its reverse if it is newest first."""
        for rows in self._threads.values():
            previous = None
            for row in rows:
                time, again = (read_time(row.line, row.written_time, fold) for fold in (0, 1))
                row.again = again if time and again and again > time else None
                previous = row.seconds = time.timestamp() if time else previous
        # If no thread shows a direction, the file as a whole must.
        newest_first = (sum(map(_rise, self._threads.values())) or _rise(self._rows)) < 0
        untimed = math.inf if newest_first else -math.inf
        for rows in self._threads.values():
            if newest_first:
                rows.reverse()
            self._unfold(rows)
            rows.sort(key=lambda row: untimed if row.seconds is None else row.seconds)

    def _unfold(self, rows: list[_Row]) -> None:
        """In the hour that repeats, a step back in time is where the clocks went back."""
        for earlier, row in pairwise(row for row in rows if row.again):
            if row.again and 0 < (earlier.seconds or 0) - (row.seconds or 0) < 2 * 3600:
                self.repeated[row.line], row.seconds = row.again, row.again.timestamp()
        for earlier, row in pairwise(rows):
            if not row.written_time and earlier.line in self.repeated:
                self.repeated[row.line], row.seconds = self.repeated[earlier.line], earlier.seconds

    def rows(self, thread: str) -> Iterator[tuple[int, Any]]:
        """The line and the value of each."""
        return ((row.line, row.value) for row in self._threads[thread])


def _rise(rows: Iterable[_Row]) -> int:
    """How many more steps go forward in time than back. One within the hour that repeats shows nothing."""
    steps = pairwise((row.seconds, row.again) for row in rows if row.seconds is not None)
    return sum((b > a) - (b < a) for (a, first), (b, second) in steps if not (first and second))
