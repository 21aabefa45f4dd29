"""What only the dashboard's operator does."""

from typing import Any

from pgmemory.models.results import Fact, Hit
from pgmemory.queries.facts.facts import mark_as_operators
from pgmemory.queries.queue import deliveries
from pgmemory.repositories.facts import Facts
from pgmemory.repositories.store import Store
from pgmemory.search.hybrid import HybridSearch


def state(facts: Facts, content: str, **options: Any) -> Fact:
    """`facts.remember`, noting that an operator said so."""
    fact = facts.remember(content, **options)
    mark_as_operators(facts._scope.unrestricted, fact.id)
    return fact


def retry_all(store: Store, consumer: str) -> None:
    deliveries.retry_all(store._scope, consumer)


def search_withdrawn_too(store: Store, query: str, limit: int, filters: dict[str, Any]) -> list[Hit]:
    return HybridSearch(store._scope).search(
        query, store._filters(filters), limit=limit, max_distance=None, weights=None, reranker=None
    )
