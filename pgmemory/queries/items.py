"""Items' rows. An item is a message, so it expires, exports and erases as one. Its thread's id spells its path."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import numpy as np
from psycopg.errors import LockNotAvailable

from pgmemory.db.session import WRITE_SETTINGS, Row, Session, VectorNames
from pgmemory.embedders.vectors import Floats
from pgmemory.errors import Conflict
from pgmemory.models import checks
from pgmemory.models.results import Item
from pgmemory.queries.base import fragments, rows
from pgmemory.queries.base.bulk import EMBEDDING, insert_rows
from pgmemory.queries.base.owner import GENERAL
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.filters import item_filters
from pgmemory.queries.filters.filters import Filters

Labels = tuple[str, ...]

COLUMNS = "m.thread_id, m.seq, m.payload::text, m.created_at, m.expires_at, m.metadata ->> 'created_at'"
_THIS = fragments.has_id("%(id)s")
_NEW_THREAD = "CASE WHEN %(space)s::text IS NULL THEN %(owner)s END, %(space)s"
_LOCK = f"""
INSERT INTO pgmemory.threads AS t (namespace, id, user_id, space_id)
VALUES (%(namespace)s, %(thread_id)s, {_NEW_THREAD})
ON CONFLICT (namespace, id) DO UPDATE SET updated_at = excluded.updated_at"""
# A reader does not wait for whoever is replacing the item. Version 0.2 indexed an item's words.
_REFRESH = f"""
UPDATE pgmemory.messages m SET expires_at = statement_timestamp() + make_interval(secs => %(ttl)s), lexemes = ''
WHERE {fragments.IN_THREAD} AND m.seq = ANY(ARRAY(
    SELECT m.seq FROM pgmemory.messages m WHERE {fragments.AT_SEQS} AND {{}} FOR NO KEY UPDATE SKIP LOCKED))"""
# An item with more vectors than this is written in several statements.
_FEW_VECTORS = 32


@lru_cache(maxsize=64)
def _put(vector: VectorNames, vectors: int, replaceable: str) -> str:
    """One round trip. If another writer stored the key while this one waited for the thread, it is a Conflict."""
    embedded = ", ".join(
        f"(%(dimensions{n})s::int, {n}, %(embedding{n})b::{vector.type}, %(signature{n})b::varbit)"
        for n in range(vectors)
    )
    embedding = f""", embedding AS (
    INSERT INTO pgmemory.embeddings (namespace, thread_id, seq, model, dimensions, chunk, embedding, signature)
    SELECT %(namespace)s, %(thread_id)s, seq, %(model)s, embedded.* FROM message, (VALUES {embedded}) AS embedded)"""
    return f"""
