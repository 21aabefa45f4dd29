"""Finding the facts and past messages that bear on a prompt."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from pgmemory.agents.owner import Owner
from pgmemory.agents.turns import INSTRUCTION_ROLES
from pgmemory.db.session import HalfVec
from pgmemory.errors import EmbeddingError
from pgmemory.models import checks
from pgmemory.models.message import Message
from pgmemory.models.results import Fact
from pgmemory.repositories.facts import read_fact
from pgmemory.repositories.hybrid import HybridRepository
from pgmemory.repositories.scope import Scope, logger
from pgmemory.search.fact_search import ranked_facts
from pgmemory.search.hybrid import MAX_QUERY_CHARACTERS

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
    owner: Owner,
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
    facts = _facts(scope, *owner.facts(scope, within=within), query, limit, max_distance)
    filters = owner.messages(scope, within=within, outside=outside)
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


def _facts(
    scope: Scope, where: str, params: dict[str, Any], query: str, limit: int, max_distance: float | None
) -> list[Fact]:
    """`facts.search`, under a condition that its filters cannot express."""
    # Many owners have no facts, and embedding the query costs more than asking.
    if not scope.db.read(f"SELECT 1 FROM pgmemory.facts f WHERE {where} LIMIT 1", params):
        return []
    query, vector = query[-MAX_QUERY_CHARACTERS:], None
    try:
        vector = scope.encoder.encode_query(query) if scope.encoder else None
    except EmbeddingError as error:
        logger.warning("Searching facts by words alone. %s", error)
    params = params | {
        "query": query,
        "limit": limit,
        "max_distance": 2.0 if max_distance is None else max_distance,
        "model": scope.encoder and scope.encoder.name,
        "dimensions": None if vector is None else len(vector),
        "vector": None if vector is None else HalfVec.of(vector),
    }
    return [read_fact(row) for row in scope.db.read(ranked_facts(scope.db.vector, where), params)]
