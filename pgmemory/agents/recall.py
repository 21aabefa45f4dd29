"""Finding the facts and past messages that bear on a prompt."""

from collections.abc import Sequence
from itertools import takewhile

from pgmemory.agents.audience import Audience
from pgmemory.agents.turns import INSTRUCTION_ROLES
from pgmemory.models import checks
from pgmemory.models.message import Message
from pgmemory.models.results import Fact
from pgmemory.queries.scope import Scope
from pgmemory.search.facts import search_facts
from pgmemory.search.hybrid import HybridRepository

# Of each kind, before the token budget is applied.
MOST_RECALLED = 20


def question(prompt: Sequence[Message]) -> str:
    """What to search for: the user's latest words, or else the last thing that anyone said."""
    said = [m for m in reversed(prompt) if m.content.strip() and m.role not in INSTRUCTION_ROLES]
    start = next((position for position, message in enumerate(said) if message.role == "user"), None)
    latest = said[:1] if start is None else list(takewhile(lambda m: m.role == "user", said[start:]))
    return "\n".join(message.content for message in reversed(latest))


def recall(
    scope: Scope,
    audience: Audience,
    query: str,
    prompt: Sequence[Message],
    *,
    within: str | None,
    outside: str | None,
    max_distance: float | None,
) -> tuple[list[Fact], list[Message]]:
    """Facts and messages, each best first, with no text twice and none that the prompt has."""
    seen = {message.content.strip() for message in prompt} | {""}
    # The prompt's own messages are dropped after ranking, since they lead to the turns around them.
    limit = min(2 * MOST_RECALLED + len(prompt), checks.MAX_HITS)
    facts = search_facts(scope, *audience.facts(scope, within=within), query, limit, max_distance)
    filters = audience.messages(scope, within=within, outside=outside)
    hits = HybridRepository(scope).search(
        query, filters, limit=limit, max_distance=max_distance, weights=None, reranker=None
    )

    def is_new(text: str) -> bool:
        known = text.strip() in seen
        seen.add(text.strip())
        return not known

    return (
        [fact for fact in facts if is_new(fact.content)][:MOST_RECALLED],
        [hit.message for hit in hits if is_new(hit.message.content)][:MOST_RECALLED],
    )
