"""Sorting rows into threads, on disk, for files that have a row a message in any order."""

import pickle
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import groupby
from typing import Any

from pgmemory.transfer.spill import scratch_database

_TABLES = """
CREATE TABLE rows (line INTEGER, thread BLOB, time BLOB, value BLOB);
CREATE INDEX by_thread ON rows (thread);
CREATE TABLE times (row INTEGER PRIMARY KEY, thread BLOB, time REAL);
CREATE INDEX in_order ON times (thread, time)"""


class Interleaved:
    def __init__(self) -> None:
        self._database = scratch_database(self, _TABLES)
        self._newest_first = False

    def add(self, line: int, thread: str, time: str, value: object) -> None:
        row = (line, _packed(thread), _packed(time), pickle.dumps(value))
        self._database.execute("INSERT INTO rows VALUES (?, ?, ?, ?)", row)

    def sort(self, read_time: Callable[[int, str], datetime | None]) -> None:
        """By time. Rows that tie, or have none, keep the file's order, or its reverse if it is newest first."""
        rising = 0
        found = self._database.execute("SELECT thread, rowid, line, time FROM rows ORDER BY thread, rowid")
        for thread, rows in groupby(found, lambda row: row[0]):
            previous = None
            for _, row, line, written in rows:
                time = read_time(line, _unpacked(written))
                seconds = time.timestamp() if time else previous
                if previous is not None and seconds is not None:
                    rising += (seconds > previous) - (seconds < previous)
                previous = seconds
                self._database.execute("INSERT INTO times VALUES (?, ?, ?)", (row, thread, seconds))
        if not rising:  # no thread shows a direction, so the file as a whole must
            [(rising,)] = self._database.execute(
                "SELECT total((b.time > a.time) - (b.time < a.time)) FROM times a JOIN times b ON b.row = a.row + 1"
            )
        self._newest_first = rising < 0

    def threads(self) -> Iterator[tuple[str, int]]:
        """Each thread, and its first line."""
        found = self._database.execute("SELECT thread, min(line) FROM rows GROUP BY thread ORDER BY 2")
        return ((_unpacked(thread), line) for thread, line in found)

    def rows(self, thread: str) -> Iterator[tuple[int, Any]]:
        """The line and the value of each."""
        order = "time NULLS LAST, row DESC" if self._newest_first else "time, row"
        found = self._database.execute(
            f"SELECT row FROM times WHERE thread = ? ORDER BY {order}", [_packed(thread)]
        )
        for row in found:
            [(line, value)] = self._database.execute("SELECT line, value FROM rows WHERE rowid = ?", row)
            yield line, pickle.loads(value)


def _packed(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _unpacked(data: bytes) -> str:
    return data.decode(errors="surrogatepass")
