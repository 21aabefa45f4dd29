"""Vector search: choosing the way that is fast for this scope, and falling back until the answer is sure."""

import math
import time
from collections.abc import Iterator, Sequence
from typing import Any

from pgmemory.db.session import HalfVec, Row
from pgmemory.embedders.encoder import unit_vector
from pgmemory.embedders.vectors import Floats
from pgmemory.errors import InvalidInput
from pgmemory.models import checks
from pgmemory.models.results import Hit
from pgmemory.repositories import rows
from pgmemory.repositories.embeddings import MESSAGES, EmbeddingRepository
from pgmemory.repositories.scope import Scope, logger
from pgmemory.search import fragments, nearest
from pgmemory.search.filters import Filters
from pgmemory.search.fragments import MESSAGE_COLUMNS
from pgmemory.search.nearest import Question, VectorSpace

# From this many vectors, maintain() gives a namespace an index.
INDEX_THRESHOLD = 4000
# Up to this many, reading every message's filter columns costs less than a long walk of the index.
MIDDLING = 100_000
EF_SEARCH = 100
# A larger graph needs a surer search for the same recall.
ROWS_PER_EF = 400
# A query far from everything finds no slope in the graph to follow, so it is answered by a scan.
FAR_DISTANCE = 0.6
# How long an index is believed to exist, or not to. A wrong belief costs only time.
INDEX_NOTE_SECONDS = 5
# Likewise, how long a filter is believed to pass too many messages to measure them all.
BROAD_NOTE_SECONDS = 60
MAX_NOTES = 10_000

_INDEX_ROWS = """
SELECT c.reltuples FROM pg_class c JOIN pg_index i ON i.indexrelid = c.oid
WHERE c.relname = %(name)s AND c.relnamespace = 'pgmemory'::regnamespace AND i.indisvalid"""
_COUNTED_ROWS = (
    "SELECT coalesce(max(message_count), 0) FROM pgmemory.namespaces WHERE namespace = %(namespace)s"
)


class SimilarityRepository:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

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
        if vector is None:
            return []
        found = self.nearest(vector, filters, limit=limit, max_distance=max_distance, exact=exact)
        return [Hit(rows.read_message(row[1:]), 1 - row[0], row[0]) for row in found]

    def nearest(
        self,
        vector: Floats,
        filters: Filters,
        *,
        limit: int,
        max_distance: float | None = None,
        exact: bool = False,
        whole: bool = False,
        columns: str = MESSAGE_COLUMNS,
        widen: bool = True,
    ) -> list[Row]:
        """(distance, *columns of `m`) for the nearest messages, nearest first, and never short.

        With `whole`, a long message is compared as a whole rather than by its nearest chunk. Without
        `widen`, a query that is far from everything in scope is not repeated as an exact scan.
        """
        if limit == 0:
            return []
        scope = self._scope
        space = VectorSpace(scope.namespace, scope.require_encoder().name, len(vector))
        if not whole:  # MemoryStorage, which may have a model of its own, embeds what it lacks
            self._warn_of_missing_vectors(space)
        question = Question(
            scope.db.vector, space.dimensions, filters.where, limit, columns, whole, self._scope.is_sharded()
        )
        max_distance = 2.0 if max_distance is None else max_distance
        params = filters.params | {
            "vector": HalfVec.of(vector),
            "model": space.model,
            "max_distance": max_distance,
        }
        indexed = 0 if exact else self._indexed_rows(space)
        found = self._in_small_scope(question, space, filters, indexed, params)
        if found is not None:
            return _answer(found)
        for statement, surer in _plan(question, space, filters, indexed, widen):
            found = scope.db.read(statement, params) or [(False, None)]
            if widen and surer and found[0][0] and _far(found, max_distance):
                found = scope.db.read(surer, params)
            if found[0][0]:
                return _answer(found)
        raise AssertionError("the last statement of a plan is always complete")

    def forget_indexes(self) -> None:
        for key in [key for key in list(self._scope.notes) if isinstance(key, VectorSpace)]:
            self._scope.notes.pop(key, None)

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

    def _in_small_scope(
        self, question: Question, space: VectorSpace, filters: Filters, indexed: int, params: dict[str, Any]
    ) -> list[Row] | None:
        """The answer from measuring every message that passes the filters, unless those are many."""
        use_index = _usable(indexed, question)
        worth_reading = use_index and bool(filters.given) and indexed <= MIDDLING
        if not (worth_reading or (filters.indexed and (use_index or not filters.only_thread))):
            return None
        where = filters.lookup
        if use_index and filters.hints:
            where = fragments.with_namespace_shown(where, space.namespace)
        statement = nearest.scoped(question, where, _small(indexed, question), _in_runs(filters))
        broad = hash((statement, repr(filters.params))) if use_index else None
        if broad and self._noted(broad):
            return None
        found = self._scope.db.read(statement, params)
        if found[0][0]:
            return found
        if broad:
            self._note(broad, True, BROAD_NOTE_SECONDS)
        return None

    def _indexed_rows(self, space: VectorSpace) -> int:
        """About how many vectors the space's index holds; 0 if it has none."""
        if (count := self._noted(space)) is None:
            found = self._scope.db.read(_INDEX_ROWS, {"name": space.index_name})
            if found and self._scope.is_sharded():  # the coordinator's own copy of the index is empty
                found = self._scope.db.read(_COUNTED_ROWS, {"namespace": space.namespace})
            count = max(int(found[0][0]), INDEX_THRESHOLD) if found else 0
            self._note(space, count, INDEX_NOTE_SECONDS)
        return int(count)

    def _noted(self, key: object) -> Any:
        value, until = self._scope.notes.get(key, (None, 0.0))
        return value if time.monotonic() < until else None

    def _note(self, key: object, value: object, seconds: float) -> None:
        notes = self._scope.notes
        if len(notes) > MAX_NOTES:
            notes.clear()
        notes[key] = value, time.monotonic() + seconds

    def _warn_of_missing_vectors(self, space: VectorSpace) -> None:
        """Once for each namespace. After a change of model, search would otherwise just find nothing."""
        key = ("vectors checked", space)
        if key in self._scope.notes:
            return
        self._scope.notes[key] = True
        embeddings = EmbeddingRepository(self._scope, MESSAGES)
        if embeddings.count_missing(ends_only=True):
            logger.warning(
                "%d message(s) in namespace %r have no vector from %s yet, and cannot be found by meaning "
                "until maintain() or `pgmemory maintain` has run.",
                embeddings.count_missing(),
                space.namespace,
                space.model,
            )


