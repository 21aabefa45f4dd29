"""The threads on which async code runs the store's blocking calls."""

import asyncio
import contextvars
import os
import threading
from collections.abc import AsyncIterator, Callable, Hashable
from concurrent import futures
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from pgmemory.db.cancel import Cancellation
from pgmemory.db.shares import AT_ONCE

T = TypeVar("T")
# A kind of call, and how many of it may run at once on one loop.
Limit = tuple[Hashable, int]

# More than the pool has connections, since a call may be waiting for an embedder instead.
TENANTS_WORKERS = 16
# Enough for several tenants whose calls all wait. Threads are started as they are needed.
MAX_WORKERS = 96
# Calls in callers' transactions hold locks between calls, so none may wait for a worker. Their connections bound them.
MAX_JOINED_WORKERS = 1024
# How long a cancelled task waits to see its query rolled back.
ROLLBACK_SECONDS = 2

# On a worker: the event loop of the task that awaits it.
calling_loop: contextvars.ContextVar[asyncio.AbstractEventLoop] = contextvars.ContextVar("pgmemory_loop")


def for_reads(namespace: str) -> tuple[Limit, ...]:
    return (((namespace, "reads"), TENANTS_WORKERS),)


def for_writes(namespace: str, owner: str | None, thread_id: str | None) -> tuple[Limit, ...]:
    narrower = ("thread", thread_id, 2 * AT_ONCE), ("owner", owner, TENANTS_WORKERS // 2)
    limits = (((namespace, kind, name), count) for kind, name, count in narrower if name is not None)
    return *limits, ((namespace, "writes"), TENANTS_WORKERS)


class Turns:
    """Where tasks wait before they take a thread, so that those of one kind cannot take them all."""

    def __init__(self) -> None:
        self._queues: WeakValueDictionary[Hashable, asyncio.Semaphore] = WeakValueDictionary()

    @asynccontextmanager
    async def take(self, *limits: Limit) -> AsyncIterator[None]:
        """The narrowest comes first."""
        loop = asyncio.get_running_loop()
        async with AsyncExitStack() as stack:
            for kind, count in limits:
                await stack.enter_async_context(
                    self._queues.setdefault((loop, kind), asyncio.Semaphore(count))
                )
            yield


class Workers:
    """An executor of the store's own, so that it works on any event loop and starves none."""

    def __init__(self, size: int = MAX_WORKERS) -> None:
        self._size = size
        self.turns = Turns()
        # By process id: threads do not survive a fork.
        self._executors: dict[int, futures.ThreadPoolExecutor] = {}

    async def run(self, call: Callable[[], T]) -> T:
        """Await `call`. Cancelling the task cancels its query, and nothing more is written."""
        cancellation, context = Cancellation(), contextvars.copy_context()
        context.run(calling_loop.set, asyncio.get_running_loop())
        running = self._executor().submit(context.run, cancellation.run, call)
        try:
            return await asyncio.wrap_future(running)
        except asyncio.CancelledError:
            cancellation.requested.set()
            if not running.done():
                threading.Thread(target=_insist, args=(cancellation, running), daemon=True).start()
                for _ in range(ROLLBACK_SECONDS * 100):
                    if not cancellation.querying:
                        break
                    await asyncio.sleep(0.01)
            raise

    def close(self) -> None:
        if executor := self._executors.pop(os.getpid(), None):
            executor.shutdown(wait=False)

    def _executor(self) -> futures.ThreadPoolExecutor:
        pid = os.getpid()
        if (executor := self._executors.get(pid)) is None:
            executor = self._executors.setdefault(pid, futures.ThreadPoolExecutor(self._size, "pgmemory"))
        return executor


def _insist(cancellation: Cancellation, running: futures.Future[Any]) -> None:
    while not running.done():
        cancellation.cancel()
        futures.wait([running], timeout=0.05)
