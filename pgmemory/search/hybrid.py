"""Hybrid search: rank by words and by meaning, then fuse the two with each match's context."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from typing import Any

from pgmemory.db.session import HalfVec, Row
from pgmemory.embedders.vectors import Floats
from pgmemory.errors import InvalidInput
from pgmemory.models import checks
from pgmemory.models.results import Hit, ScoreParts
from pgmemory.models.weights import SearchWeights
from pgmemory.queries import fragments, rows, words
from pgmemory.queries.filters import Filters
from pgmemory.queries.scope import Scope
from pgmemory.search import bm25, fusion
from pgmemory.search.dates import named_periods
from pgmemory.search.reranking import RERANKED, Reranker, rerank
from pgmemory.search.senders import named_senders, possible_names
from pgmemory.search.vector import SimilarityRepository

_ASKS_WHEN = re.compile(r"\W*(?:(?:since |until )?when|how long)\b", re.IGNORECASE)


@dataclass(frozen=True)
class _Statistics:
    """A row of fusion.statistics."""

    terms: list[str]
    frequencies: list[int]
    messages: int | None
    average_length: float | None
    senders: list[str]
    small_scope: bool


class HybridRepository:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def search(
        self,
        query: str,
        filters: Filters,
        *,
        limit: int,
        max_distance: float | None,
        weights: SearchWeights | None,
        reranker: Reranker | None,
    ) -> list[Hit]:
        query = fusion.shortened(checks.text(query, "query"))
        limit = checks.whole_number(limit, "limit", checks.MAX_HITS)
        max_distance = checks.optional_distance(max_distance, "max_distance")
        weights = SearchWeights() if weights is None else weights
        if not isinstance(weights, SearchWeights):
            raise InvalidInput(f"weights must be a pgmemory.SearchWeights, not {type(weights).__name__}")
        if reranker is not None and not callable(reranker):
            raise InvalidInput(
                "reranker must be a callable that scores (query, text) pairs: model.predict, say"
            )
        if limit == 0 or not query.strip():
            return []
        if reranker is None:
            return self._ranked(query, filters, limit, max_distance, weights)
        hits = self._ranked(query, filters, max(limit, RERANKED), max_distance, weights)
        return rerank(query, hits, reranker, weights.rerank)[:limit]

    def _ranked(
        self, query: str, filters: Filters, limit: int, max_distance: float | None, weights: SearchWeights
    ) -> list[Hit]:
        db, size = self._scope.db, max(limit, fusion.CANDIDATES)
        statement = fusion.statistics(filters.lookup if filters.indexed else None, filters.guard)
        statistics = _Statistics(
            *self._scope.unrestricted.db.read(statement, filters.params | {"query": query})[0]
        )
        named, unnamed = self._senders(query, statistics)
        periods = [] if weights.date == 1 else named_periods(query, datetime.now(UTC))
        vector = (
            self._scope.vector_for_search(unnamed) if weights.vector or max_distance is not None else None
        )

        params: dict[str, Any] = {
            **filters.params,
            **{f"w_{field.name}": float(getattr(weights, field.name)) for field in fields(weights)},
            **_as_arrays("keyword", self._by_words(statistics, filters, size) if weights.keyword else []),
            **_as_arrays("vector", self._by_meaning(vector, filters, size) if weights.vector else []),
            "first_senders": named[0] if named else [],
            "later_senders": [sender for mention in named[1:] for sender in mention],
            "asks_when": bool(_ASKS_WHEN.match(query)),
            "period_starts": [start for start, _ in periods],
            "period_ends": [end for _, end in periods],
            "max_distance": max_distance,
        }
        if vector is not None:
            model = self._scope.require_encoder().name
            params |= {"vector": HalfVec.of(vector), "model": model, "dimensions": len(vector)}
        statement = fusion.fusion(filters.where, limit, None if vector is None else db.vector, bool(periods))
        return [_hit(row) for row in db.read(statement, params)]

    def _senders(self, query: str, statistics: _Statistics) -> tuple[list[list[str]], str]:
        senders = set(statistics.senders)
        if len(senders) == fusion.MAX_LISTED_SENDERS:
            params = {"namespace": self._scope.namespace, "names": possible_names(query)}
            senders.update(name for (name,) in self._scope.unrestricted.db.read(fusion.SENDERS_AMONG, params))
        return named_senders(query, sorted(senders))

    def _by_meaning(self, vector: Floats | None, filters: Filters, size: int) -> list[Row]:
        if vector is None:
            return []
        similarity = SimilarityRepository(self._scope)
        found = similarity.nearest(vector, filters, limit=size, columns="m.thread_id, m.seq")
        return [(1 - distance, thread_id, seq) for distance, thread_id, seq in found]

    def _by_words(self, statistics: _Statistics, filters: Filters, size: int) -> list[Row]:
        if not statistics.terms:
            return []
        db, params = self._scope.db, filters.params | {"terms": statistics.terms}
        if statistics.messages is None or statistics.small_scope:
            return db.read(
                bm25.counted(filters.lookup, size), params | {"seeds": bm25.any_of(statistics.terms)}
            )

        # A message that holds only the query's common words would rank low, so only the messages with its
        # rarest words are scored. A word that the statistics lack counts as the rarest of all. The namespace is
        # a literal, since a generic plan takes a parameter for one of average size.
        statement = bm25.cached(filters.within(fragments.literal(self._scope.namespace)), size)
        params |= {
            "messages": statistics.messages,
            "average_length": statistics.average_length,
            "frequencies": statistics.frequencies,
        }
        frequencies = dict(zip(statistics.terms, statistics.frequencies, strict=True))
        enough = max(size, words.SCORED_ROWS // 4) if filters.given else size
        seeds = bm25.rarest(frequencies, 2 * enough, words.SCORED_ROWS)
        while True:
            found = db.read(statement, params | {"seeds": bm25.any_of(seeds)})
            scored = found[0][3] if found else 0
            if scored >= enough or len(seeds) == len(frequencies):
                return found
            # Filters or deletions took most of them away, and will take as large a share of the next.
            expected = sum(frequencies[term] for term in seeds) + 1
            seeds = bm25.rarest(frequencies, expected * 2 * enough / max(scored, 1), 0)


def _as_arrays(name: str, ranking: Sequence[Row]) -> dict[str, list[Any]]:
    return {
        f"{name}_{column}": [row[position] for row in ranking]
        for position, column in enumerate(("scores", "threads", "seqs"))
    }


def _hit(row: Row) -> Hit:
    score, keyword, vector, context, boost, distance = row[:6]
    why = ScoreParts(keyword=keyword, vector=vector, context=context, boost=boost)
    return Hit(rows.read_message(row[6:]), score, distance, why)