def _usable(indexed: int, question: Question) -> bool:
    return indexed > 20 * question.limit


def _small(indexed: int, question: Question) -> int:
    """A scope of n among N costs about n lookups if it is measured whole, and limit * N / n through the index."""
    return 256 * math.ceil(math.sqrt(indexed * question.limit) / 128) if _usable(indexed, question) else 256


def _in_runs(filters: Filters) -> bool:
    """Whether the filters tend to pass much of a thread, or none of it."""
    given = filters.given - {"role"}
    return bool(given) and given <= {"user_id", "agent_id", "thread_id", "since", "until"}


def _plan(
    question: Question, space: VectorSpace, filters: Filters, indexed: int, widen: bool
) -> Iterator[tuple[str, str | None]]:
    """Statements to try in turn until one is complete, each with an exact one if it is approximate."""
    limit = question.limit
    spare = 30 if filters.given and not filters.only_thread else 3
    scan = nearest.scanned(question, filters.thread_id is not None, limit + 10, (limit + 10) * spare)
    if _usable(indexed, question):
        # More than asked for: the index gives them only roughly in order, more so when it has to go on.
        wanted = 3 * limit + 10 if filters.given else limit + 10
        budget = 4 * wanted
        if filters.given:
            budget = max(budget, 256 * (2 * wanted * indexed // _small(indexed, question) // 256))
        ef_search = min(max(EF_SEARCH, wanted, 50 * (indexed // ROWS_PER_EF // 50)), 1000)
        if not filters.given:
            yield nearest.indexed_unfiltered(question, space, wanted, ef_search), scan
        yield nearest.indexed(question, space, wanted, budget, ef_search, widen and bool(filters.given)), scan
    else:
        yield scan, None
    yield nearest.scoped(question, filters.lookup, None, _in_runs(filters)), None


def _answer(found: list[Row]) -> list[Row]:
    """A complete statement's rows, less the verdict and the row that stands for none."""
    return [row[1:] for row in found if row[1] is not None]


def _far(found: list[Row], max_distance: float) -> bool:
    best = found[0][1]
    return max_distance > FAR_DISTANCE and (best is None or best > FAR_DISTANCE)
