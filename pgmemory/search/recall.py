"""Finding the facts and past messages that bear on a query, for an agent or an application."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import accumulate

from pgmemory.models import checks
from pgmemory.models.results import Fact, Recalled
from pgmemory.models.weights import SearchWeights
from pgmemory.models.window import TokenCounter
from pgmemory.prompts.intent import shortened
from pgmemory.prompts.quoting import Memories, Quote, interleaved, memories_block, own_words
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.facts.facts import fact_filters
from pgmemory.search.audience import Audience
from pgmemory.search.dates import read_dates
from pgmemory.search.explaining import Explanation, Weighed
from pgmemory.search.facts import STANDING_FACTS, rank_facts
from pgmemory.search.hybrid import HybridSearch, Recalling
from pgmemory.search.passages import PASSAGE_TOKENS, EncodedQuery, passages
from pgmemory.search.relatedness import RareWords, Relatedness


@dataclass(frozen=True, kw_only=True)
class Budget:
    limit: int  # of facts, and of messages; pinned facts come on top
    max_tokens: int
    count_tokens: TokenCounter


def recall(
    scope: Scope,
    audience: Audience,
    queries: Sequence[str],
    known: Collection[str],
    budget: Budget,
    max_distance: float | None,
    *,
    explain: bool,
) -> Recalled:
    """Facts and messages, each best first, with no text twice and none that is `known`. The queries take turns."""
    scope, known = scope.with_model(), {text.strip() for text in known}
    recalling = _Recall(scope, audience, known, budget)
    found = [recalling.find(shortened(query), max_distance) for query in queries]
    pinned, facts, standing, hits = (interleaved(*lists) for lists in zip(*found, strict=True))
    facts = facts[: budget.limit]
    # What one query has only as a standing fact, another may have found related.
    taken = {quote.whole.strip() for quote in [*pinned, *facts, *hits]}
    standing = list(
        {quote.whole.strip(): quote for quote in standing if quote.whole.strip() not in taken}.values()
    )
    if not "".join(queries).strip():  # with no query, the newest facts may fill the block
        facts, standing = standing[: budget.limit], []
    room = max(min(budget.limit, STANDING_FACTS) - len(facts), 0)
    memories = Memories(pinned, facts, standing[:room], hits[: budget.limit])
    block = memories_block(memories, budget.max_tokens, budget.count_tokens, scope.timezone)
    if not explain:
        return block
    explanation = Explanation(scope, audience, known, block, budget.limit, budget.max_tokens)
    return replace(block, considered=explanation.of(recalling.weighed))


class _Recall:
    def __init__(self, scope: Scope, audience: Audience, known: Collection[str], budget: Budget) -> None:
        self._scope, self._audience, self._budget = scope, audience, budget
        self._known, self._seen = known, {""}
        # The known texts are dropped after ranking, since they lead to the turns around them.
        # Their number is rounded up, so that a growing conversation does not need a new statement for each turn.
        self._limit = min(2 * budget.limit + (-(-len(known) // 60) * 60), checks.MAX_HITS)
        self.weighed: list[Weighed] = []

    def find(self, query: str, max_distance: float | None) -> Memories:
        scope, audience, limit = self._scope, self._audience, self._budget.limit
        periods, lacks_subject = read_dates(query, datetime.now(scope.timezone or UTC))
        given = 2 if max_distance is None and lacks_subject and not periods else max_distance
        relatedness = Relatedness(given, scope.encoder.max_distance if scope.encoder else None)
        messages, only = None, Recalling(relatedness, self._known)
        if query.strip():
            messages = HybridSearch(scope).ranked(
                query, audience.messages(scope), self._limit, SearchWeights(), only=only
            )
        encoded = messages.query if messages else EncodedQuery({}, None)
        where, params = fact_filters(scope.namespace, scope.owner, {})
        ranked = rank_facts(
            scope,
            " AND ".join([where, *audience.facts(scope)]),
            params | audience.params,
            query,
            encoded.vector,
            limit=self._limit,
            rare=RareWords.of(query, scope.encoder).rare,
            own=scope.owner.own_facts if max_distance is None else "false",
            standing=STANDING_FACTS if query.strip() else limit,
        )
        self.weighed.append(Weighed(query, relatedness, ranked, messages))

        pinned = self._new([Quote(each.fact) for each in ranked if each.is_pinned], (), len(ranked))
        related = [Quote(each.fact) for each in ranked if each.grounds(relatedness)]
        said = ((hit, own_words(hit.message)) for hit in (messages.hits if messages else ()))
        hits = [Quote(replace(hit, message=words, passage="")) for hit, words in said if words]
        facts, hits = self._new(related, self._known, limit), self._new(hits, self._known, limit)
        standing = [
            Quote(each.fact)
            for each in ranked
            if each.is_standing and each.fact.content.strip() not in self._known
        ]

        max_tokens, count_tokens = self._budget.max_tokens, self._budget.count_tokens
        size = max(min(PASSAGE_TOKENS, max_tokens // 3), 1)
        # Choosing a passage takes time, so those that cannot fit, even if shorter than expected, get none.
        spent = accumulate(min(count_tokens(hit.whole[: 100 * size]), size * 3 // 4) for hit in hits)
        hits = [hit for hit, before in zip(hits, [0, *spent], strict=False) if before <= max_tokens]
        self._choose_passages([*facts, *standing, *hits], encoded, size)
        sizes = [count_tokens(fact.whole) for fact in pinned]
        room = max_tokens * 3 // 4 - sum(each for each in sizes if each <= size)
        share = max(room // max(sum(each > size for each in sizes), 1), size)  # of each long pinned fact
        self._choose_passages(pinned, encoded, share)
        return Memories(pinned, facts, standing, hits)

    def _new(self, quotes: Sequence[Quote], known: Collection[str], limit: int) -> list[Quote]:
        new: list[Quote] = []
        for quote in quotes:
            text = quote.whole.strip()
            if len(new) < limit and text not in self._seen and text not in known:
                self._seen.add(text)
                new.append(quote)
        return new

    def _choose_passages(self, quotes: Sequence[Quote], encoded: EncodedQuery, size: int) -> None:
        sources = [
            each.found.content if isinstance(each.found, Fact) else each.found.message for each in quotes
        ]
        chosen = passages(
            self._scope,
            sources,
            encoded,
            max_tokens=size,
            count_tokens=self._budget.count_tokens,
            strict=True,
        )
        for quote, passage in zip(quotes, chosen, strict=True):
            quote.passage = passage
