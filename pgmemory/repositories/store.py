"""The store, and connecting to one."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import partial
from typing import Any, Self, Unpack
from uuid import UUID
from zoneinfo import ZoneInfo

from sqlalchemy import Engine

from pgmemory.admin.erasure import Erased, erase
from pgmemory.db.borrowed import is_async
from pgmemory.db.joined import AsyncJoinable, Joinable, Joined, new_transaction
from pgmemory.db.opening import open_pool
from pgmemory.db.shares import in_block
from pgmemory.db.target import POOL_SIZE, Location
from pgmemory.db.workers import calling_loop
from pgmemory.embedders.resolve import chosen
from pgmemory.errors import InvalidInput
from pgmemory.learning.runner import TIMEOUT, LearnCounts, Policy, Runner
from pgmemory.models import checks
from pgmemory.models.checks import SpaceId, UserId
from pgmemory.models.learning import Learner
from pgmemory.models.message import Message, new_id, searched_text
from pgmemory.models.results import Recalled, ThreadInfo
from pgmemory.models.window import TokenCounter, estimate_tokens
from pgmemory.prompts.intent import queries_for
from pgmemory.queries.base.owner import GENERAL, Owner
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.facts.learning_state import retry_failed
from pgmemory.queries.indexing.namespaces import LanguageSetup, NamespaceQueries
from pgmemory.queries.messages.threads import ThreadFilters, ThreadKey, ThreadQueries
from pgmemory.queries.user_sql.totals import totals
from pgmemory.queries.user_sql.user_sql import TIMEOUT_SECONDS, Parameters, Statement, run_query
from pgmemory.repositories.contexts import AsyncContexts, Contexts
from pgmemory.repositories.facts import AsyncFacts, Facts
from pgmemory.repositories.fairness import turn
from pgmemory.repositories.items import AsyncItems, Items
from pgmemory.repositories.mirror import Mirror, mirror, mirror_write
from pgmemory.repositories.queue import AsyncQueue, Queue
from pgmemory.repositories.reader import AsyncReader, Reader
from pgmemory.repositories.thread import AsyncThread, MessageLike, Thread
from pgmemory.repositories.tracing import traced
from pgmemory.search.audience import Audience
from pgmemory.search.recall import Budget, recall
from pgmemory.transcripts import turns
from pgmemory.upkeep import retention
from pgmemory.upkeep.maintenance import Maintained, Maintenance, Progress


def connect(
    url: Location = None,
    *,
    namespace: str | None = None,
    embedder: Any = ...,
    language: str | None = None,
    migrate: bool = True,
    temporary: bool = False,
    defer_embedding: bool = False,
) -> "Store":
    """Open a store.

    Args:
        url: A PostgreSQL URL, a SQLAlchemy Engine, or a folder for the embedded server. By default
            $PGMEMORY_URL, else the embedded server in the user's data folder.
        namespace: The tenant. By default $PGMEMORY_NAMESPACE, else "default".
        embedder: A model (see `Embedder`), a model's name, or None for no vectors. By default
            $PGMEMORY_EMBEDDER, else the namespace's model; a new one's is a small English model that runs
            locally.
        language: Sets the language in which the namespace's words are stemmed; a new one's is English.
        migrate: Create or upgrade the schema if it needs it.
        temporary: Run an embedded server in a new folder. Closing the store stops it, and deletes the folder.
        defer_embedding: `add` does not wait for the model. A `Maintainer` adds the vectors, and `similar`
            accepts the lag.

    Raises:
        Unavailable: The server cannot be reached or started.
        SchemaOutdated: The schema is newer than this pgmemory, or is older and may not be migrated.

    Examples:
        >>> with pgmemory.connect(store.url, namespace="acme") as acme:
        ...     acme.namespace
        'acme'
    """
    if temporary and url is not None:
        raise InvalidInput("a temporary store has a folder of its own; give either a url or temporary=True")
    if namespace is None:
        namespace = os.environ.get("PGMEMORY_NAMESPACE") or "default"
    namespace = checks.identifier(namespace, "namespace")
    encoder = chosen(embedder)
    pool = open_pool(url, migrate=migrate, temporary=temporary)
    scope = Scope(pool, namespace, encoder, pool, defer_embedding=defer_embedding)
    try:
        if language is not None:
            NamespaceQueries(scope).set_language(language)
    except BaseException:
        pool.close()
        raise
    return Store(scope, language, owns_pool=True)


class Store(Reader, Queue):
    """One namespace of a database, from `connect()`. Threads, tasks and forked processes can share it."""

    def __init__(self, scope: Scope, language: str | None = None, *, owns_pool: bool = False) -> None:
        super().__init__(scope)
        self._language = language
        self._owns_pool = owns_pool

    def __repr__(self) -> str:
        owner = self._scope.owner
        return f"<Store {self.namespace!r}{f' for {owner}' if owner.restricted else ''}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @property
    def url(self) -> str:
        """A URL that psql and psycopg accept. It holds the password, if there is one."""
        return self._scope.pool.target.url

    @property
    def engine(self) -> Engine:
        """A SQLAlchemy engine on the same database, for pandas or the ORM: the one given to `connect()`, if any."""
        self._scope.owner.require_operator("the engine")
        return self._scope.pool.target.callers_engine

    @property
    def namespace(self) -> str:
        """The tenant's name."""
        return self._scope.namespace

    @property
    def facts(self) -> Facts:
        """The facts that this store reaches."""
        return Facts(self._scope)

    @property
    def contexts(self) -> Contexts:
        """The saved contexts."""
        return Contexts(self._scope)

    @property
    def items(self) -> Items:
        """The key-value store."""
        return Items(self._scope)

    @property
    def aio(self) -> "AsyncStore":
        """The same store, with every operation awaitable."""
        return AsyncStore(self)

    @property
    def user_id(self) -> str | None:
        """The user whose store this is, if it is from `for_user`."""
        return self._scope.owner.user_id

    @property
    def space_id(self) -> str | None:
        """The space whose store this is, if it is from `space`."""
        return self._scope.owner.space_id

    def for_user(
        self,
        user_id: str | UUID,
        *,
        spaces: Iterable[str] | None = None,
        timezone: str | ZoneInfo | None = None,
    ) -> "Store":
        """A store that reaches only this user's rows. It is a handle on the same connections, and costs nothing.

        Args:
            spaces: The spaces that the user is in. `recall`, `search`, `similar` and `facts.search` read those too.
            timezone: Such as "America/Los_Angeles". Days in a query, in a block and for a learner are that zone's.

        Raises:
            InvalidInput: The id is None or empty, or this store is another user's or lacks one of the spaces.

        Examples:
            >>> _ = store.for_user("ana").thread().add("My PIN is 4711")
            >>> store.for_user("bob").count()
            0
        """
        return self._reading(self._scope.owner.for_user(checks.user_id(user_id)), spaces, timezone)

    def space(self, space_id: str | UUID) -> "Store":
        """A store that reaches only this space's rows.

        From a user's store, it must be one of the user's spaces. The user then reads all of it and adds to it as
        an author, but edits and deletes only what they wrote.

        Examples:
            >>> _ = store.space("handbook").facts.remember("Refunds take 30 days")
            >>> store.for_user("ana", spaces=["handbook"]).recall("refunds").facts[0].space_id
            'handbook'
        """
        return self._as(self._scope.owner.in_space(checks.space_id(space_id)))

    def ownerless(
        self, *, spaces: Iterable[str] | None = None, timezone: str | ZoneInfo | None = None
    ) -> "Store":
        """A store for visitors who have no login. It reaches the general rows, and searches `spaces` too.

        A thread that it begins is a visitor's: only its id finds it, and what is learned from it. `recall` gives
        those facts when the id is its `outside` or `within`.

        Examples:
            >>> _ = store.ownerless().thread("visit").add("I live at 4 Quince Lane")
            >>> store.ownerless().search("Quince")
            []
        """
        return self._reading(self._scope.owner.as_visitor(), spaces, timezone)

    def _reading(self, owner: Owner, spaces: Iterable[str] | None, timezone: object) -> "Store":
        if spaces is not None:
            owner = owner.reading(checks.spaces(spaces), given_by=self._scope.owner)
        return self._as(owner, timezone)

    def _as(self, owner: Owner, timezone: object = None) -> "Store":
        return Store(self._scope.as_owner(owner).in_zone(timezone), self._language)

    def thread(
        self,
        thread_id: str | None = None,
        *,
        user_id: UserId = ...,
        agent_id: str | None = None,
        application_id: str | None = None,
    ) -> Thread:
        """A handle on a thread, which its first write creates. With no id, it gets a new one.

        A user's handle raises Conflict on another's thread, and on an ownerless one that holds messages.
        An application's handle does when it writes to another application's thread.

        Args:
            thread_id: Up to 512 bytes. All users of the namespace share one set of ids.
            user_id: Short for `store.for_user(user_id).thread(...)`.
            agent_id: Given to the thread, and to the messages that name none.
            application_id: Marks the thread as that application's.

        Examples:
            >>> store.thread("trip", user_id="ana").add("Hello").user_id
            'ana'
        """
        key = ThreadKey(
            new_id() if thread_id is None else checks.identifier(thread_id, "the thread's id"),
            checks.optional_identifier(agent_id, "agent_id"),
            checks.optional_identifier(application_id, "application_id"),
        )
        return Thread(self._scope.for_user(user_id), key)

    def threads(
        self, *, limit: int | None = None, offset: int = 0, **filters: Unpack[ThreadFilters]
    ) -> list[Thread]:
        """Handles on the threads, most recently active first.

        The filters are `user_id`, `space_id`, `agent_id`, `application_id` and `metadata`.

        Examples:
            >>> store.thread("trip").set(metadata={"open": True})
            >>> [thread.id for thread in store.threads(metadata={"open": True})]
            ['trip']
        """
        keys = ThreadQueries(self._scope).keys(filters, *_page(limit, offset))
        return [Thread(self._scope.for_user(user_id or ...), key) for key, user_id in keys]

    def thread_infos(
        self, *, limit: int | None = None, offset: int = 0, **filters: Unpack[ThreadFilters]
    ) -> list[ThreadInfo]:
        """What `info()` gives for each of `threads()`, in one query."""
        return ThreadQueries(self._scope).infos(filters, *_page(limit, offset))

    @traced("search_memory")
    def recall(
        self,
        query: str | Iterable[MessageLike],
        *,
        user_id: UserId = ...,
        agent_id: str | None = None,
        application_id: str | None = None,
        earlier: Iterable[MessageLike] = (),
        unmarked: bool = False,
        all_users: bool = False,
        within: str | None = None,
        outside: str | None = None,
        limit: int = 20,
        max_tokens: int = 1000,
        count_tokens: TokenCounter = estimate_tokens,
        max_distance: float | None = None,
        explain: bool = False,
    ) -> Recalled:
        """The pinned facts, then the facts and past messages that bear on a query, and a block that quotes them.

        Args:
            query: A text, or the messages that the model is about to see. Their latest request is then the query,
                with the turns before it if it is a follow-up, and none of their texts is recalled.
            earlier: Turns before those messages that the model will not see. They only explain a follow-up.
            user_id: With no user or space it reaches only the general rows, unless `all_users`: what it gives is
                for a model.
            agent_id: Leave out other agents' and applications'; with no user, also what has none, unless
                `unmarked` is true.
            application_id: See `agent_id`.
            within: A thread's id. Recall only from that thread.
            outside: A thread's id. Recall no message of it. With either, a visitor's facts are recalled.
            limit: How many facts and how many messages at most.
            max_tokens: The size of the block.
            max_distance: The cosine distance beyond which a text is unrelated. By default, the model's own.
            explain: Also fill `considered`, which takes a second search.

        Examples:
            >>> ana = store.for_user("ana")
            >>> _ = ana.thread().add("I need a hotel")
            >>> ana.recall("Which hotel?").hits[0].passage
            'I need a hotel'
        """
        owner = self._scope.owner.for_user(user_id)
        if all_users:
            owner.require_operator("all_users=True")
        audience = Audience(
            agent_id=checks.optional_identifier(agent_id, "agent_id"),
            application_id=checks.optional_identifier(application_id, "application_id"),
            unmarked=unmarked,
            within=checks.optional_identifier(within, "within"),
            outside=checks.optional_identifier(outside, "outside"),
        )
        if not all_users:
            owner = owner if owner.restricted else GENERAL
            owner = owner.visiting(audience.within or audience.outside)
        if not callable(count_tokens):
            raise InvalidInput("count_tokens must be a function from a text to its number of tokens")
        budget = Budget(
            limit=checks.whole_number(limit, "limit", checks.MAX_HITS),
            max_tokens=checks.whole_number(max_tokens, "max_tokens"),
            count_tokens=count_tokens,
        )
        asked = turns.without_blocks([query] if isinstance(query, str | Message) else query)
        prompt = [] if isinstance(query, str) else asked
        return recall(
            self._scope.as_owner(owner.searching),
            audience,
            queries_for([*turns.without_blocks(earlier), *asked]),
            [searched_text(message) for message in prompt],
            budget,
            checks.optional_distance(max_distance, "max_distance"),
            explain=checks.flag(explain, "explain"),
        )

    def embed(self, text: str) -> list[float]:
        """The unit vector that a search would use for this query."""
        encoder = self._scope.with_model().require_encoder()
        if (vector := encoder.encode_query(checks.text(text, "text"))) is None:
            raise InvalidInput(
                f"{encoder.name} has no vector for this text, which is blank or unreadable to it"
            )
        return list(vector.tolist())

    def namespaces(self) -> list[str]:
        """Every namespace that holds something and that this role may see, the busiest first."""
        self._scope.owner.require_operator("namespaces()")
        return NamespaceQueries(self._scope).all()

    def stats(self, *, user_id: UserId = ..., timeout: float | None = None) -> dict[str, Any]:
        """The counts of threads, messages, tool calls, facts and so on: the namespace's, or one user's."""
        self._scope.owner.require_operator("stats()")
        return totals(self._scope, self._scope.owner.for_user(user_id).user_id, timeout)

    def with_namespace(self, namespace: str, *, language: str | None = None) -> "Store":
        """Another tenant, on the same connections. If it is new, it takes the language given to `connect()`."""
        store = self._in_namespace(namespace, language)
        if store._scope.setup is not None:
            store._scope.setup()
        return store

    def _in_namespace(self, namespace: str, language: str | None) -> "Store":
        """It runs no statement."""
        scope = replace(self._scope, namespace=checks.identifier(namespace, "namespace"), setup=None)
        if language is not None:
            scope.owner.require_operator("setting a language")
        if (wanted := self._language if language is None else checks.label(language, "language")) is not None:
            scope = replace(
                scope, setup=LanguageSetup(scope.unrestricted, wanted, only_if_new=language is None)
            )
        return Store(scope, self._language)

    def using(self, connection: Joinable) -> "Store":
        """The store inside the caller's transaction, on a psycopg connection or a SQLAlchemy one or Session.

        It never commits. A thread that it writes to is held until the caller's transaction ends.

        Raises:
            InvalidInput: The connection is not psycopg's.

        Examples:
            >>> with store.engine.connect() as connection:
            ...     _ = store.using(connection).thread("trip").add("Booked")
            ...     connection.rollback()
            >>> store.count()
            0
        """
        if is_async(connection):
            raise InvalidInput(
                "this connection is async; use store.aio.using(connection), and await each call"
            )
        return self._joined(connection)

    @contextmanager
    def transaction(self) -> Iterator["Store"]:
        """`with` a store whose calls commit together at the end of the block, or not at all. Keep it short.

        Examples:
            >>> with store.transaction() as atomic:
            ...     said = atomic.thread("trip").add("I moved to Lisbon")
            ...     fact = atomic.facts.remember("Lives in Lisbon", source=said)
        """
        if self._scope.database is not self._scope.pool:
            raise InvalidInput("this store is in a transaction already")
        if self._scope.setup is not None:
            self._scope.setup()
        with new_transaction(self._scope.pool, self.namespace) as connection:
            yield self._joined(connection)

    def _joined(self, connection: "Joinable | AsyncJoinable") -> "Store":
        return Store(replace(self._scope, database=Joined(connection, self._scope.pool)), self._language)

    def sql(
        self,
        statement: Statement,
        params: Parameters = None,
        *,
        timeout: float | timedelta | None = TIMEOUT_SECONDS,
        all_namespaces: bool = False,
    ) -> list[dict[str, Any]]:
        """The rows of one query, as text or a Core select.

        The views show this namespace, or with `all_namespaces` every one that the role may see, as the tables do.
        A dict of `params` fills :name or %(name)s, and a list fills %s. It runs read-only and in UTC; under
        `using()`, it sees the caller's uncommitted writes and leaves that transaction as it was.
        That guards against slips, not attackers: never expose it to a model or a web page.

        Raises:
            InvalidInput: The statement is faulty or writes, or this is a user's store.
            Unavailable: It ran for longer than `timeout` seconds.

        Examples:
            >>> store.sql("SELECT count(*) FROM pgmemory.live_messages WHERE role = :role", {"role": "user"})
            [{'count': 0}]
        """
        return run_query(self._scope, statement, params, timeout, all_namespaces=all_namespaces).mappings()

    def maintain(
        self,
        *,
        all_namespaces: bool = False,
        drop_old_vectors: bool = False,
        progress: Progress | None = None,
    ) -> Maintained:
        """Delete what expired or is past retention, embed what lacks a vector, and bring indexes up to date.

        It is safe beside any other work. `drop_old_vectors` then deletes the vectors of other models.
        `progress(step, done, total)` is called as it goes.

        Raises:
            EmbeddingError: The model failed. What was embedded before that is kept.

        Examples:
            >>> store.maintain()["expired"]
            0
        """
        self._scope.owner.require_operator("maintain()")
        self._scope.require_own_transactions("maintain()")
        return Maintenance(self._scope, progress).run(
            all_namespaces=all_namespaces, drop_old_vectors=drop_old_vectors
        )

    @traced("upsert_memory")
    def learn(
        self,
        learner: Learner,
        *,
        since: datetime | date | str | None = None,
        timeout: float = TIMEOUT,
        progress: Progress | None = None,
    ) -> LearnCounts:
        """Turn the turns that have not been learned into facts and summaries, now.

        A user's or a space's store does its own threads.

        Args:
            learner: Any callable, sync or async, from a `Batch` to a `Learned`. It may be called from several threads.
                An async one runs on one event loop, which under `aio.learn` is the caller's.
            since: Turns before this time are passed over, for good.
            timeout: The seconds that one call to the learner may take.
            progress: Called with (step, done, total) as it goes.

        Returns:
            Counts. A batch that fails is tried once a call, counted as "failed", and shown in `learning_backlog`.
            A short Retry-After is waited for.

        Examples:
            >>> _ = store.thread("chat").add("Hello")
            >>> store.learn(lambda batch: pgmemory.learning.Learned(summary="A greeting"))["batches"]
            1
        """
        if self._scope.owner.is_general or self._scope.owner.is_member:
            self._scope.owner.require_operator("learn()")
        self._scope.require_own_transactions("learn()")
        policy = Policy(
            since=checks.optional_moment(since, "since"),
            timeout=checks.seconds(timeout, "timeout"),
            loop=calling_loop.get(None),
        )
        runner = Runner(learner, policy)
        try:
            runner.submit(self._scope)
            return runner.collect(
                wait=True, report=(lambda done: progress("Learning", done, None)) if progress else None
            )
        finally:
            runner.stop()

    def retry_learning(self) -> int:
        """Have the loop try every failed and parked batch again, and count them."""
        self._scope.owner.require_operator("retry_learning()")
        return retry_failed(self._scope)

    def set_retention(self, days: int | None, *, keep_facts: bool = False) -> None:
        """Have upkeep delete the messages of this namespace's conversations once they are `days` old. None ends that.

        What came from them goes too, but for facts with `keep_facts`. Documents, items, saved contexts, jobs that wait
        or have failed, and facts with no source stay. Nothing is deleted until `maintain()` or a `Maintainer` runs.

        Examples:
            >>> _ = store.thread("old").add("Hello", created_at="2020-01-01")
            >>> store.set_retention(days=90)
            >>> store.maintain()["expired"]
            1
        """
        self._scope.owner.require_operator("set_retention()")
        retention.set_policy(self._scope, retention.Policy.of(days, keep_facts))

    @traced("delete_memory")
    def erase(
        self, *, user_id: UserId = ..., space_id: SpaceId = ..., whole_namespace: bool = False
    ) -> Erased:
        """Delete everything of one user, one space or, with `whole_namespace=True`, this namespace, in one transaction.

        Raises:
            InvalidInput: None of the three is named, or more than one is.

        Examples:
            >>> _ = store.for_user("ana").thread().add("Hello")
            >>> store.erase(user_id="ana")
            {'threads': 1, 'messages': 1, 'facts': 0, 'contexts': 0}
        """
        if whole_namespace is True:
            self._scope.owner.require_operator("erasing the namespace")
        erased = self._scope.owner.for_user(user_id).in_space(space_id)
        if erased.is_member:
            raise InvalidInput(f"erase() takes a user or a space, not {erased}; call it for one of the two")
        if [erased.user_id is not None, erased.space_id is not None, whole_namespace is True].count(
            True
        ) != 1:
            raise InvalidInput(
                "erase() needs exactly one of a user_id, a space_id and whole_namespace=True, with the store's own"
            )
        return erase(self._scope, erased)

    def close(self) -> None:
        """Close the connections. On a store that another store gave, which borrows them, it does nothing."""
        if self._owns_pool:
            self._scope.pool.close()


