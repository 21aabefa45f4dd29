"""Each tenant's share of the threads on which async calls and HTTP requests run."""

import asyncio
from collections.abc import AsyncIterator, Hashable
from contextlib import AsyncExitStack, asynccontextmanager
from weakref import WeakValueDictionary

from pgmemory.db.shares import AT_ONCE

# A kind of call, and how many of it may run at once on one loop.
Limit = tuple[Hashable, int]

# More than the pool has connections, since a call may be waiting for an embedder instead.
TENANTS_WORKERS = 16

_queues: WeakValueDictionary[Hashable, asyncio.Semaphore] = WeakValueDictionary()


def for_reads(namespace: str, owner: str | None = None) -> tuple[Limit, ...]:
    own = [] if owner is None else [((namespace, "reader", owner), TENANTS_WORKERS * 3 // 4)]
    return *own, ((namespace, "reads"), TENANTS_WORKERS)


def for_writes(namespace: str, owner: str | None, thread_id: str | None) -> tuple[Limit, ...]:
    narrower = ("thread", thread_id, 2 * AT_ONCE), ("owner", owner, TENANTS_WORKERS // 2)
    limits = (((namespace, kind, name), count) for kind, name, count in narrower if name is not None)
    return *limits, ((namespace, "writes"), TENANTS_WORKERS)


@asynccontextmanager
async def turn(among: Hashable, *limits: Limit) -> AsyncIterator[None]:
    """Tasks wait here, and not on a thread, so that one kind cannot take every thread. The narrowest comes first."""
    loop = asyncio.get_running_loop()
    async with AsyncExitStack() as stack:
        for kind, count in limits:
            await stack.enter_async_context(_queues.setdefault((loop, among, kind), asyncio.Semaphore(count)))
        yield
