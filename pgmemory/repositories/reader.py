"""The reads and searches that a store and a thread share."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from pgmemory.embedders.vectors import Floats
from pgmemory.models import checks
from pgmemory.models.message import Message
from pgmemory.models.results import Hit
from pgmemory.models.weights import SearchWeights
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.filters.filters import FilterArguments, Filters, message_filters
from pgmemory.queries.messages.messages import MessageQueries
from pgmemory.repositories.mirror import mirror
from pgmemory.repositories.tracing import traced
from pgmemory.search.hybrid import HybridSearch
from pgmemory.search.reranking import Reranker
from pgmemory.search.vector import VectorSearch


class Reader:
    """Queries over a namespace, or over one thread of it.

    Each takes the filters `id`, `thread_id`, `user_id`, `space_id`, `agent_id`, `role`, `cause_by` and
    `sent_from` (one value or several), `contains`, `since`, `until` and `metadata`.
    """

    def __init__(self, scope: Scope, thread_id: str | None = None) -> None:
        self._scope = scope
        self._thread_id = thread_id

    def messages(
        self,
        *,
        last: int | None = None,
        after: int | Message | None = None,
        before: int | Message | None = None,
        limit: int | None = None,
        offset: int = 0,
        **filters: Unpack[FilterArguments],
    ) -> list[Message]:
        """Messages, oldest first: all, the `last` ones, or the first `limit`.

        To page, pass the last message of a page as `after`; to scroll back, its first as `before`, with `last`.
        In one thread a `seq` will do. `offset` skips some at the end that is being read.

        Args:
            **filters: `id`, `thread_id`, `user_id`, `space_id`, `agent_id`, `role`, `cause_by` and `sent_from`, each
                one value or several; `contains`, `since`, `until` and `metadata`.

        Examples:
            >>> _ = store.thread("trip").add_many(["a", "b", "c"])
            >>> [message.content for message in store.messages(role="user", last=2)]
            ['b', 'c']
        """
        return MessageQueries(self._scope).read(
            self._filters(filters),
            last=last,
            after=after,
            before=before,
            limit=limit,
            offset=checks.whole_number(offset, "offset"),
        )

    def count(self, **filters: Unpack[FilterArguments]) -> int:
        """How many messages pass the filters."""
        return MessageQueries(self._scope).count(self._filters(filters))

    @traced("search_memory")
    def similar(
        self,
        query: str | Sequence[float] | Floats,
        *,
        max_distance: float | None = None,
        limit: int = 10,
        exact: bool = False,
        **filters: Unpack[FilterArguments],
    ) -> list[Hit]:
        """The messages nearest in meaning to a text or a vector, nearest first.

        Args:
            max_distance: Only those within this cosine distance, from 0 (the same) to 2.
            limit: The most hits, up to 10,000.
            exact: Measure every vector. Otherwise those that are almost surely too far are skipped.
            **filters: As for `messages`.

        Raises:
            InvalidInput: The store has no embedder, or the model cannot read the query.
            EmbeddingError: The model failed.
            Unavailable: Many messages in scope lack a vector. Run `maintain()`.

        Examples:
            >>> _ = store.thread().add_many(["green tea", "a hotel"])
            >>> [hit.passage for hit in store.similar("green tea", max_distance=0.1)]
            ['green tea']
        """
        return VectorSearch(self._scope).similar(
            query, self._filters(filters, searching=True), limit=limit, max_distance=max_distance, exact=exact
        )

    @traced("search_memory")
    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        max_distance: float | None = None,
        weights: SearchWeights | None = None,
        reranker: Reranker | None = None,
        **filters: Unpack[FilterArguments],
    ) -> list[Hit]:
        """The messages that best answer a query, by its words, its meaning and the turns around each match.

        Args:
            query: Any text. No character is an operator.
            limit: The most hits, up to 10,000.
            max_distance: Only those within this cosine distance, from 0 (the same) to 2.
            weights: How to rank.
            reranker: Any callable that scores a list of (query, text) pairs.
            **filters: As for `messages`.

        Examples:
            >>> _ = store.thread().add_many(["green tea", "a hotel"])
            >>> store.search("hotels")[0].passage
            'a hotel'
        """
        return HybridSearch(self._scope).search(
            query,
            self._filters(filters, searching=True),
            limit=limit,
            max_distance=max_distance,
            weights=weights,
            reranker=reranker,
        )

    def _filters(self, arguments: Mapping[str, Any], *, searching: bool = False) -> Filters:
        owner = self._scope.owner.searching if searching and self._thread_id is None else self._scope.owner
        filters = message_filters(self._scope.namespace, owner, self._scope.local(arguments), self._thread_id)
        return filters.standing() if searching else filters


class AsyncReader:
    messages = mirror(Reader.messages)
    count = mirror(Reader.count)
    similar = mirror(Reader.similar)
    search = mirror(Reader.search)
