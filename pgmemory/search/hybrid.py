"""Hybrid search: rank by words and by meaning, then fuse the two with each match's context."""

from collections.abc import Collection
from dataclasses import fields, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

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
from pgmemory.search import bm25, fusion, later_turns
from pgmemory.search.dates import read_dates
from pgmemory.search.passages import EncodedQuery, with_passages
from pgmemory.search.relatedness import Limits, RareWords, Relatedness
from pgmemory.search.reranking import RERANKED, Reranker, rerank
from pgmemory.search.senders import named_senders, possible_names
from pgmemory.search.vector import VectorSearch

_SENDERS_AMONG = f"SELECT name FROM unnest(%(names)s::text[]) name WHERE {bm25.IS_SPEAKER}"

# A query of this many stems says what it wants. A rare one counts for several.
SPECIFIC, RARE_STEM = 6, 3
# If only so few messages hold all of a query, it is a lookup of those, however short.
LOOKED_UP = 10


class Recalling(NamedTuple):
    """What a recall adds to a search."""

    relatedness: Relatedness
    known: Collection[str]  # the texts that the model sees anyway
    excluded: str = ""  # see `fusion.ForRecall`


class Ranked(NamedTuple):
    hits: list[Hit]
    grounds: list[str | None]
    query: EncodedQuery
    limits: Limits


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
        hits, _, encoded, _ = self.ranked(query, filters, wanted, weights, max_distance=max_distance)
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
        only: Recalling | None = None,
    ) -> Ranked:
        """The best hits, with no passages chosen yet: in two round trips, or three in a large scope."""
        scope, size = self._scope, max(limit, fusion.CANDIDATES)
        params: dict[str, Any] = {
            "query": query,
            **RareWords.of(query, scope.encoder if weights.vector else None)._asdict(),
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
        dated = read_dates(query, datetime.now(scope.timezone or UTC))
        periods = [] if weights.date == 1 else dated.periods
        vector = scope.vector_for_search(unnamed) if weights.vector or max_distance is not None else None
        if (
            only_dated := bool(periods) and dated.lacks_subject
        ):  # what resembles such a query is just another question
            weights = replace(weights, keyword=weights.keyword / 10, vector=weights.vector / 10)
        params["w_unmeasured"] = float(weights.keyword)
        weights = _for_query(weights, statistics, by_words, by_meaning=vector is not None)

        limits = only.relatedness.limits(statistics.sampled) if only else Limits(max_distance)
        params |= {
            **{f"w_{field.name}": float(getattr(weights, field.name)) for field in fields(weights)},
            **by_words._asdict(),
            "first_senders": named[0] if named else [],
            "later_senders": [sender for mention in named[1:] for sender in mention],
            "period_starts": [period.start for period in periods],
            "period_ends": [period.end for period in periods],
            "period_loose": [period.loose for period in periods],
            "only_dated": only_dated,
            "zone_slack": timedelta(days=scope.timezone is None),
            **limits._asdict(),
            "sure": int(limits.sure),
            "known": later_turns.fingerprints(only.known if only else ()),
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
            recall=fusion.ForRecall(scope.owner.facts, only.excluded) if only else None,
        )
        if vector is not None and weights.vector:
            is_small = filters.indexed and statistics.sampled <= words.SCORED_ROWS
            found = VectorSearch(scope).nearest(
                vector,
                filters,
                limit=size,
                exact=is_small,
                columns="m.thread_id, m.seq",
                inside=fused,
                extra=params,
            )
        else:
            every = scope.db.read(fused(fusion.NOTHING_NEAR), filters.params | params)
            found = [row[1:] for row in every if row[1] is not None]
        rarities = dict(zip(statistics.terms, by_words.rarities, strict=True)) if weights.keyword else {}
        return Ranked(
            list(map(_hit, found)), [row[8] for row in found], EncodedQuery(rarities, vector), limits
        )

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


def _for_query(
    weights: SearchWeights, statistics: bm25.Statistics, by_words: bm25.Ranking, *, by_meaning: bool
) -> SearchWeights:
    """A broad query, such as "what do I eat?", shares few words with its answers, which are in many threads."""
    stems = len(statistics.terms) + (RARE_STEM - 1) * by_words.rare_terms
    is_lookup = 0 < by_words.holds.count(bm25.Holds.ALL) <= LOOKED_UP
    breadth = 0 if is_lookup else max(1 - stems / SPECIFIC, 0)
    moved = weights.keyword * breadth if by_meaning and weights.vector else 0
    return replace(
        weights,
        keyword=weights.keyword - moved,
        vector=weights.vector + moved,
        same_thread=1 - (1 - weights.same_thread) * breadth,
    )


def _hit(row: Row) -> Hit:
    score, keyword, vector, context, boost, distance, factors, outdated = row[:8]
    boosts = {name: factor for name, factor in zip(fusion.BOOSTS, factors, strict=True) if factor != 1}
    why = ScoreParts(keyword=keyword, vector=vector, context=context, boost=boost, boosts=boosts)
    return Hit(rows.read_message(row[9:]), score, distance, why, outdated=outdated)
