"""A list and a dict that move to a temporary file once they are large, so that memory stays flat."""

import pickle
import sqlite3
import weakref
from collections.abc import ItemsView, Iterator, Mapping
from typing import Any, Generic, TypeVar

from pgmemory.errors import InvalidInput
from pgmemory.models.checks import MIB

T = TypeVar("T")

# Sizes are in characters of text, plus ITEM_SIZE for each item.
IN_MEMORY = 4 * MIB
ITEM_SIZE = 200
MAX_LOADED = 128 * MIB


def scratch_database(owner: object, tables: str) -> sqlite3.Connection:
    """A private database on disk. It goes with its owner, or with the process however that ends."""
    database = sqlite3.connect("", check_same_thread=False)
    weakref.finalize(owner, database.close)
    database.executescript(f"PRAGMA journal_mode = OFF; PRAGMA cache_size = -1024; {tables}")
    return database


class _Disk:
    """Values by key, in the order in which the keys came."""

    def __init__(self) -> None:
        self._database = scratch_database(self, "CREATE TABLE items (key UNIQUE, value)")
        self._nested: list[Any] = []

    def put(self, key: bytes | None, value: object) -> None:
        stored: bytes | int
        try:
            stored = pickle.dumps(value)
        except TypeError:  # it holds a container that is on disk itself, so it is small
            stored = len(self._nested)
            self._nested.append(value)
        self._database.execute(
            "INSERT INTO items VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value",
            (key, stored),
        )

    def get(self, key: bytes) -> Any:
        for (stored,) in self._database.execute("SELECT value FROM items WHERE key = ?", (key,)):
            return self._load(stored)
        raise KeyError(key)

    def keys(self) -> Iterator[bytes]:
        return (key for (key,) in self._database.execute("SELECT key FROM items ORDER BY rowid"))

    def values(self, direction: str) -> Iterator[Any]:
        found = self._database.execute(f"SELECT value FROM items ORDER BY rowid {direction}")
        return (self._load(stored) for (stored,) in found)

    def count(self) -> int:
        return int(self._database.execute("SELECT coalesce(max(rowid), 0) FROM items").fetchone()[0])

    def _load(self, stored: bytes | int) -> Any:
        return self._nested[stored] if isinstance(stored, int) else pickle.loads(stored)


class Spool(Generic[T]):
    """A list that is appended to, then read in order, any number of times."""

    def __init__(self) -> None:
        self.size = 0
        self._items: list[T] = []
        self._disk: _Disk | None = None

    def append(self, item: T, size: int = 0) -> None:
        self.size += size + ITEM_SIZE
        self._items.append(item)
        if self.size > IN_MEMORY:
            self._disk = self._disk or _Disk()
            for held in self._items:
                self._disk.put(None, held)
            self._items.clear()

    def __iter__(self) -> Iterator[T]:
        return self._disk.values("ASC") if self._disk else iter(self._items)

    def __reversed__(self) -> Iterator[T]:
        return self._disk.values("DESC") if self._disk else reversed(self._items)

    def __len__(self) -> int:
        return self._disk.count() if self._disk else len(self._items)

    def plain_if_small(self) -> "list[T] | Spool[T]":
        return self if self._disk else self._items

    def tolist(self) -> list[T]:
        """All of it in memory. This is how json_values.clean takes it."""
        _check_loadable(self.size)
        return list(self)


class Shelf(Mapping[str, T]):
    """A dict. To go through a large one, iterate over its keys: `items()` is for loading it whole."""

    def __init__(self) -> None:
        self.size = 0
        self._items: dict[str, T] = {}
        self._disk: _Disk | None = None

    def put(self, key: str, value: T, size: int = 0) -> None:
        self.size += size + ITEM_SIZE
        self._items[key] = value
        if self.size > IN_MEMORY:
            self._disk = self._disk or _Disk()
            for name, held in self._items.items():
                self._disk.put(name.encode(errors="surrogatepass"), held)
            self._items.clear()

    def __getitem__(self, key: str) -> T:
        found: T = self._disk.get(key.encode(errors="surrogatepass")) if self._disk else self._items[key]
        return found

    def __iter__(self) -> Iterator[str]:
        if self._disk is None:
            return iter(self._items)
        return (key.decode(errors="surrogatepass") for key in self._disk.keys())  # noqa: SIM118

    def __len__(self) -> int:
        return self._disk.count() if self._disk else len(self._items)

    def plain_if_small(self) -> Mapping[str, T]:
        return self if self._disk else self._items

    def items(self) -> ItemsView[str, T]:
        _check_loadable(self.size)
        return super().items()


class Tally(Shelf[int]):
    def count(self, key: str) -> int:
        """Count the key once more, and give its total."""
        total = self.get(key, 0) + 1
        self.put(key, total, len(key))
        return total


def _check_loadable(size: int) -> None:
    if size > MAX_LOADED:
        raise InvalidInput("one of its values is far over the limit of 16 MiB; shorten or remove it")
