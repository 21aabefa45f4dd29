"""Finding the facts and past messages that bear on a query, for an agent or an application."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from pgmemory.models import checks
from pgmemory.models.results import Fact, Hit
from pgmemory.queries.facts import fact_filters
from pgmemory.queries.filters import message_filters
from pgmemory.queries.scope import Scope
from pgmemory.search.facts import search_facts
from pgmemory.search.hybrid import HybridRepository

# Of each kind, before the token budget is applied.
MOST_RECALLED = 20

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


def recall(
    scope: Scope, audience: Audience, query: str, known: Collection[str], max_distance: float | None
) -> tuple[list[Fact], list[Hit]]:
    """Facts and messages, each best first, with no text twice and none that is `known`."""
    seen = {text.strip() for text in known} | {""}
    # The known texts are dropped after ranking, since they lead to the turns around them.
    limit = min(2 * MOST_RECALLED + len(known), checks.MAX_HITS)
    indexed = {"agent_id": audience.agent_id} if scope.owner.user_id is None else {}
    marks: dict[str, Any] = {"agent": audience.agent_id, "application": audience.application_id}

    where, params = fact_filters(scope.namespace, scope.owner, indexed)
    conditions = [where, *audience.conditions(scope, "f", "f.application_id")]
    if audience.within is not None:
        conditions.append("f.source_thread_id = %(within)s")
    params |= marks | {"within": audience.within}
    facts = search_facts(scope, " AND ".join(conditions), params, query, limit, max_distance)

    conditions = ["m.role NOT IN ('system', 'developer')", *audience.conditions(scope, "m", _APPLICATION)]
    if audience.outside is not None:
        conditions.append("m.thread_id <> %(outside)s")
    filters = message_filters(scope.namespace, scope.owner, indexed, audience.within)
    filters = filters.narrowed("role", " AND ".join(conditions), outside=audience.outside, **marks)
    hits = HybridRepository(scope).search(
        query, filters, limit=limit, max_distance=max_distance, weights=None, reranker=None
    )

    def is_new(text: str) -> bool:
        was_seen = text.strip() in seen
        seen.add(text.strip())
        return not was_seen

    return (
        [fact for fact in facts if is_new(fact.content)][:MOST_RECALLED],
        [hit for hit in hits if is_new(hit.message.content)][:MOST_RECALLED],
    )
