"""What a pool's scopes have lately learned about the database. A stale entry costs time, never an answer."""

import time
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

MAX_ENTRIES = 10_000


class TtlCache(Generic[K, V]):
    """It takes no lock, because a fork could leave a lock held."""

    def __init__(self, seconds: float = 60) -> None:
        self._seconds = seconds
        self._entries: dict[K, tuple[V, float]] = {}

    def get(self, key: K) -> V | None:
        entry = self._entries.get(key)
        return entry[0] if entry and time.monotonic() < entry[1] else None

    def put(self, key: K, value: V) -> V:
        if len(self._entries) > MAX_ENTRIES:
            self.clear()
        self._entries[key] = value, time.monotonic() + self._seconds
        return value

    def clear(self) -> None:
        self._entries.clear()


@dataclass(frozen=True)
class Estimates:
    # By namespace: about how many vectors it has, and the indexes that can find them.
    vectors: TtlCache[str, tuple[int, set[str]]] = field(default_factory=TtlCache)
    # By a hash of the filters: whether they pass too many messages to look each one up.
    broad_filters: TtlCache[int, bool] = field(default_factory=TtlCache)
    # By namespace: its embedding model. Clients that name none follow a change of it within a minute.
    models: TtlCache[str, str] = field(default_factory=TtlCache)
