"""Vector search: choosing the way that is fast for this scope, and falling back until the answer is sure."""

import math
import time
from collections.abc import Iterator, Sequence

from pgmemory.db.session import HalfVec, Row
from pgmemory.embedders.encoder import unit_vector
from pgmemory.embedders.vectors import Floats
from pgmemory.errors import InvalidInput
from pgmemory.models import checks
from pgmemory.models.results import Hit
from pgmemory.repositories import rows
from pgmemory.repositories.embeddings import MESSAGES, EmbeddingRepository
from pgmemory.repositories.scope import Scope, logger
from pgmemory.search import nearest
from pgmemory.search.filters import Filters
from pgmemory.search.fragments import MESSAGE_COLUMNS
from pgmemory.search.nearest import Question, VectorSpace

# From this many vectors, maintain() gives a namespace an index.
INDEX_THRESHOLD = 4000
# Up to this many, reading every message's filter columns costs less than a long walk of the index.
MIDDLING = 20_000
EF_SEARCH = 100
# A larger graph needs a surer search for the same recall.
ROWS_PER_EF = 400
# A query far from everything finds no slope in the graph to follow, so it is answered by a scan.
FAR_DISTANCE = 0.6
# How long an index is believed to exist, or not to. A wrong belief costs only time.
INDEX_NOTE_SECONDS = 5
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
        `widen`, a query that is far from everything is not repeated as an exact scan.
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
        indexed_rows = 0 if exact else self._indexed_rows(space)
        for statement, surer in _plan(question, space, filters, indexed_rows):
            found = scope.db.read(statement, params) or [(False, None)]
            if widen and surer and found[0][0] and _far(found, max_distance):
                found = scope.db.read(surer, params)
            if found[0][0]:
                break
        return [row[1:] for row in found if row[1] is not None]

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

    def _indexed_rows(self, space: VectorSpace) -> int:
        """About how many vectors the space's index holds; 0 if it has none."""
        notes = self._scope.notes
        count, until = notes.get(space, (0, 0.0))
        if time.monotonic() > until:
            found = self._scope.db.read(_INDEX_ROWS, {"name": space.index_name})
            if found and self._scope.is_sharded():  # the coordinator's own copy of the index is empty
                found = self._scope.db.read(_COUNTED_ROWS, {"namespace": space.namespace})
            count = max(int(found[0][0]), INDEX_THRESHOLD) if found else 0
            if len(notes) > MAX_NOTES:
                notes.clear()
            notes[space] = count, time.monotonic() + INDEX_NOTE_SECONDS
        return int(count)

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


def _plan(
    question: Question, space: VectorSpace, filters: Filters, indexed_rows: int
) -> Iterator[tuple[str, str | None]]:
    """Statements to try in turn until one is complete, each with an exact one if it is approximate."""
    limit = question.limit
    use_index = indexed_rows > 20 * limit
    # A scope of n among N costs about n lookups if it is measured whole, and limit * N / n through the index.
    small = 256 * math.ceil(math.sqrt(indexed_rows * limit) / 128) if use_index else 256
    one_thread = filters.thread_id is not None
    only_thread = one_thread and len(filters.given) == 1

    scan = nearest.scanned(
        question, one_thread, limit + 10, (limit + 10) * (30 if filters.given and not only_thread else 3)
    )

    worth_reading = use_index and bool(filters.given) and indexed_rows <= MIDDLING
    if worth_reading or (filters.indexed and (use_index or not only_thread)):
        yield nearest.scoped(question, small), None
    if use_index:
        # More than asked for: the index gives them only roughly in order, more so when it has to go on.
        wanted = 3 * limit + 10 if filters.given else limit + 10
        budget = (
            max(4 * wanted, 256 * (2 * wanted * indexed_rows // small // 256))
            if filters.given
            else 4 * wanted
        )
        ef_search = min(max(EF_SEARCH, wanted, 50 * (indexed_rows // ROWS_PER_EF // 50)), 1000)
        if not filters.given:
            yield nearest.indexed_unfiltered(question, space, wanted, ef_search), scan
        yield nearest.indexed(question, space, wanted, budget, ef_search), scan
    else:
        yield scan, None
    yield nearest.scoped(question, None), None


def _far(found: list[Row], max_distance: float) -> bool:
    best = found[0][1]
    return max_distance > FAR_DISTANCE and (best is None or best > FAR_DISTANCE)
