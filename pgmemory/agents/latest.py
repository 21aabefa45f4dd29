"""What a process notes about runs that are under way."""

import threading
from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Latest(Generic[T]):
    """A run that fails does not say so, so the oldest entries are dropped."""

    def __init__(self, most: int) -> None:
        self._most, self._lock = most, threading.Lock()
        self._entries: dict[Hashable, T] = {}

    def get(self, key: Hashable) -> T | None:
        return self._entries.get(key)

    def pop(self, key: Hashable) -> T | None:
        with self._lock:
            return self._entries.pop(key, None)

    def put(self, key: Hashable, value: T) -> None:
        with self._lock:
            self._entries.pop(key, None)
            self._entries[key] = value
            if len(self._entries) > self._most:
                del self._entries[next(iter(self._entries))]