class AsyncStore(Mirror[Store], AsyncReader, AsyncQueue):
    """`store.aio`. It works on any asyncio loop, and cancelling a call cancels its query.

    What only makes a handle (`for_user`, `space`, `thread`, `with_namespace`, `using`) is not awaited.

    Examples:
        >>> asyncio.run(store.aio.thread("trip").add("Hello")).seq
        1
    """

    thread_infos = mirror(Store.thread_infos)
    recall = mirror(Store.recall)
    embed = mirror(Store.embed)
    namespaces = mirror(Store.namespaces)
    stats = mirror(Store.stats)
    sql = mirror(Store.sql)
    maintain = mirror(Store.maintain)
    learn = mirror(Store.learn)
    retry_learning = mirror_write(Store.retry_learning)
    set_retention = mirror_write(Store.set_retention)
    erase = mirror_write(Store.erase)
    close = mirror(Store.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    @property
    def url(self) -> str:
        return self.sync.url

    @property
    def engine(self) -> Engine:
        return self.sync.engine

    @property
    def namespace(self) -> str:
        return self.sync.namespace

    @property
    def facts(self) -> AsyncFacts:
        return AsyncFacts(self.sync.facts)

    @property
    def contexts(self) -> AsyncContexts:
        return AsyncContexts(self.sync.contexts)

    @property
    def items(self) -> AsyncItems:
        return AsyncItems(self.sync.items)

    @property
    def user_id(self) -> str | None:
        return self.sync.user_id

    @property
    def space_id(self) -> str | None:
        return self.sync.space_id

    def for_user(
        self,
        user_id: str | UUID,
        *,
        spaces: Iterable[str] | None = None,
        timezone: str | ZoneInfo | None = None,
    ) -> "AsyncStore":
        return AsyncStore(self.sync.for_user(user_id, spaces=spaces, timezone=timezone))

    def space(self, space_id: str | UUID) -> "AsyncStore":
        return AsyncStore(self.sync.space(space_id))

    def ownerless(
        self, *, spaces: Iterable[str] | None = None, timezone: str | ZoneInfo | None = None
    ) -> "AsyncStore":
        return AsyncStore(self.sync.ownerless(spaces=spaces, timezone=timezone))

    def thread(
        self,
        thread_id: str | None = None,
        *,
        user_id: UserId = ...,
        agent_id: str | None = None,
        application_id: str | None = None,
    ) -> AsyncThread:
        return AsyncThread(
            self.sync.thread(thread_id, user_id=user_id, agent_id=agent_id, application_id=application_id)
        )

    async def threads(
        self, *, limit: int | None = None, offset: int = 0, **filters: Unpack[ThreadFilters]
    ) -> list[AsyncThread]:
        return [
            AsyncThread(thread)
            for thread in await self._run(self.sync.threads, limit=limit, offset=offset, **filters)
        ]

    def with_namespace(self, namespace: str, *, language: str | None = None) -> "AsyncStore":
        """`Store.with_namespace`. The language is set by the handle's first call."""
        return AsyncStore(self.sync._in_namespace(namespace, language))

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator["AsyncStore"]:
        """`Store.transaction`, for `async with`."""
        # The block holds a connection, so no step of it waits for a worker that others can keep busy.
        workers, stack, lock = self.sync._scope.pool.joined_workers, ExitStack(), threading.Lock()

        def begin() -> Store:
            with lock:
                return stack.enter_context(self.sync.transaction())

        def end(error: BaseException | None = None) -> None:
            with lock:
                stack.__exit__(None if error is None else type(error), error, None)

        try:
            async with turn(workers, (self.namespace, POOL_SIZE)):
                atomic = await workers.run(begin)
            with in_block():
                yield AsyncStore(atomic)
            await workers.run(end)
        except BaseException as error:
            await asyncio.shield(workers.run(partial(end, error)))
            raise

    def using(self, connection: "Joinable | AsyncJoinable") -> "AsyncStore":
        """`Store.using`, also on psycopg's AsyncConnection, or SQLAlchemy's AsyncConnection or AsyncSession."""
        return AsyncStore(self.sync._joined(connection))


def _page(limit: int | None, offset: int) -> tuple[int | None, int]:
    return checks.optional_whole_number(limit, "limit"), checks.whole_number(offset, "offset")
