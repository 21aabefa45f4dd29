"""The database as the HTTP service reads it: a result that is too large is refused before it is in memory."""

from collections.abc import Callable
from typing import TypeVar

from pgmemory.db.session import Database, Params, Row, Session

T = TypeVar("T")

# What a row costs at least, once it is an object.
ROW_BYTES = 1024

_BOUNDED = f"""
SELECT given.*, pgmemory._within_reply(
    count(*) OVER so_far, sum(greatest(octet_length(to_json(given)::text), {ROW_BYTES})) OVER so_far, {{}})
FROM ({{}}) given WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)"""


class BoundedDatabase:
    """Each read gives up to `max_bytes`, or one row of any size."""

    def __init__(self, database: Database, max_bytes: int) -> None:
        self.vector = database.vector
        self._database, self._max_bytes = database, max_bytes

    def read(self, statement: str, params: Params, /) -> list[Row]:
        return [row[:-1] for row in self._database.read(_BOUNDED.format(self._max_bytes, statement), params)]

    def write(self, statement: str, params: Params, /) -> list[Row]:
        return self._database.write(statement, params)

    def transaction(self, work: Callable[[Session], T], /, *, idempotent: bool = False) -> T:
        return self._database.transaction(work, idempotent=idempotent)
