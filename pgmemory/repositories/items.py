"""Items: JSON values under a path and a key. As messages of hidden threads, they expire, export and erase."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

import numpy as np

from pgmemory.db.session import WRITE_SETTINGS, Row, Session, VectorNames
from pgmemory.embedders.vectors import Floats
from pgmemory.errors import Conflict, InvalidInput
from pgmemory.models import checks, json_values
from pgmemory.models.results import Item
from pgmemory.queries.base import fragments, rows
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.filters import item_filters
from pgmemory.queries.filters.filters import Filters
from pgmemory.repositories.mirror import Mirror, mirror
from pgmemory.search.vector import VectorSearch

Path = Sequence[str]

_PREFIX = f"{fragments.STORAGE_PREFIX}~items."
_COLUMNS = "m.thread_id, m.seq, m.payload::text, m.created_at, m.expires_at"
_OWN = f"{fragments.live()} AND m.user_id IS NOT DISTINCT FROM %(owner)s"
_THIS = f"{fragments.has_id('%(id)s')} AND m.user_id IS NOT DISTINCT FROM %(owner)s"
_LOCK = """
INSERT INTO pgmemory.threads AS t (namespace, id, user_id) VALUES (%(namespace)s, %(thread_id)s, %(owner)s)
ON CONFLICT (namespace, id) DO UPDATE SET updated_at = excluded.updated_at"""
_REFRESH = """
UPDATE pgmemory.messages m SET expires_at = statement_timestamp() + make_interval(secs => %(ttl)s)
WHERE m.namespace = %(namespace)s AND m.thread_id = %(thread_id)s AND m.seq = ANY(%(seqs)b::bigint[])
  AND m.user_id IS NOT DISTINCT FROM %(owner)s AND m.expires_at > statement_timestamp()"""


@lru_cache(maxsize=64)
def _put(vector: VectorNames, vectors: int) -> str:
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
    INSERT INTO pgmemory.threads AS t (namespace, id, user_id, last_seq)
    SELECT %(namespace)s, %(thread_id)s, %(owner)s, 1 FROM (SELECT {WRITE_SETTINGS}) settings
    ON CONFLICT (namespace, id) DO UPDATE SET last_seq = t.last_seq + 1, updated_at = excluded.updated_at
    RETURNING last_seq
), old AS (
    DELETE FROM pgmemory.messages m WHERE {_THIS} AND EXISTS (SELECT FROM thread)
    RETURNING m.metadata, m.expires_at
), message AS (
    INSERT INTO pgmemory.messages (
        namespace, thread_id, seq, id, role, content, user_id, payload, metadata, created_at, expires_at, language)
    SELECT %(namespace)s, %(thread_id)s, last_seq, %(id)s, 'item', %(content)s, %(owner)s, %(payload)s::json,
           coalesce((SELECT metadata FROM old m WHERE {fragments.live()}), jsonb_build_object('created_at', now)), now,
           now + make_interval(secs => %(ttl)s), {fragments.LANGUAGE}
    FROM thread, LATERAL (SELECT clock_timestamp() AS now, last_seq AS after OFFSET 0) clock
    RETURNING seq
){embedding if vectors else ""}
SELECT seq FROM message"""


@dataclass(frozen=True)
class Change:
    """The arguments of `put`. A `value` of None deletes the item."""

    path: Path
    key: str
    value: Mapping[str, Any] | None
    texts: Sequence[str] | None = None
    ttl: float | timedelta | None = None


