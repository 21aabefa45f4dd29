"""Hand-written psycopg on pgmemory's tables: what is left when the library costs nothing.

It checks no input, knows nothing of expiry, chunks, signatures or repeated ids, and builds no objects.
Its search is a plain exact scan.
"""

import struct
from collections.abc import Sequence
from time import time_ns
from typing import Any

import numpy as np
import psycopg
from psycopg.adapt import Dumper
from psycopg.pq import Format
from psycopg.types import TypeInfo
from psycopg.types.json import Jsonb

import pgmemory
from benchmarks.speed.contenders.base import Contender
from benchmarks.speed.data import DIMENSIONS, TOP, Lookup, Query, Row

_RESERVE = """
    INSERT INTO pgmemory.threads AS t (namespace, id, user_id, last_seq)
    VALUES (%(namespace)s, %(thread)s, %(user)s, %(count)s)
    ON CONFLICT (namespace, id)
    DO UPDATE SET last_seq = t.last_seq + excluded.last_seq, updated_at = excluded.updated_at
    RETURNING last_seq
"""
_MESSAGES = "pgmemory.messages (namespace, thread_id, seq, id, role, content, cause_by, user_id, metadata)"
_EMBEDDINGS = "pgmemory.embeddings (namespace, thread_id, seq, model, dimensions, chunk, embedding)"
_APPEND = f"""
    WITH thread AS ({_RESERVE}),
    message AS (
        INSERT INTO {_MESSAGES}
        SELECT %(namespace)s, %(thread)s, last_seq, %(id)s, %(role)s, %(text)s,
            %(cause)s, %(user)s, %(metadata)s
        FROM thread
        RETURNING seq
    )
    INSERT INTO {_EMBEDDINGS}
    SELECT %(namespace)s, %(thread)s, seq, '{Lookup.name}', {DIMENSIONS}, 0, %(vector)b FROM message
"""
_COLUMNS = "m.id, m.role, m.user_id, m.metadata, m.created_at, m.content"
_LAST = f"""
    SELECT {_COLUMNS} FROM pgmemory.messages m
    WHERE namespace = %s AND thread_id = %s ORDER BY seq DESC LIMIT %s
"""
_SIMILAR = f"""
    WITH nearest AS (
        SELECT namespace, thread_id, seq, embedding <#> %(vector)b AS distance
        FROM pgmemory.embeddings {{join}}
        WHERE namespace = '{{namespace}}' AND embeddings.model = '{Lookup.name}' AND dimensions = {DIMENSIONS}
            {{filters}}
        ORDER BY distance LIMIT {TOP}
    )
    SELECT {_COLUMNS} FROM nearest JOIN pgmemory.messages m USING (namespace, thread_id, seq)
    ORDER BY distance
"""
_FILTERS = {
    "user": "AND user_id = %(user)s",
    "role": "AND role = %(role)s",
    "project": "AND metadata ->> 'project' = %(project)s",
}


class _HalfVectorDumper(Dumper):
    format = Format.BINARY

    def dump(self, obj: Any) -> bytes:
        return struct.pack(">HH", len(obj), 0) + bytes(obj.astype(">f2").data)


def _cause(row: Row) -> str | None:
    return "UserRequirement" if row.role == "user" else None


class Floor(Contender):
    label = "psycopg floor"
    key = "pgmemory"

    def __init__(self, url: str, lookup: Lookup | None) -> None:
        super().__init__(url, lookup)
        pgmemory.connect(url, embedder=None).close()  # It makes the tables.
        self._lookup = lookup or Lookup()
        self._connection = self.enter_context(psycopg.connect(url, autocommit=True, prepare_threshold=0))
        self._connection.execute("SET jit = off")
        halfvec = TypeInfo.fetch(self._connection, "halfvec")
        assert halfvec is not None
        halfvec.register(self._connection)
        dumper = type("Dumper", (_HalfVectorDumper,), {"oid": halfvec.oid})
        self._connection.adapters.register_dumper(np.ndarray, dumper)

    def _embed(self, texts: Sequence[str]) -> Any:
        return np.array(self._lookup.embed(texts), dtype=np.float32)

    def add(self, row: Row) -> None:
        values = {
            "namespace": row.namespace,
            "thread": row.thread,
            "user": row.user,
            "count": 1,
            "id": f"{time_ns():032x}",
            "role": row.role,
            "text": row.text,
            "cause": _cause(row),
            "metadata": Jsonb({"project": row.project}),
            "vector": self._embed([row.text])[0],
        }
        self._connection.execute(_APPEND, values)

    def add_many(self, rows: Sequence[Row]) -> None:
        namespace, thread, user = rows[0].namespace, rows[0].thread, rows[0].user
        vectors = self._embed([row.text for row in rows])
        with self._connection.transaction(), self._connection.cursor() as cursor:
            cursor.execute(
                _RESERVE, {"namespace": namespace, "thread": thread, "user": user, "count": len(rows)}
            )
            first = cursor.fetchall()[0][0] - len(rows) + 1
            with cursor.copy(f"COPY {_MESSAGES} FROM STDIN (FORMAT BINARY)") as copy:
                copy.set_types(["text", "text", "int8", "text", "text", "text", "text", "text", "jsonb"])
                for seq, row in enumerate(rows, first):
                    key, metadata = f"{time_ns():020x}{seq:012x}", {"project": row.project}
                    copy.write_row(
                        (namespace, thread, seq, key, row.role, row.text, _cause(row), user, metadata)
                    )
            with cursor.copy(f"COPY {_EMBEDDINGS} FROM STDIN (FORMAT BINARY)") as copy:
                copy.set_types(["text", "text", "int8", "text", "int4", "int4", "halfvec"])
                for seq, vector in enumerate(vectors, first):
                    copy.write_row((namespace, thread, seq, Lookup.name, DIMENSIONS, 0, vector))

    def similar(self, query: Query) -> list[str]:
        statement = _SIMILAR.format(
            join="JOIN pgmemory.messages USING (namespace, thread_id, seq)" if query.where else "",
            namespace=query.namespace,
            filters=" ".join(_FILTERS[key] for key in query.where),
        )
        values = {"vector": self._embed([query.text])[0], **query.where}
        return [row[-1] for row in self._connection.execute(statement, values, binary=True).fetchall()]

    def last(self, namespace: str, thread: str, count: int) -> list[str]:
        rows = self._connection.execute(_LAST, (namespace, thread, count), binary=True).fetchall()
        return [row[-1] for row in reversed(rows)]
