"""Vector search: choosing the cheapest statement for a scope, and going on to the next if it gives up.

The choice rests on counts that may be a minute old. A wrong one costs time, and never changes the answer.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from pgmemory.db.session import Bits, HalfVec, Row
from pgmemory.embedders.encoder import unit_vector
from pgmemory.embedders.vectors import Floats
from pgmemory.errors import InvalidInput, Unavailable
from pgmemory.models import checks
from pgmemory.models.results import Hit
from pgmemory.queries.base import rows, signatures
from pgmemory.queries.base.fragments import MESSAGE_COLUMNS, conversation
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.filters.filters import Filters
from pgmemory.queries.indexing.backlog import Backlog
from pgmemory.queries.indexing.embeddings import MESSAGES, EmbeddingWriter
from pgmemory.queries.messages.messages import MessageQueries
from pgmemory.search import nearest
from pgmemory.search.nearest import VectorQuery
from pgmemory.search.passages import EncodedQuery, with_passages

# Reading a signature costs a quarter of measuring a vector, so signatures pay from this many vectors for each hit
# and for 20 more. Looking a vector up by its key costs eight times as much as measuring it in a scan.
VECTORS_PER_HIT = 200
LOOKUP_COST = 8
# From this many, parallel workers save more than they take to start.
IN_PARALLEL = 100_000
# So much is embedded within a search: a few seconds of the default model.
SMALL_BACKLOG, SMALL_BACKLOG_CHARACTERS = 256, 200_000
_MARKED_AT_ONCE = 2000
# Nearer than this is rounding.
SAME_VECTOR = 1e-6

# The collation chooses the index of signatures, or the primary key.
_COUNT = """
SELECT count(*) FROM pgmemory.embeddings WHERE namespace = %(namespace)s COLLATE "{collation}" AND dimensions > 0"""
# A vector that an older version wrote, and upkeep has not reached. A trigger fills in all others.
_UNHASHED = f"""
SELECT FROM pgmemory.embeddings e WHERE namespace = %(namespace)s COLLATE ucs_basic AND dimensions > 0
  AND {conversation("e")} AND user_hash IS NULL LIMIT 1"""
_OF_HASHES = {"embeddings_by_filter", "embeddings_by_space", "embeddings_by_metadata"}
# Under row security, no condition can use a GIN index.
_INDEXES = """
SELECT relname::text FROM pg_index JOIN pg_class ON oid = indexrelid
WHERE indrelid = 'pgmemory.embeddings'::regclass AND indisvalid
  AND NOT (relname = 'embeddings_by_metadata' AND row_security_active(indrelid))"""


class _Behind(Exception):
    """A thread may have messages that lack a vector."""


class VectorSearch:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope.with_model()

    def similar(
        self,
        query: str | Sequence[float] | Floats,
        filters: Filters,
        *,
        limit: int,
        max_distance: float | None,
        exact: bool,
    ) -> list[Hit]:
        limit = checks.whole_number(limit, "limit", checks.MAX_HITS)
        max_distance = checks.optional_distance(max_distance, "max_distance")
        vector = self._query_vector(query)
        hits = []
        if vector is not None:
            search = partial(
                self.nearest, vector, filters, limit=limit, max_distance=max_distance, exact=exact
            )
            try:
                hits = _hits(search(unless_behind=not self._scope.defer_embedding))
            except _Behind:
                waiting = self._measure_backlog(vector, filters, max_distance)
                both = {(hit.message.thread_id, hit.message.seq): hit for hit in waiting + _hits(search())}
                hits = [both[key] for key in sorted(both, key=lambda key: (both[key].distance, key))][:limit]
        # Vectors cannot find a text that the model cannot read, nor tell it from others that it reads alike.
        crowded = hits and len(hits) == limit and hits[-1].score > 1 - SAME_VECTOR
        lacking = isinstance(query, str) and query.strip() and all(h.message.content != query for h in hits)
        if lacking and (vector is None or crowded):
            same = MessageQueries(self._scope).read(filters.with_content(str(query)), limit=limit)
            hits = [Hit(message, 1.0, 0.0) for message in same] + hits
            if not hits and limit:
                raise InvalidInput(
                    f"{self._scope.require_encoder().name} cannot read this query, so it cannot compare its meaning; "
                    "use search(), which also goes by words, or for other languages embedder='multilingual'"
                )
        return with_passages(self._scope, hits[:limit], EncodedQuery({}, vector))

    def _measure_backlog(self, vector: Floats, filters: Filters, max_distance: float | None) -> list[Hit]:
        """Embed the few messages in scope that lack a vector, and store the vectors where that is allowed."""
        scope, backlog = self._scope, Backlog(self._scope)
        missing = backlog.missing(filters, SMALL_BACKLOG + 1)
        if len(missing) > SMALL_BACKLOG or sum(len(text) for *_, text in missing) > SMALL_BACKLOG_CHARACTERS:
            raise Unavailable(
                f"many messages in namespace {scope.namespace!r} have no vector from {scope.require_encoder().name} "
                "yet, and a search by meaning would pass over them; run store.maintain() or `pgmemory maintain`"
            )
        embeddings = EmbeddingWriter(scope.unrestricted.unqueued, MESSAGES)
        parts = list(embeddings.encode(missing))
        # A search holds no locks in a caller's transaction. A standby or a read-only role refuses the write.
        if scope.database is scope.pool:
            with suppress(Unavailable):
                for part in parts:
                    embeddings.store(*part)
                if missing or not filters.indexed or filters.thread_id:
                    backlog.mark(thread_id=filters.thread_id, at_most=_MARKED_AT_ONCE)
        distances = {
            (thread_id, seq): max(1 - float(np.einsum("cd,d->c", found, vector).max()), 0.0)
            for part in parts
            for (thread_id, seq, _), found in zip(*part, strict=True)
            if len(found)
        }
        near = {
            key: value for key, value in distances.items() if max_distance is None or value <= max_distance
        }
        return [
            Hit(message, 1 - near[key], near[key])
            for message in (MessageQueries(scope).at(filters, list(near)) if near else [])
            for key in [(message.thread_id, message.seq)]
        ]

    def nearest(
        self,
        vector: Floats,
        filters: Filters,
        *,
        limit: int,
        max_distance: float | None = None,
        exact: bool = False,
        whole: bool = False,
        unless_behind: bool = False,
        columns: str = MESSAGE_COLUMNS,
        inside: Callable[[str], str] = str,
        extra: dict[str, Any] | None = None,
    ) -> list[Row]:
        """(distance, *columns of `m`) for the nearest messages, nearest first, and never short.

        With `whole`, a long message is compared as a whole rather than by its nearest chunk.
        `inside` builds a larger statement around this one, whose rows are given instead. `extra` are its parameters.
        """
        if limit == 0:
            return []
        scope, model = self._scope, self._scope.require_encoder().name
        size, indexes = self._vectors()
        hashed = filters.hashed if {"embeddings_by_filter", "embeddings_by_space"} <= indexes else ()
        query = VectorQuery(
            vector=scope.db.vector,
            dimensions=len(vector),
            where=filters.where,
            guard=filters.guard,
            one_thread=filters.thread_id is not None,
            hashed=hashed,
            limit=limit,
            columns=columns,
            whole=whole,
            sharded=scope.pool.sharded,
            unless_behind=unless_behind,
        )
        params = (
            filters.params
            | (extra or {})
            | {
                "vector": HalfVec.of(vector),
                "model": model,
                "mark": scope.require_encoder().identity,
                "max_distance": 2.0 if max_distance is None else max_distance,
            }
        )
        narrowed = bool(filters.given) and not filters.only_thread
        if is_selective := narrowed and not (hashed and filters.is_hashed):
            few = 256 + size // LOOKUP_COST
            statement = (
                nearest.metadata_first(query, filters.by_metadata, few)
                if filters.by_metadata and "embeddings_by_metadata" in indexes
                else nearest.filter_first(query, filters.lookup, few)
            )
            if (found := self._unless_broad(statement, filters, params, inside)) is not None:
                return found

        # Behind a filter, most of the nearest may fail it.
        lookups = (limit + 10) * (30 if is_selective or filters.has_more else 3)
        if "embeddings_by_signature" in indexes and not exact and size > _signatures_pay_from(limit):
            params["signature"] = Bits.of(signatures.of(vector[None])[0])
            scan = self._signature_scan(query, lookups, size)
        else:
            scan = nearest.exact_scan(query, lookups)
        if (found := self._answer(inside(scan), params)) is None:
            found = self._answer(inside(nearest.filter_first(query, filters.lookup, None)), params)
        assert found is not None  # with no bound, it never gives up
        return found

    def _signature_scan(self, query: VectorQuery, lookups: int, size: int) -> str:
        if query.hashed or query.one_thread:
            # A filter's vectors lie apart in the table, and cost twice as much to measure.
            scanned, named = _signatures_pay_from(query.limit) // 2, None
        else:
            scanned, named = size, self._scope.namespace if size >= IN_PARALLEL else None
        return nearest.signature_scan(query, lookups, scanned, size // LOOKUP_COST, named)

    def _query_vector(self, query: str | Sequence[float] | Floats) -> Floats | None:
        encoder = self._scope.require_encoder()
        if isinstance(query, str):
            return encoder.encode_query(checks.text(query, "query"))
        vector = unit_vector(query)
        if vector is not None and len(vector) != encoder.dimensions():
            raise InvalidInput(
                f"the query vector has {len(vector)} dimensions, but {encoder.name} makes "
                f"{encoder.dimensions()}; pass one from that model, or text"
            )
        return vector

    def _unless_broad(
        self, statement: str, filters: Filters, params: dict[str, Any], inside: Callable[[str], str]
    ) -> list[Row] | None:
        """The answer from measuring every message that passes the filters, unless a scan would be cheaper."""
        broad, key = self._scope.estimates.broad_filters, hash((statement, repr(filters.params)))
        if broad.get(key):
            return None
        if (found := self._answer(inside(statement), params)) is None:
            broad.put(key, True)
        return found

    def _answer(self, statement: str, params: dict[str, Any]) -> list[Row] | None:
        """The statement's rows, or None if it gave up."""
        found = self._scope.db.read(statement, params)
        if found[0][0] is None:
            raise _Behind
        return [row[1:] for row in found if row[1] is not None] if found[0][0] else None

    def _vectors(self) -> tuple[int, set[str]]:
        """About how many the namespace has, and which indexes can find them all, as upkeep sees to."""
        scope = self._scope.unrestricted
        if known := scope.estimates.vectors.get(scope.namespace):
            return known
        indexes = {name for (name,) in scope.db.read(_INDEXES, {})}
        if "embeddings_by_filter" not in indexes or scope.db.read(_UNHASHED, scope.params):
            indexes -= _OF_HASHES
        collation = "POSIX" if "embeddings_by_signature" in indexes else "C"
        [(size,)] = scope.db.read(_COUNT.format(collation=collation), scope.params)
        # Three bits of it, so that few statements are prepared as a namespace grows.
        dropped = max(size.bit_length() - 3, 0)
        return scope.estimates.vectors.put(scope.namespace, (size >> dropped << dropped, indexes))


def _signatures_pay_from(limit: int) -> int:
    return VECTORS_PER_HIT * (limit + 20)


def _hits(found: list[Row]) -> list[Hit]:
    return [Hit(rows.read_message(row[1:]), 1 - row[0], row[0]) for row in found]