class Items:
    """`store.items`: a key-value store with search. Each user has their own, and so has the store with no user."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        user = scope.owner.user_id
        self._root = f"{_PREFIX}{hashlib.sha256(user.encode()).hexdigest()[:32] if user else ''}."

    def put(
        self,
        path: Path,
        key: str,
        value: Mapping[str, Any],
        *,
        texts: Sequence[str] | None = None,
        ttl: float | timedelta | None = None,
    ) -> None:
        """Store an item, in place of any with that path and key.

        Args:
            path: Labels, such as ("notes", "travel"). None is empty or has a dot.
            texts: What `search` compares with a query. By default, the value as JSON.
            ttl: In seconds. Each read begins it anew.

        Raises:
            EmbeddingError: The model failed, and nothing was stored.

        Examples:
            >>> store.items.put(("notes",), "food", {"text": "Loves pizza"})
            >>> store.items.get(("notes",), "food").value
            {'text': 'Loves pizza'}
        """
        self.apply([Change(path, key, value, texts, ttl)])

    def delete(self, path: Path, key: str) -> None:
        """Delete the item, if there is one."""
        self.apply([Change(path, key, None)])

    def apply(self, changes: Iterable[Change]) -> None:
        """All of them or none. Of two changes to one item, the later counts."""
        scope = self._scope.with_model()
        latest = {(self._thread(each.path), _id(each.key)): each for each in changes}
        texts = {key: _texts(each) for key, each in latest.items() if each.value is not None}
        # Unlike a message, an item is not stored while the model is down: nothing would show that a search misses it.
        flat = [text for each in texts.values() for text in each]
        encoded = iter(scope.encoder.encode(flat) if scope.encoder else ())
        statements = []
        for (thread_id, item_id), change in latest.items():
            params = scope.params | {"thread_id": thread_id, "id": item_id}
            if change.value is None:
                statements.append((f"DELETE FROM pgmemory.messages m WHERE {_THIS}", params))
            else:
                own = texts[thread_id, item_id]
                vectors = [next(encoded) for _ in own] if scope.encoder else None
                statements.append(_writing(scope, change, own, vectors, params))

        def work(session: Session) -> None:
            for thread_id in sorted({thread_id for thread_id, _ in texts}):
                session.change(_LOCK, scope.params | {"thread_id": thread_id})
            for statement in statements:
                session.change(*statement)

        if len(statements) == 1 and not scope.pool.sharded:
            with suppress(Conflict):
                scope.db.write(*statements[0])
                return
        if statements:
            scope.db.transaction(work, idempotent=True)

    def get(self, path: Path, key: str, *, refresh: bool = True) -> Item | None:
        """The item, or None. With `refresh=False`, reading it leaves its expiry as it is."""
        statement = f"""
            SELECT NULL, {_COLUMNS}, m.metadata ->> 'created_at' FROM pgmemory.messages m WHERE {_THIS} AND {_OWN}"""
        found = self._scope.db.read(
            statement, self._scope.params | {"thread_id": self._thread(path), "id": _id(key)}
        )
        return next(iter(self._read(found, refresh)), None)

    def search(
        self,
        prefix: Path = (),
        *,
        query: str | None = None,
        filter: Mapping[str, Any] | None = None,
        limit: int = 10,
        offset: int = 0,
        refresh: bool = True,
    ) -> list[Item]:
        """The items whose path begins with `prefix`: by their nearest text if there is a query, and then the newest.

        `filter` tests the value's keys by equality, nested dicts, and `$eq $ne $gt $gte $lt $lte`.
        """
        limit, offset = checks.whole_number(limit, "limit"), checks.whole_number(offset, "offset")
        under, params = self._under(prefix, "m.thread_id")
        where = f"{under} AND {_OWN}"
        if filter:
            where += " AND " + item_filters.condition("(m.payload::jsonb -> 'value')", filter, params)
        columns, found = f"{_COLUMNS}, m.metadata ->> 'created_at'", list[Row]()
        scope = self._scope.with_model() if query else self._scope
        if (
            query
            and scope.encoder
            and (vector := scope.encoder.encode_query(checks.text(query, "query"))) is not None
        ):
            filters = Filters(where, params, frozenset({"thread_id"}))
            found = VectorSearch(scope).nearest(
                vector, filters, limit=offset + limit, columns=columns
            )
        if len(found) < offset + limit:
            statement = f"""
                SELECT NULL, {columns} FROM pgmemory.messages m WHERE m.namespace = %(namespace)s AND {where}
                  AND (m.thread_id, m.seq) NOT IN (SELECT * FROM unnest(%(threads)b::text[], %(seqs)b::bigint[]))
                ORDER BY m.created_at DESC, m.seq DESC LIMIT %(limit)s::bigint OFFSET %(offset)s::bigint"""
            params |= {"threads": [row[1] for row in found], "seqs": [row[2] for row in found]}
            page = {"offset": max(offset - len(found), 0), "limit": limit - len(found[offset:])}
            return self._read(found[offset:] + scope.db.read(statement, params | page), refresh)
        return self._read(found[offset:], refresh)

    def paths(self, prefix: Path = ()) -> list[tuple[str, ...]]:
        """The paths that begin with `prefix` and hold an item, in order."""
        under, params = self._under(prefix, "t.id")
        statement = f"""
            SELECT t.id FROM pgmemory.threads t WHERE t.namespace = %(namespace)s AND {under} AND EXISTS (
                SELECT FROM pgmemory.messages m
                WHERE m.namespace = t.namespace AND m.thread_id = t.id AND {_OWN} OFFSET 0)"""
        return sorted(self._path(thread_id) for (thread_id,) in self._scope.db.read(statement, params))

    def _thread(self, path: Path) -> str:
        if isinstance(path, str) or not isinstance(path, Sequence):
            raise InvalidInput(f'a path is a tuple of labels, such as ("notes", "travel"), not {path!r:.80}')
        labels = [checks.identifier(label, "a label of the path") for label in path]
        if any("." in label for label in labels):
            raise InvalidInput(f"a label of the path cannot hold a dot: {path!r:.80}")
        return self._root + checks.within("".join(f"{label}." for label in labels), "the path", 450)

    def _path(self, thread_id: str) -> tuple[str, ...]:
        return tuple(thread_id.removeprefix(self._root).split(".")[:-1])

    def _under(self, prefix: Path, column: str) -> tuple[str, dict[str, Any]]:
        """A range, which the primary key serves. "/" is the character after "."."""
        first = self._thread(prefix)
        params = self._scope.params | {"first": first, "beyond": f"{first[:-1]}/"}
        return f"{column} >= %(first)s AND {column} < %(beyond)s", params

    def _read(self, found: list[Row], refresh: bool) -> list[Item]:
        expiring = defaultdict(list)
        for _, thread_id, seq, payload, _, expires_at, _ in found:
            if refresh and expires_at is not None:
                expiring[thread_id, json.loads(payload)["ttl"]].append(seq)
        for (thread_id, ttl), seqs in expiring.items():
            self._scope.db.write(
                _REFRESH, self._scope.params | {"thread_id": thread_id, "seqs": seqs, "ttl": ttl}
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


def _id(key: object) -> str:
    text = checks.label(key, "the key", checks.MIB)
    is_usable = 0 < len(text.encode()) <= checks.MAX_ID_BYTES and not text.startswith("~")
    return text if is_usable else f"~{hashlib.sha256(text.encode()).hexdigest()}"


def _texts(change: Change) -> list[str]:
    if not isinstance(change.value, Mapping):
        raise InvalidInput(f"an item's value must be a dict, not {type(change.value).__name__}")
    if change.texts is None:
        return [json.dumps(json_values.clean(change.value, "the value"), sort_keys=True, ensure_ascii=False)]
    return [
        checks.text(text, "a text")
        for text in ([change.texts] if isinstance(change.texts, str) else change.texts)
    ]


def _writing(
    scope: Scope, change: Change, texts: list[str], vectors: list[Floats] | None, params: dict[str, Any]
) -> tuple[str, dict[str, Any]]:
    ttl = None if change.ttl is None else checks.seconds(change.ttl, "ttl")
    params |= {
        "content": checks.text("\n".join(texts), "the texts"),
        "payload": json_values.dump({"key": change.key, "value": change.value, "ttl": ttl}, "the value"),
        "ttl": ttl,
        "model": scope.encoder and scope.encoder.name,
    }
    usable = [each for each in vectors or () if len(each)]
    stacked = None if vectors is None else np.vstack(usable) if usable else np.empty((0, 0), np.float32)
    signed = rows.signed(list(rows.vector_values(stacked)))
    for dimensions, n, embedding, signature in signed:
        params |= {f"dimensions{n}": dimensions, f"embedding{n}": embedding, f"signature{n}": signature}
    return _put(scope.db.vector, len(signed)), params


class AsyncItems(Mirror[Items]):
    """`store.aio.items`."""

    put = mirror(Items.put)
    delete = mirror(Items.delete)
    apply = mirror(Items.apply)
    get = mirror(Items.get)
    search = mirror(Items.search)
    paths = mirror(Items.paths)
