"""Making an awaitable method out of a blocking one, with its signature."""

import functools
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, TypeVar

from pgmemory.db.joined import Joined
from pgmemory.db.workers import Workers
from pgmemory.queries.base.scope import Scope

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
        return await (await self._workers()).run(functools.partial(call, *args, **kwargs))

    async def _workers(self) -> Workers:
        scope = self.sync._scope
        if not isinstance(scope.database, Joined):
            return scope.pool.workers
        await scope.database.connect()
        return scope.pool.joined_workers


def mirror(method: Callable[Concatenate[Any, P], R]) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]:
    @functools.wraps(method)
    async def mirrored(self: Mirror[Any], /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await self._run(method, self.sync, *args, **kwargs)

    return mirrored


def mirror_write(
    method: Callable[Concatenate[Any, P], R],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]:
    """`mirror`, for a thread's method that locks the thread."""

    @functools.wraps(method)
    async def mirrored(self: Mirror[Any], /, *args: P.args, **kwargs: P.kwargs) -> R:
        scope = self.sync._scope
        # A caller's transaction may hold the lock, and must not queue behind those that wait for it.
        thread = (scope.namespace, self.sync.id, scope.database)
        result: R = await (await self._workers()).run_write(
            thread, functools.partial(method, self.sync, *args, **kwargs)
        )
        return result

    return mirrored
