"""The async handles. Each operation is written once, in its blocking handle."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import Any, Self, Unpack, overload
from uuid import UUID

from pgmemory.aio.mirror import Mirror, mirror
from pgmemory.db.joined import Joinable
from pgmemory.models.checks import UserId
from pgmemory.models.message import Message
from pgmemory.models.results import SavedContext
from pgmemory.reader import Reader
from pgmemory.repositories.contexts import Contexts, Model
from pgmemory.repositories.cursors import LEASE_SECONDS, Consumer, Follower, checked_batch_size
from pgmemory.repositories.facts import Facts
from pgmemory.search.filters import OwnerFilters
from pgmemory.store import Store
from pgmemory.thread import Thread


class _AsyncReader:
    messages = mirror(Reader.messages)
    count = mirror(Reader.count)
    similar = mirror(Reader.similar)
    search = mirror(Reader.search)


class AsyncThread(Mirror[Thread], _AsyncReader):
    """A Thread whose operations are awaited."""

    add = mirror(Thread.add)
    add_many = mirror(Thread.add_many)
    get = mirror(Thread.get)
    update = mirror(Thread.update)
    remove = mirror(Thread.remove)
    pop = mirror(Thread.pop)
    clear = mirror(Thread.clear)
    window = mirror(Thread.window)
    info = mirror(Thread.info)
    set = mirror(Thread.set)
    delete = mirror(Thread.delete)

    @property
    def id(self) -> str:
        return self.sync.id

    @property
    def user_id(self) -> str | None:
        return self.sync.user_id

    @property
    def agent_id(self) -> str | None:
        return self.sync.agent_id

    @asynccontextmanager
    async def consume(
        self, consumer: str, *, limit: int = 100, lease: float | timedelta = LEASE_SECONDS
    ) -> AsyncIterator[list[Message]]:
        """`Thread.consume`, for `async with`."""
        worker = Consumer(self.sync._scope, self.id, consumer, lease)
        try:
            yield await self._run(worker.claim, checked_batch_size(limit))
            await self._run(worker.acknowledge)
        finally:
            await self._run(worker.release)

    async def follow(
        self,
        consumer: str,
        *,
        timeout: float | timedelta | None = None,
        lease: float | timedelta = LEASE_SECONDS,
    ) -> AsyncGenerator[Message, None]:
        """`Thread.follow`, for `async for`. It holds no thread while it waits."""
        follower = Follower(Consumer(self.sync._scope, self.id, consumer, lease), timeout)
        try:
            while True:
                if (message := await self._run(follower.step)) is not None:
                    yield message
                elif (pause := follower.pause()) is not None:
                    await asyncio.sleep(pause)
                else:
                    return
        finally:
            await self._run(follower.consumer.release)


class AsyncFacts(Mirror[Facts]):
    """`store.aio.facts`."""

    remember = mirror(Facts.remember)
    current = mirror(Facts.current)
    history = mirror(Facts.history)
    search = mirror(Facts.search)
    forget = mirror(Facts.forget)


class AsyncContexts(Mirror[Contexts]):
    """`store.aio.contexts`."""

    save = mirror(Contexts.save)
    history = mirror(Contexts.history)
    delete = mirror(Contexts.delete)

    @overload
    async def load(
        self, name: str, cls: None = None, *, user_id: UserId = ..., version: int | None = None
    ) -> SavedContext[Any]: ...

    @overload
    async def load(
        self, name: str, cls: type[Model], *, user_id: UserId = ..., version: int | None = None
    ) -> SavedContext[Model]: ...

    async def load(
        self,
        name: str,
        cls: type[Model] | None = None,
        *,
        user_id: UserId = ...,
        version: int | None = None,
    ) -> SavedContext[Any]:
        """`Contexts.load`."""
        return await self._run(lambda: self.sync.load(name, cls, user_id=user_id, version=version))


class AsyncStore(Mirror[Store], _AsyncReader):
    """`store.aio`. It works on any asyncio loop, and cancelling a call cancels its query.

    What only makes a handle (`for_user`, `thread`, `with_namespace`, `using`) is not awaited.
    """

    sql = mirror(Store.sql)
    maintain = mirror(Store.maintain)
    erase = mirror(Store.erase)
    close = mirror(Store.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    @property
    def url(self) -> str:
        return self.sync.url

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
    def user_id(self) -> str | None:
        return self.sync.user_id

    def for_user(self, user_id: str | UUID) -> "AsyncStore":
        return AsyncStore(self.sync.for_user(user_id))

    def ownerless(self) -> "AsyncStore":
        return AsyncStore(self.sync.ownerless())

    def thread(
        self, thread_id: str | None = None, *, user_id: UserId = ..., agent_id: str | None = None
    ) -> AsyncThread:
        return AsyncThread(self.sync.thread(thread_id, user_id=user_id, agent_id=agent_id))

    async def threads(
        self, *, limit: int | None = None, **filters: Unpack[OwnerFilters]
    ) -> list[AsyncThread]:
        return [AsyncThread(thread) for thread in await self._run(self.sync.threads, limit=limit, **filters)]

    def with_namespace(self, namespace: str, *, language: str | None = None) -> "AsyncStore":
        return AsyncStore(self.sync.with_namespace(namespace, language=language))

    def using(self, connection: Joinable) -> "AsyncStore":
        return AsyncStore(self.sync.using(connection))
