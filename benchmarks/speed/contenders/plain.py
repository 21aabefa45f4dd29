"""One plain table with the filters' columns, a B-tree and no vector index, scanned exactly through psycopg."""

from collections.abc import Sequence

import numpy as np
import psycopg
from pgvector.psycopg import register_vector  # type: ignore[import-untyped, unused-ignore]

from benchmarks.speed.contenders.base import Contender
from benchmarks.speed.data import DIMENSIONS, TOP, Lookup, Query, Row

_TABLE = f"""
CREATE TABLE IF NOT EXISTS plain (
    namespace text, "user" text, space text, role text, action text, content text, embedding vector({DIMENSIONS}));
CREATE INDEX IF NOT EXISTS plain_by_user ON plain (namespace, "user");
CREATE INDEX IF NOT EXISTS plain_by_space ON plain (namespace, space)"""


class PlainTable(Contender):
    label = "plain table"
    key = "plain"

    def __init__(self, url: str, lookup: Lookup) -> None:
        super().__init__(url, lookup)
        self._lookup = lookup
        self._connection = self.enter_context(psycopg.connect(url, autocommit=True))
        self._connection.execute(f"CREATE EXTENSION IF NOT EXISTS vector; {_TABLE}")
        register_vector(self._connection)

    def add_many(self, rows: Sequence[Row]) -> None:
        with self._connection.cursor().copy("COPY plain FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types(["text"] * 6 + ["vector"])
            for row in rows:
                copy.write_row(
                    (row.namespace, row.user, row.space, row.role, row.action, row.text, row.vector)
                )

    def similar(self, query: Query) -> list[str]:
        filters = "".join(f' AND "{key}" = %({key})s' for key in query.where)
        within = (
            "" if query.max_distance is None else f" AND embedding <=> %(vector)b <= {query.max_distance}"
        )
        statement = f"""
            SELECT content FROM plain WHERE namespace = %(namespace)s {filters} {within}
            ORDER BY embedding <=> %(vector)b LIMIT {TOP}"""
        vector = np.array(self._lookup.embed([query.text])[0], np.float32)
        params = {"namespace": query.namespace, "vector": vector, **query.where}
        return [text for (text,) in self._connection.execute(statement, params)]
