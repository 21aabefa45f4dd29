"""What the workloads ask of a contender."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from time import perf_counter
from typing import Any, ClassVar, Self, TypeVar

import psycopg
from pgvector.psycopg import register_vector  # type: ignore[import-untyped, unused-ignore]

from benchmarks.speed.data import Lookup, Query, Row
from benchmarks.speed.databases import execute

T = TypeVar("T")


class Contender(ExitStack):
    """An open client of one store, which makes its tables if they are missing. Use it in a `with`."""

    label: ClassVar[str]
    key: ClassVar[str]

    def __init__(self, url: str, lookup: Lookup | None) -> None:
        """With no `lookup`, it stores no vectors."""
        super().__init__()
        self.url = url

    def __enter__(self) -> Self:
        return self

    def timed(self, call: Callable[..., T], *arguments: object) -> tuple[float, T]:
        """The seconds that one of this contender's methods took, and its result."""
        start = perf_counter()
        result = call(*arguments)
        return perf_counter() - start, result

    def add(self, row: Row) -> None:
        """Store one message durably."""
        self.add_many([row])

    def add_many(self, rows: Sequence[Row]) -> None:
        """Store messages of one thread durably."""
        raise NotImplementedError

    def similar(self, query: Query) -> list[str]:
        """The texts of the nearest 10."""
        raise NotImplementedError

    def last(self, namespace: str, thread: str, count: int) -> list[str]:
        """The texts of a thread's newest messages, oldest first."""
        raise NotImplementedError

    def build_index(self) -> None:
        """Make the store ready for vector search after a bulk load."""
        raise NotImplementedError


class VectorPeer(Contender):
    """A store with one HNSW index over all tenants."""

    hnsw_name: ClassVar[str]
    hnsw_target: ClassVar[str]
    # What an administrator would add for the filters that the benchmark uses.
    filter_indexes: ClassVar[Sequence[str]]

    def load(self, rows: Sequence[Row]) -> None:
        """Write the rows that `add` would, but by COPY. Never timed."""
        raise NotImplementedError

    def drop_index(self) -> None:
        execute(self.url, f"DROP INDEX IF EXISTS {self.hnsw_name}")

    def build_index(self) -> None:
        """Build the index that the peer itself defines, with ample memory."""
        create = f"CREATE INDEX {self.hnsw_name} ON {self.hnsw_target}"
        execute(self.url, "SET maintenance_work_mem = '1GB'", create)

    def _copy(self, target: str, types: Sequence[str], records: Iterable[Sequence[Any]]) -> None:
        with psycopg.connect(self.url) as connection:
            register_vector(connection)
            with connection.cursor().copy(f"COPY {target} FROM STDIN (FORMAT BINARY)".encode()) as copy:
                copy.set_types(types)
                for record in records:
                    copy.write_row(record)
