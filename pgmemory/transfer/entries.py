"""One thread's messages, between being read and being stored."""

import pickle
import weakref
from collections.abc import Iterator
from typing import IO

from pgmemory.transfer import temporary
from pgmemory.transfer.storage import incoming
from pgmemory.transfer.storage.incoming import Entry


class Entries:
    """Appended to, then read any number of times. A thread is stored whole or not at all, and can be of any length,
    so all but its last batch wait in a temporary file."""

    def __init__(self) -> None:
        self.size = self.count = 0
        self._batch: list[Entry] = []
        self._file: IO[bytes] | None = None
        self._offsets: list[int] = []
        self._written = 0

    def append(self, entry: Entry) -> None:
        if self.size - self._written > incoming.BATCH_SIZE:
            with temporary.writing(self._file) as file:
                if self._file is None:
                    self._file = file
                    weakref.finalize(self, file.close)
                self._offsets.append(file.tell())
                pickle.dump(self._batch, file)
            self._batch, self._written = [], self.size
        self._batch.append(entry)
        self.size += entry.size
        self.count += 1

    @property
    def last(self) -> Entry:
        return self._batch[-1]

    def __iter__(self) -> Iterator[Entry]:
        if self._file is not None:
            for offset in self._offsets:
                self._file.seek(offset)
                yield from pickle.load(self._file)
        yield from self._batch