WITH thread AS (
    INSERT INTO pgmemory.threads AS t (namespace, id, user_id, space_id, last_seq)
    SELECT %(namespace)s, %(thread_id)s, {_NEW_THREAD}, 1 FROM (SELECT {WRITE_SETTINGS}) settings
    ON CONFLICT (namespace, id) DO UPDATE SET last_seq = t.last_seq + 1, updated_at = excluded.updated_at
    RETURNING last_seq
), old AS (
    DELETE FROM pgmemory.messages m WHERE {_THIS} AND {replaceable} AND EXISTS (SELECT FROM thread)
    RETURNING m.metadata, m.expires_at, m.user_id
), message AS (
    INSERT INTO pgmemory.messages (
        namespace, thread_id, seq, id, role, content, user_id, space_id, payload, metadata, created_at, expires_at,
        language)
    SELECT %(namespace)s, %(thread_id)s, last_seq, %(id)s, 'item', %(content)s,
           coalesce(%(owner)s, %(labelled)s, (SELECT user_id FROM old WHERE user_id = ANY(%(labels)s::text[]))),
           %(space)s, %(payload)s::json,
           coalesce((SELECT metadata FROM old m WHERE {fragments.live()}), jsonb_build_object('created_at', now)), now,
           now + make_interval(secs => %(ttl)s), {fragments.LANGUAGE}
    FROM thread, LATERAL (SELECT clock_timestamp() AS now, last_seq AS after OFFSET 0) clock
    RETURNING seq
){embedding if vectors else ""}
SELECT seq FROM message"""


@dataclass(frozen=True)
class ItemRow:
    """What a put stores."""

    content: str
    payload: str
    ttl: float | None
    vectors: list[Floats] | None  # of each of its texts; None where there is no model


class ItemQueries:
    """The items of the scope's owner. Those of the operator and of visitors are the general ones."""

    def __init__(self, scope: Scope, run_user: str | None = None) -> None:
        """An item that is put with `run_user` for a label of its path is that user's to erase, and is read as ever."""
        self._scope, self._run_user = scope, run_user
        owner = scope.owner if scope.owner.restricted else GENERAL
        name = owner.space_id or owner.user_id
        digest = hashlib.sha256(name.encode()).hexdigest()[:32] if name else ""
        self._root = f"{fragments.ITEMS_PREFIX}{'space-' if owner.space_id else ''}{digest}."
        # The root says whose they are. Only a general item's user can be another: see `run_user`.
        reached = "%(owner)s::text IS NULL" if owner.is_general else owner.rows("m")
        self._own = f"{fragments.live()} AND {reached}"
        self._replaceable = f"{reached} AND ({owner.wrote('m.user_id')} OR NOT {fragments.live()})"

    def write(self, changes: Mapping[tuple[Labels, str], ItemRow | None]) -> None:
        """By path and key. None deletes the item."""
        scope = self._scope
        statements = [self._statement(path, key, row) for (path, key), row in changes.items()]
        if not statements:
            return

        def work(session: Session) -> None:
            for thread_id in sorted({self._thread(path) for (path, _), row in changes.items() if row}):
                session.change(_LOCK, scope.params | {"thread_id": thread_id})
            for path, key in changes if scope.owner.is_member else ():
                others = f"SELECT FROM pgmemory.messages m WHERE {_THIS} AND NOT ({self._replaceable})"
                if session.read(others, self._params(path, key)):
                    raise scope.owner.not_the_author(f"item {key!r:.80}")
            for statement, params, further in statements:
                for (seq,) in session.write(statement, params):
                    vectors = [
                        (scope.namespace, params["thread_id"], seq, params["model"], *row) for row in further
                    ]
                    insert_rows(session, "pgmemory.embeddings", EMBEDDING, vectors)

        statement, params, further = statements[0]
        with scope.writing(params["thread_id"]):
            if len(statements) == 1 and not (further or scope.pool.sharded or scope.owner.is_member):
                try:
                    scope.db.write(statement, params)
                    return
                except Conflict as error:
                    if isinstance(error.__cause__, LockNotAvailable):
                        raise
            scope.db.transaction(work, idempotent=True)

    def get(self, path: Labels, key: str) -> list[Row]:
        statement = f"SELECT NULL, {COLUMNS} FROM pgmemory.messages m WHERE {_THIS} AND {self._own}"
        return self._scope.db.read(statement, self._params(path, key))

    def filters(self, prefix: Labels, wanted: Mapping[str, Any] | None) -> Filters:
        """The items under the prefix whose value passes the filter."""
        under, params = self._under(prefix, "m.thread_id")
        where = f"{under} AND {self._own}"
        if wanted:
            where += " AND " + item_filters.condition("(m.payload::jsonb -> 'value')", wanted, params)
        return Filters(where, params, frozenset({"thread_id"}))

    def newest(self, filters: Filters, *, but: Sequence[Row], limit: int, offset: int) -> list[Row]:
        statement = f"""
            SELECT NULL, {COLUMNS} FROM pgmemory.messages m WHERE {filters.where}
              AND (m.thread_id, m.seq) NOT IN (SELECT * FROM unnest(%(threads)b::text[], %(seqs)b::bigint[]))
            ORDER BY m.created_at DESC, m.seq DESC LIMIT %(limit)s::bigint OFFSET %(offset)s::bigint"""
        found = {"threads": [row[1] for row in but], "seqs": [row[2] for row in but]}
        return self._scope.db.read(statement, filters.params | found | {"limit": limit, "offset": offset})

    def paths(self, prefix: Labels) -> list[Labels]:
        under, params = self._under(prefix, "t.id")
        statement = f"""
            SELECT t.id FROM pgmemory.threads t WHERE t.namespace = %(namespace)s AND {under} AND EXISTS (
                SELECT FROM pgmemory.messages m
                WHERE m.namespace = t.namespace AND m.thread_id = t.id AND {self._own} OFFSET 0)"""
        return sorted(self._path(thread_id) for (thread_id,) in self._scope.db.read(statement, params))

    def read(self, found: list[Row], *, refresh: bool) -> list[Item]:
        """From rows of (distance, *COLUMNS). With `refresh`, each item's ttl begins anew."""
        expiring = defaultdict(list)
        for _, thread_id, seq, payload, _, expires_at, _ in found:
            if refresh and expires_at is not None:
                expiring[thread_id, json.loads(payload)["ttl"]].append(seq)
        for (thread_id, ttl), seqs in expiring.items():
            self._scope.unqueued.db.write(
                _REFRESH.format(self._own),
                self._scope.params | {"thread_id": thread_id, "seqs": seqs, "ttl": ttl},
            )
        return [
            Item(
                path=self._path(thread_id),
                key=(stored := json.loads(payload))["key"],
                value=stored["value"],
                created_at=datetime.fromisoformat(created_at).astimezone(UTC),
                updated_at=updated_at.astimezone(UTC),
                score=None if distance is None else 1 - distance,
            )
            for distance, thread_id, _, payload, updated_at, _, created_at in found
        ]

    def _statement(
        self, path: Labels, key: str, row: ItemRow | None
    ) -> tuple[str, dict[str, Any], list[Row]]:
        """With its parameters, and the vectors that it leaves out."""
        scope, params = self._scope, self._params(path, key)
        if row is None:
            return f"DELETE FROM pgmemory.messages m WHERE {_THIS} AND {self._replaceable}", params, []
        params |= {"content": row.content, "payload": row.payload, "ttl": row.ttl}
        params |= {"labels": list(path), "labelled": self._run_user if self._run_user in path else None}
        params["model"] = scope.encoder and scope.encoder.name
        usable = [each for each in row.vectors or () if len(each)]
        stacked = (
            None if row.vectors is None else np.vstack(usable) if usable else np.empty((0, 0), np.float32)
        )
        signed = rows.signed(list(rows.vector_values(stacked)))
        few, further = signed[:_FEW_VECTORS], signed[_FEW_VECTORS:]
        for dimensions, n, embedding, signature in few:
            params |= {f"dimensions{n}": dimensions, f"embedding{n}": embedding, f"signature{n}": signature}
        return _put(scope.db.vector, len(few), self._replaceable), params, further

    def _params(self, path: Labels, key: str) -> dict[str, Any]:
        is_usable = 0 < len(key.encode()) <= checks.MAX_ID_BYTES and not key.startswith("~")
        message_id = key if is_usable else f"~{hashlib.sha256(key.encode()).hexdigest()}"
        return self._scope.params | {"thread_id": self._thread(path), "id": message_id}

    def _thread(self, path: Labels) -> str:
        return self._root + "".join(f"{label}." for label in path)

    def _path(self, thread_id: str) -> Labels:
        return tuple(thread_id.removeprefix(self._root).split(".")[:-1])

    def _under(self, prefix: Labels, column: str) -> tuple[str, dict[str, Any]]:
        """A range of thread ids, which the primary key serves. "/" is the character after "."."""
        first = self._thread(prefix)
        params = self._scope.params | {"first": first, "beyond": f"{first[:-1]}/"}
        return f"{column} >= %(first)s AND {column} < %(beyond)s", params
