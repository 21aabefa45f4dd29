"""Finding the facts and past messages that bear on a query, for an agent or an application."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import accumulate
from typing import Any

from pgmemory.models import checks
from pgmemory.models.message import INSTRUCTION_ROLES
from pgmemory.models.results import Fact, Recalled
from pgmemory.models.weights import SearchWeights
from pgmemory.models.window import TokenCounter
from pgmemory.prompts.intent import shortened
from pgmemory.prompts.quoting import Memories, Quote, interleaved, memories_block, own_words
from pgmemory.queries.base.fragments import RECALLABLE
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.facts.facts import fact_filters
from pgmemory.queries.filters.filters import message_filters
from pgmemory.search.bm25 import SHARE_OF_QUERY, Holds
from pgmemory.search.dates import read_dates
from pgmemory.search.facts import STANDING_FACTS, RankedFact, rank_facts
from pgmemory.search.hybrid import HybridSearch, Recalling
from pgmemory.search.passages import PASSAGE_TOKENS, EncodedQuery, passages
from pgmemory.search.relatedness import RareWords, Relatedness

# The application is the thread's. A message has none of its own.
_APPLICATION = """(
    SELECT t.application_id FROM pgmemory.threads t WHERE t.namespace = %(namespace)s AND t.id = m.thread_id)"""
_IN_VISIT = """m.thread_id = %(visit)s AND (
    SELECT t.is_visitor FROM pgmemory.threads t WHERE t.namespace = %(namespace)s AND t.id = %(visit)s)"""


@dataclass(frozen=True, kw_only=True)
class Audience:
    """It sees everything but what is another agent's or application's.

    Of the general rows, it sees only those that are marked with its own agent and application.
    """

    agent_id: str | None
    application_id: str | None
    unmarked: bool  # with no user, it also sees what has no agent or application
    # Only this thread, the facts that came from it, and the pinned ones that came from none.
    within: str | None
    outside: str | None  # no message of this thread

    def conditions(self, scope: Scope, alias: str, application: str, of_visit: str) -> list[str]:
        """`of_visit` says that a row is the visitor's own."""
        # Comparing with what is unmarked gives NULL, which passes only if the row has an owner to go by.
        unmarked = "true"
        if self.needs_marks(scope):
            owned = f"({alias}.space_id IS NOT NULL OR {of_visit})"
            unmarked = owned if scope.owner.is_searching else "false"
        tests = {
            f"{alias}.agent_id = %(agent)s": self.agent_id,
            f"{application} = %(application)s": self.application_id,
        }
        return [f"coalesce({test}, {unmarked})" for test, value in tests.items() if value is not None]

    def needs_marks(self, scope: Scope) -> bool:
        return scope.owner.user_id is None and scope.owner.space_id is None and not self.unmarked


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
) -> Recalled:
    """Facts and messages, each best first, with no text twice and none that is `known`. The queries take turns."""
    recalling = _Recall(scope.with_model(), audience, known, budget)
    found = [recalling.find(shortened(query), max_distance) for query in queries]
    pinned, facts, standing, hits = (interleaved(*lists) for lists in zip(*found, strict=True))
    facts = facts[: budget.limit]
    # What one query has only as a standing fact, another may have found related.
    taken = {quote.whole.strip() for quote in [*pinned, *facts, *hits]}
    standing = list(
        {quote.whole.strip(): quote for quote in standing if quote.whole.strip() not in taken}.values()
    )
    room = max(min(budget.limit, STANDING_FACTS) - len(facts), 0)
    memories = Memories(pinned, facts, standing[:room], hits[: budget.limit])
    return memories_block(memories, budget.max_tokens, budget.count_tokens, scope.timezone)


class _Recall:
    def __init__(self, scope: Scope, audience: Audience, known: Collection[str], budget: Budget) -> None:
        self._scope, self._audience, self._budget = scope, audience, budget
        self._known, self._seen = {text.strip() for text in known}, {""}
        # The known texts are dropped after ranking, since they lead to the turns around them.
        # Their number is rounded up, so that a growing conversation does not need a new statement for each turn.
        self._limit = min(2 * budget.limit + (-(-len(known) // 60) * 60), checks.MAX_HITS)
        self._marks: dict[str, Any] = {"agent": audience.agent_id, "application": audience.application_id}

    def find(self, query: str, max_distance: float | None) -> Memories:
        encoder, limit = self._scope.encoder, self._budget.limit
        periods, lacks_subject = read_dates(query, datetime.now(self._scope.timezone or UTC))
        given = 2 if max_distance is None and lacks_subject and not periods else max_distance
        relatedness = Relatedness(given, encoder.max_distance if encoder else None)
        hits, encoded = self._messages(query, relatedness) if query.strip() else ([], EncodedQuery({}, None))
        ranked = self._facts(query, encoded, standing=max_distance is None)

        pinned = self._new([Quote(each.fact) for each in ranked if each.is_pinned], (), len(ranked))
        related = [Quote(each.fact) for each in ranked if _is_related(each, relatedness)]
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

    def _messages(self, query: str, relatedness: Relatedness) -> tuple[list[Quote], EncodedQuery]:
        scope, audience = self._scope, self._audience
        conditions = [f"m.role NOT IN {INSTRUCTION_ROLES}", RECALLABLE]
        conditions += audience.conditions(scope, "m", _APPLICATION, _IN_VISIT)
        if audience.outside is not None:
            conditions.append("m.thread_id <> %(outside)s")
        if audience.within is not None and scope.owner.spaces:  # the thread may be in one of them
            filters = message_filters(scope.namespace, scope.owner, {"thread_id": audience.within})
        else:
            filters = message_filters(scope.namespace, scope.owner, {}, audience.within)
        if audience.agent_id is not None and audience.needs_marks(scope) and not scope.owner.spaces:
            or_visit = " OR m.thread_id = %(visit)s" if scope.owner.visit else ""
            filters = filters.narrowed("agent_id", f"(m.agent_id = %(agent)s{or_visit})")  # for its index
        filters = filters.narrowed("role", " AND ".join(conditions), outside=audience.outside, **self._marks)
        only = Recalling(relatedness, self._known)
        hits, encoded = HybridSearch(scope).ranked(query, filters, self._limit, SearchWeights(), only=only)
        said = ((hit, own_words(hit.message)) for hit in hits)
        return [Quote(replace(hit, message=words, passage="")) for hit, words in said if words], encoded

    def _facts(self, query: str, encoded: EncodedQuery, *, standing: bool) -> list[RankedFact]:
        scope, audience = self._scope, self._audience
        where, params = fact_filters(scope.namespace, scope.owner, {})
        conditions = [
            where,
            *audience.conditions(scope, "f", "f.application_id", "f.visitor_thread_id IS NOT NULL"),
        ]
        if audience.within is not None:
            conditions.append("coalesce(f.source_thread_id = %(within)s, f.pinned)")
        params |= self._marks | {"within": audience.within}
        where = " AND ".join(conditions)
        rare = RareWords.of(query, scope.encoder).rare
        own = scope.owner.own_facts if standing else "false"
        return rank_facts(scope, where, params, query, encoded.vector, limit=self._limit, rare=rare, own=own)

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


def _is_related(found: RankedFact, relatedness: Relatedness) -> bool:
    limits = relatedness.limits(found.among)
    if found.share and (found.distance is None or limits.sure == Holds.SOME):
        return True
    near = found.distance is not None and found.distance <= (limits.farthest or 0)
    return near or bool(found.has_rare_word) or (found.share or 0) >= SHARE_OF_QUERY
