"""Making an awaitable method out of a blocking one, with its signature."""

import functools
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, TypeVar

from pgmemory.db.joined import Joined
from pgmemory.db.shares import is_in_block
from pgmemory.queries.base.scope import Scope
from pgmemory.repositories.fairness import TENANTS_WORKERS, Limit, for_reads, for_writes, turn

P = ParamSpec("P")
R = TypeVar("R")


class _Scoped(Protocol):
    _scope: Scope


Sync = TypeVar("Sync", bound=_Scoped)


class Mirror(Generic[Sync]):
    """An async handle. `sync` is the blocking one that it runs on the store's own threads."""

    def __init__(self, sync: Sync) -> None:
        self.sync = sync

    def __repr__(self) -> str:
        return f"<async {self.sync!r}>"

    async def _run(self, call: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await on_worker(self.sync._scope, functools.partial(call, *args, **kwargs))

    async def _write(self, call: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """`_run`, for a call that may wait for a lock."""
        scope, user_id = self.sync._scope, kwargs.get("user_id")
        owner = user_id if isinstance(user_id, str) else scope.owner.key
        limits = for_writes(scope.namespace, owner, getattr(self.sync, "id", None))
        return await on_worker(scope, functools.partial(call, *args, **kwargs), *limits)


async def on_worker(scope: Scope, call: Callable[[], R], *limits: Limit) -> R:
    """Await a blocking call, within these limits on the workers, or by default that for a tenant's reads."""
    workers = scope.pool.workers
    limits = limits or for_reads(scope.namespace)
    if isinstance(scope.database, Joined):
        # A caller's transaction may hold a lock, and must not queue behind those that wait for it.
        await scope.database.connect()
        workers, limits = scope.pool.joined_workers, ((scope.database, TENANTS_WORKERS // 2),)
    elif is_in_block():
        workers, limits = scope.pool.joined_workers, for_reads(scope.namespace)
    async with turn(workers, *limits):
        return await workers.run(call)


def mirror(method: Callable[Concatenate[Any, P], R]) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]:
    @functools.wraps(method)
    async def mirrored(self: Mirror[Any], /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await self._run(method, self.sync, *args, **kwargs)

    return mirrored


def mirror_write(
    method: Callable[Concatenate[Any, P], R],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]:
    """`mirror`, for a method that writes."""

    @functools.wraps(method)
    async def mirrored(self: Mirror[Any], /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await self._write(method, self.sync, *args, **kwargs)

    return mirrored
