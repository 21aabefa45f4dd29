"""Facts: long-term knowledge that can be superseded, and asked about as of any time."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date, datetime, timedelta
from typing import Any, Unpack

from pgmemory.db.session import Session
from pgmemory.errors import InvalidInput, NotFound
from pgmemory.models import checks
from pgmemory.models.checks import UserId
from pgmemory.models.message import Message
from pgmemory.models.results import Fact, Source
from pgmemory.prompts.intent import shortened
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.facts.facts import (
    FactFilters,
    fact_filters,
    get_fact,
    list_facts,
    read_sources,
)
from pgmemory.queries.facts.remembering import (
    Statement,
    require_own_fact,
    set_pinned,
    write_fact,
)
from pgmemory.queries.messages.derived import as_stored_now, require_unchanged
from pgmemory.queries.messages.forgetting import forget_fact
from pgmemory.queries.messages.threads import ThreadKey, ThreadQueries
from pgmemory.repositories.mirror import Mirror, mirror, mirror_write
from pgmemory.repositories.tracing import traced
from pgmemory.search.facts import rank_facts

Moment = datetime | date | str


class Facts:
    """`store.facts`. A fact belongs to a user or a space, an agent and an application, any of which may be absent.

    Reads take the filters `user_id`, `space_id`, `agent_id`, `application_id` and `key` (each one value or several)
    and `metadata`.
    """

    def __init__(self, scope: Scope, thread: ThreadKey | None = None) -> None:
        self._scope, self._thread = scope, thread

    @traced("upsert_memory")
    def remember(
        self,
        content: str,
        *,
        user_id: UserId = ...,
        agent_id: str | None = None,
        application_id: str | None = None,
        key: str | None = None,
        valid_from: Moment | None = None,
        metadata: Mapping[str, Any] | None = None,
        source: Message | None = None,
        ttl: float | timedelta | None = None,
        pinned: bool | None = None,
        replaces: str | None = None,
    ) -> Fact:
        """Store a fact, and give it back. Repeating one adds nothing.

        Args:
            key: The fact supersedes its owner's earlier fact with this key.
            valid_from: When it begins to hold, past or future. By default when its source was said, or now.
            metadata: Merged into what the fact has already.
            source: The message that it came from. The fact has that message's owner, unless another is named, and
                goes when the message expires, is edited or is removed.
            ttl: Seconds, from when it begins to hold, or from now if that is later.
            pinned: It is in every recall. Left out, it is as for the fact that this one repeats or supersedes.
            replaces: The id of a fact to supersede whatever its key, and whose owner and key it takes by default.

        Raises:
            NotFound: There is no fact with the id in `replaces`.
            Conflict: The source has been edited or removed since it was read.

        Examples:
            >>> for city in ("Paris", "Lisbon"):
            ...     _ = store.facts.remember(f"Lives in {city}", user_id="ana", key="home")
            >>> [fact.content for fact in store.facts.current(user_id="ana")]
            ['Lives in Lisbon']
        """
        if source is not None and not isinstance(source, Message):
            raise InvalidInput(
                f"source must be the Message that the fact came from, not a {type(source).__name__}"
            )
        scope = self._scope.for_user(user_id)
        if self._thread and not scope.owner.restricted and source is None and replaces is None:
            scope = scope.as_owner(ThreadQueries(scope).owner(self._thread))
        if source is not None:
            source = as_stored_now(scope, source).model_copy(update={"content": source.content})
            self._scope.owner.require_source(source)
        if replaces is not None and scope.owner.is_general:
            Facts(scope).get(replaces)  # to SQL, no user means any
        said = Statement.of(
            content,
            user_id=scope.owner.user_id,
            space_id=scope.owner.space_id,
            visitor_thread_id=None,
            agent_id=agent_id,
            application_id=application_id,
            key=key,
            **scope.local({"valid_from": valid_from}),
            metadata=metadata,
            source=source,
            ttl=ttl,
            pinned=pinned,
            replaces=replaces,
        )
        scope = scope.with_model()
        [vectors] = scope.vectors_for_write([said.content])

        def work(session: Session) -> Fact:
            visit = scope.owner.visit
            if visit is not None and not ThreadQueries(scope).hold_visit(session, ThreadKey(visit)):
                visit = None
            if replaces is not None:
                require_own_fact(scope, session, replaces)
            fact = write_fact(scope, session, replace(said, visitor_thread_id=visit), vectors)
            if source is not None:
                require_unchanged(scope, session, source)
            if pinned is not None or metadata:  # which change a fact that is only repeated
                require_own_fact(scope, session, fact.id)
            return fact

        with scope.writing("fact", scope.owner.key, said.replaces or said.key or said.content):
            return self._scope.db.transaction(work, idempotent=True)

    def get(self, fact_id: str) -> Fact:
        """The fact with this id, current or not; or NotFound."""
        if fact := get_fact(self._scope, _id(fact_id)):
            return fact
        raise NotFound(f"there is no fact {fact_id!r}; it may have been forgotten, or have expired")

    def sources(self, fact_ids: str | Iterable[str]) -> list[Source]:
        """The messages in which one fact or several were said or ended, oldest first."""
        ids = (
            [fact_ids]
            if isinstance(fact_ids, str)
            else checks.listed(fact_ids, "fact_ids", checks.MAX_FILTER_VALUES)
        )
        return read_sources(self._scope, [_id(each) for each in ids])

    def current(self, *, as_of: Moment | None = None, **filters: Unpack[FactFilters]) -> list[Fact]:
        """The facts that hold now, or that held at `as_of`; oldest first."""
        return list_facts(
            self._scope,
            *fact_filters(
                self._scope.namespace, self._scope.owner, filters, **self._scope.local({"as_of": as_of})
            ),
        )

    def history(self, **filters: Unpack[FactFilters]) -> list[Fact]:
        """Every fact, superseded or not; oldest first."""
        return list_facts(
            self._scope, *fact_filters(self._scope.namespace, self._scope.owner, filters, any_time=True)
        )

    @traced("search_memory")
    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        max_distance: float | None = None,
        as_of: Moment | None = None,
        **filters: Unpack[FactFilters],
    ) -> list[Fact]:
        """Current facts by meaning and words, best first.

        With `max_distance`, a fact must be that near in meaning or share a word with the query.

        Examples:
            >>> _ = store.facts.remember("Lives in Lisbon")
            >>> store.facts.search("Lisbon")[0].content
            'Lives in Lisbon'
        """
        where, params = fact_filters(
            self._scope.namespace, self._scope.owner.searching, filters, **self._scope.local({"as_of": as_of})
        )
        limit = checks.whole_number(limit, "limit", checks.MAX_HITS)
        max_distance = checks.optional_distance(max_distance, "max_distance")
        scope, query = self._scope.with_model(), shortened(checks.text(query, "query"))
        vector = scope.vector_for_search(query)
        return [
            each.fact
            for each in rank_facts(
                scope, where, params, query, vector, limit=limit, max_distance=max_distance
            )
        ]

    @traced("update_memory")
    def pin(self, fact_id: str, pinned: bool = True) -> Fact:
        """Put a fact into every recall, or with False take it out. Its sources and its expiry stay as they are.

        Raises:
            NotFound: There is no such fact.
        """
        checks.flag(pinned, "pinned")
        with self._scope.writing("fact", self._scope.owner.key, _id(fact_id)):
            set_pinned(self._scope, self.get(fact_id).id, pinned)
        return self.get(fact_id)

    @traced("delete_memory")
    def forget(self, fact_id: str, *, restore: bool = False) -> bool:
        """Delete a fact for good. Its sources and their replies stay in their threads, and leave recall and summaries.

        What it superseded stays superseded, or with `restore` holds again.

        Examples:
            >>> store.facts.forget(store.facts.remember("Likes rain").id)
            True
        """
        with self._scope.writing("fact", self._scope.owner.key, _id(fact_id)):
            return forget_fact(self._scope, fact_id, restore=restore)


def _id(fact_id: str) -> str:
    return checks.identifier(fact_id, "the fact's id")


class AsyncFacts(Mirror[Facts]):
    """`store.aio.facts`."""

    remember = mirror_write(Facts.remember)
    get = mirror(Facts.get)
    sources = mirror(Facts.sources)
    current = mirror(Facts.current)
    history = mirror(Facts.history)
    search = mirror(Facts.search)
    pin = mirror_write(Facts.pin)
    forget = mirror_write(Facts.forget)
