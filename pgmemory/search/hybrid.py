"""Hybrid search: rank by words and by meaning, then fuse the two with each match's context."""

from dataclasses import fields, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from pgmemory.db.session import HalfVec, Row
from pgmemory.errors import InvalidInput
from pgmemory.models import checks
from pgmemory.models.results import Hit, ScoreParts
from pgmemory.models.weights import SearchWeights
from pgmemory.prompts import intent
from pgmemory.queries.base import fragments, rows
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.filters.filters import Filters
from pgmemory.queries.indexing import words
from pgmemory.search import bm25, fusion
from pgmemory.search.dates import named_periods
from pgmemory.search.passages import EncodedQuery, with_passages
from pgmemory.search.relatedness import Relatedness
from pgmemory.search.reranking import RERANKED, Reranker, rerank
from pgmemory.search.senders import named_senders, possible_names
from pgmemory.search.vector import VectorSearch

_SENDERS_AMONG = f"SELECT name FROM unnest(%(names)s::text[]) name WHERE {bm25.IS_SPEAKER}"


class HybridSearch:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope.with_model()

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
        query = intent.shortened(checks.text(query, "query"))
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
        wanted = limit if reranker is None else max(limit, RERANKED)
        hits, encoded = self.ranked(query, filters, wanted, weights, max_distance=max_distance)
        hits = with_passages(self._scope, hits, encoded)
        return hits if reranker is None else rerank(query, hits, reranker, weights.rerank)[:limit]

    def ranked(
        self,
        query: str,
        filters: Filters,
        limit: int,
        weights: SearchWeights,
        *,
        max_distance: float | None = None,
        only: Relatedness | None = None,
    ) -> tuple[list[Hit], EncodedQuery]:
        """The best hits, with no passages chosen yet: in two round trips, or three in a large scope."""
        scope, size = self._scope, max(limit, fusion.CANDIDATES)
        params: dict[str, Any] = {
            "query": query,
            "rare": only.rare if only else "",
            "by_words": weights.keyword > 0,
        }
        statement = bm25.first_pass(filters.lookup, filters.guard, size, indexed=filters.indexed)
        [row] = scope.db.read(statement, filters.params | params)
        split = len(bm25.Statistics._fields)
        statistics, by_words = bm25.Statistics(*row[:split]), bm25.Ranking(*row[split:])
        if weights.keyword and statistics.terms and not statistics.scored_whole:
            by_words = self._by_index(statistics, filters, size, params)

        named, unnamed = self._senders(query, statistics)
        weights = replace(weights, assistant=1 if named else _assistant_weight(query, statistics, weights))
        periods = [] if weights.date == 1 else named_periods(query, datetime.now(UTC))
        vector = scope.vector_for_search(unnamed) if weights.vector or max_distance is not None else None

        params |= {
            **{f"w_{field.name}": float(getattr(weights, field.name)) for field in fields(weights)},
            **by_words._asdict(),
            "first_senders": named[0] if named else [],
            "later_senders": [sender for mention in named[1:] for sender in mention],
            "asks_when": intent.asks_when(query),
            "period_starts": [period.start for period in periods],
            "period_ends": [period.end for period in periods],
            "period_loose": [period.loose for period in periods],
            "farthest": only.within(statistics.sampled) if only else max_distance,
        }
        if vector is not None:
            params |= {
                "vector": HalfVec.of(vector),
                "model": scope.require_encoder().name,
                "dimensions": len(vector),
            }
        fused = partial(
            fusion.fusion,
            where=filters.where,
            limit=limit,
            vector=None if vector is None else scope.db.vector,
            dated=bool(periods),
            recalling=only is not None,
        )
        if vector is not None and weights.vector:
            found = VectorSearch(scope).nearest(
                vector, filters, limit=size, columns="m.thread_id, m.seq", inside=fused, extra=params
            )
        else:
            every = scope.db.read(fused(fusion.NOTHING_NEAR), filters.params | params)
            found = [row[1:] for row in every if row[1] is not None]
        rarities = dict(zip(statistics.terms, by_words.rarities, strict=True)) if weights.keyword else {}
        return [_hit(row) for row in found], EncodedQuery(rarities, vector)

    def _senders(self, query: str, statistics: bm25.Statistics) -> tuple[list[list[str]], str]:
        senders = set(filter(None, statistics.senders))
        if len(statistics.senders) == bm25.MAX_LISTED_SENDERS:
            params = {"namespace": self._scope.namespace, "names": possible_names(query)}
            senders.update(name for (name,) in self._scope.unrestricted.db.read(_SENDERS_AMONG, params))
        return named_senders(query, sorted(senders))

    def _by_index(
        self, statistics: bm25.Statistics, filters: Filters, size: int, params: dict[str, Any]
    ) -> bm25.Ranking:
        # A message that holds only the query's common words would rank low, so only the messages with its
        # rarest words are scored. A word that the statistics lack counts as the rarest of all. The namespace is
        # a literal, since a generic plan takes a parameter for one of average size.
        statement = bm25.by_index(filters.within(fragments.literal(self._scope.namespace)), size)
        params = filters.params | params | statistics._asdict()
        frequencies = dict(zip(statistics.terms, statistics.frequencies, strict=True))
        enough = max(size, words.SCORED_ROWS // 4) if filters.given else size
        seeds = bm25.rarest(frequencies, 2 * enough, words.SCORED_ROWS)
        while True:
            [row] = self._scope.db.read(statement, params | {"seeds": bm25.any_of(seeds)})
            ranking = bm25.Ranking(*row)
            if ranking.scored >= enough or len(seeds) == len(frequencies):
                return ranking
            # Filters or deletions took most of them away, and will take as large a share of the next.
            expected = sum(frequencies[term] for term in seeds) + 1
            seeds = bm25.rarest(frequencies, expected * 2 * enough / max(ranking.scored, 1), 0)


def _assistant_weight(query: str, statistics: bm25.Statistics, weights: SearchWeights) -> float:
    if intent.asks_about_assistant(query):
        return weights.about_assistant
    return weights.assistant if statistics.long_replies else 1


def _hit(row: Row) -> Hit:
    score, keyword, vector, context, boost, distance, factors = row[:7]
    boosts = {name: factor for name, factor in zip(fusion.BOOSTS, factors, strict=True) if factor != 1}
    why = ScoreParts(keyword=keyword, vector=vector, context=context, boost=boost, boosts=boosts)
    return Hit(rows.read_message(row[7:]), score, distance, why)
