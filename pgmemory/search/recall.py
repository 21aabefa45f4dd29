"""Finding the facts and past messages that bear on a query, for an agent or an application."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from pgmemory.models import checks
from pgmemory.models.intent import shortened
from pgmemory.models.message import Message
from pgmemory.models.quoting import Quote, memories_block
from pgmemory.models.results import Fact, Hit, Recalled
from pgmemory.models.weights import SearchWeights
from pgmemory.models.window import TokenCounter
from pgmemory.queries.facts import fact_filters
from pgmemory.queries.filters import message_filters
from pgmemory.queries.scope import Scope
from pgmemory.search.facts import RankedFact, rank_facts
from pgmemory.search.hybrid import HybridRepository
from pgmemory.search.passages import PASSAGE_TOKENS, Sought, passages
from pgmemory.search.relatedness import SHARE_OF_QUERY, Relatedness

# The application is the thread's. A message has none of its own.
_APPLICATION = """(
    SELECT t.application_id FROM pgmemory.threads t WHERE t.namespace = %(namespace)s AND t.id = m.thread_id)"""


@dataclass(frozen=True, kw_only=True)
class Audience:
    """In a user's scope it sees everything but what is another agent's or application's.

    In any other, it sees only what is marked with its own agent and application.
    """

    agent_id: str | None
    application_id: str | None
    within: str | None  # only this thread, and the facts that came from it
    outside: str | None  # no message of this thread

    def conditions(self, scope: Scope, alias: str, application: str) -> list[str]:
        # Comparing with what is unmarked gives NULL, which passes only if there is a user to go by.
        passes = "IS TRUE" if scope.owner.user_id is None else "IS NOT FALSE"
        tests = {
            f"{alias}.agent_id = %(agent)s": self.agent_id,
            f"{application} = %(application)s": self.application_id,
        }
        return [f"({test}) {passes}" for test, value in tests.items() if value is not None]


@dataclass(frozen=True, kw_only=True)
class Budget:
    limit: int  # of facts, and of messages; pinned facts come on top
    max_tokens: int
    count_tokens: TokenCounter


def recall(
    scope: Scope,
    audience: Audience,
    query: str,
    known: Collection[str],
    budget: Budget,
    max_distance: float | None,
) -> Recalled:
    """Facts and messages, each best first, with no text twice and none that is `known`."""
    scope, query = scope.with_model(), shortened(query)
    relatedness = Relatedness.of(query, scope.encoder, max_distance)
    # The known texts are dropped after ranking, since they lead to the turns around them.
    # Their number is rounded up, so that a growing conversation does not need a new statement for each turn.
    limit = min(2 * budget.limit + (-(-len(known) // 60) * 60), checks.MAX_HITS)
    indexed = {"agent_id": audience.agent_id} if scope.owner.user_id is None else {}
    marks: dict[str, Any] = {"agent": audience.agent_id, "application": audience.application_id}

    hits: list[Hit] = []
    sought = Sought({}, None)
    if query.strip():
        conditions = ["m.role NOT IN ('system', 'developer')", *audience.conditions(scope, "m", _APPLICATION)]
        if audience.outside is not None:
            conditions.append("m.thread_id <> %(outside)s")
        filters = message_filters(scope.namespace, scope.owner, indexed, audience.within)
        filters = filters.narrowed("role", " AND ".join(conditions), outside=audience.outside, **marks)
        hits, sought = HybridRepository(scope).ranked(
            query, filters, limit, SearchWeights(), only=relatedness
        )

    where, params = fact_filters(scope.namespace, scope.owner, indexed)
    conditions = [where, *audience.conditions(scope, "f", "f.application_id")]
    if audience.within is not None:
        conditions.append("f.source_thread_id = %(within)s")
    params |= marks | {"within": audience.within}
    ranked = rank_facts(
        scope, " AND ".join(conditions), params, query, sought.vector, limit=limit, rare=relatedness.rare
    )

    seen = {""}

    def is_new(text: str) -> bool:
        was_seen = text.strip() in seen
        seen.add(text.strip())
        return not was_seen

    pinned = [each.fact for each in ranked if each.is_pinned and is_new(each.fact.content)]
    seen.update(text.strip() for text in known)
    facts = [each.fact for each in ranked if _is_related(each, relatedness) and is_new(each.fact.content)]
    hits = [hit for hit in hits if is_new(hit.passage)]
    return _quoted(scope, pinned, facts[: budget.limit], hits[: budget.limit], sought, budget)


def _is_related(found: RankedFact, relatedness: Relatedness) -> bool:
    if found.distance is None:
        return bool(found.share)
    near = found.distance <= relatedness.within(found.among)
    return near or found.has_rare_word or (found.share or 0) >= SHARE_OF_QUERY


def _quoted(
    scope: Scope, pinned: list[Fact], facts: list[Fact], hits: list[Hit], sought: Sought, budget: Budget
) -> Recalled:
    size = max(min(PASSAGE_TOKENS, budget.max_tokens // 3), 1)
    # Choosing a passage takes time, so those that cannot fit, even if shorter than expected, get none.
    spent = accumulate(min(budget.count_tokens(hit.passage[: 100 * size]), size * 3 // 4) for hit in hits)
    hits = [hit for hit, before in zip(hits, [0, *spent], strict=False) if before <= budget.max_tokens]
    sources: list[Message | str] = [
        *(fact.content for fact in [*pinned, *facts]),
        *(hit.message for hit in hits),
    ]
    found = passages(scope, sources, sought, max_tokens=size, count_tokens=budget.count_tokens, strict=True)
    items: list[Fact | Hit] = [*pinned, *facts, *hits]
    quotes = [Quote(item, passage) for item, passage in zip(items, found, strict=True)]
    first, second = len(pinned), len(pinned) + len(facts)
    return memories_block(
        quotes[:first], quotes[first:second], quotes[second:], budget.max_tokens, budget.count_tokens
    )
