"""What a repository sees of the database: statements in, tuples out."""

import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np
import psycopg
from pgvector.psycopg.halfvec import HalfVector  # type: ignore[attr-defined]  # where 0.3 has it too
from psycopg.adapt import Dumper
from psycopg.pq import Format
from psycopg.rows import tuple_row

from pgmemory.db import cancel
from pgmemory.embedders.vectors import Floats
from pgmemory.errors import InvalidInput

T = TypeVar("T")
Row = tuple[Any, ...]
Params = Mapping[str, Any]

# For the length of a write. It waits for a lock for 10 seconds, unless the connection has its own timeout.
# PostgreSQL keeps the plans of foreign-key checks; one made while a table was tiny would go on reading all
# of the table for each row written, so no write plans a sequential scan.
_FOR_WRITES = {
    "lock_timeout": "coalesce(nullif(current_setting('lock_timeout'), '0'), '10s')",
    "enable_seqscan": "'off'",
}
WRITE_SETTINGS = ", ".join(f"set_config('{name}', {value}, true)" for name, value in _FOR_WRITES.items())
WRITE_SETTING_NAMES = list(_FOR_WRITES)

_KEPT_CURSORS = 32


@dataclass(frozen=True)
class VectorNames:
    """pgvector's objects, spelled with their schema so that the search path does not matter."""

    schema: str

    @property
    def type(self) -> str:
        return f"{self.schema}.halfvec"

    @property
    def distance(self) -> str:
        return f"OPERATOR({self.schema}.<=>)"

    @property
    def hamming(self) -> str:
        return f"OPERATOR({self.schema}.<~>)"


class Binary(bytes):
    """A value in its type's binary form. Pass it to a `%(name)b` placeholder that is cast to that type."""


class HalfVec(Binary):
    @classmethod
    def of(cls, vector: Floats) -> "HalfVec":
        return cls(HalfVector(vector).to_binary())

    def to_numpy(self) -> Floats:
        return np.asarray(HalfVector.from_binary(self).to_numpy(), np.float32)


class Bits(Binary):
    @classmethod
    def of(cls, packed: bytes) -> "Bits":
        return cls(struct.pack(">i", 8 * len(packed)) + packed)

    def hex_digits(self) -> str:
        return self[4:].hex()


class _BinaryDumper(Dumper):
    # It names no type: the statement's cast does, so nothing has to be registered with the connection.
    format = Format.BINARY

    def dump(self, obj: bytes) -> bytes:
        return obj


class Database(Protocol):
    """A pool, a caller's transaction, or a transaction of our own."""

    @property
    def vector(self) -> VectorNames: ...

    def read(self, statement: str, params: Params, /) -> list[Row]:
        """Run one statement that changes nothing."""

    def write(self, statement: str, params: Params, /) -> list[Row]:
        """Run one statement that is safe to run twice, as it is when a connection is lost."""

    def transaction(self, work: Callable[["Session"], T], /, *, idempotent: bool = False) -> T:
        """Run `work` all or nothing. It is run again after a rollback that was not its fault.

        If the connection is lost while committing, only idempotent work is run again.
        """


class Session:
    """One connection, in use. As a Database, it adds to whatever transaction it is in."""

    def __init__(self, connection: psycopg.Connection[Any], vector: VectorNames, *, prepare: bool) -> None:
        # Binary values, such as COPY's rows and JSON, go as UTF-8 whatever the setting.
        encoding = (connection.pgconn.parameter_status(b"client_encoding") or b"UTF8").decode()
        if encoding.upper() not in ("UTF8", "UTF-8", "UNICODE"):  # PgBouncer repeats the client's spelling
            raise InvalidInput(
                f"this connection's client_encoding is {encoding}, in which text would be "
                "refused or garbled; open it with client_encoding='utf8'"
            )
        self.connection = connection
        self.vector = vector
        self._prepare = None if prepare else False
        # A cursor keeps its adapters only for the very string that it ran last, so each statement has its own.
        self._cursors: dict[str, tuple[str, psycopg.Cursor[Row]]] = {}

    def read(self, statement: str, params: Params, /) -> list[Row]:
        return _rows(self._execute(statement, params))

    write = read

    def transaction(self, work: Callable[["Session"], T], /, *, idempotent: bool = False) -> T:
        return work(self)

    def change(self, statement: str, params: Params, /) -> int:
        """Run one statement, and count the rows that it touched."""
        cursor = self._execute(statement, params)
        count = cursor.rowcount
        _free(cursor)
        return count

    def script(self, statements: str) -> list[Row]:
        """Run statements that have no parameters, in one round trip, and give the last one's rows."""
        _, cursor = self._cursor_for("")
        cursor.execute(statements, prepare=False)
        while cursor.nextset():
            pass
        return _rows(cursor)

    def copy(self, table: str, columns: Mapping[str, str], rows: Iterable[Sequence[Any]]) -> None:
        """Load rows by binary COPY. `columns` maps each name to the type whose binary form is sent."""
        cancel.checkpoint()
        _, cursor = self._cursor_for("")
        with cursor.copy(f"COPY {table} ({', '.join(columns)}) FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types(list(columns.values()))
            for row in rows:
                copy.write_row(row)

    def _execute(self, statement: str, params: Params) -> psycopg.Cursor[Row]:
        cancel.checkpoint()
        statement, cursor = self._cursor_for(statement)
        return cursor.execute(statement, params, prepare=self._prepare, binary=True)

    def _cursor_for(self, statement: str) -> tuple[str, psycopg.Cursor[Row]]:
        if statement not in self._cursors:
            if len(self._cursors) >= _KEPT_CURSORS:
                self._cursors.clear()
            # Not connection.cursor(): a caller's connection may have factories of its own.
            cursor = psycopg.Cursor(self.connection, row_factory=tuple_row)
            cursor.adapters.register_dumper(Binary, _BinaryDumper)
            self._cursors[statement] = statement, cursor
        return self._cursors[statement]


def _rows(cursor: psycopg.Cursor[Row]) -> list[Row]:
    rows = cursor.fetchall() if cursor.rownumber is not None else []
    _free(cursor)
    return rows


def _free(cursor: psycopg.Cursor[Row]) -> None:
    """The cursor is kept, and its parameters and result may be large."""
    cursor._query = None
    if cursor.pgresult is not None:
        cursor.pgresult.clear()
