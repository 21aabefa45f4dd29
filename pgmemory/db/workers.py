"""The threads on which async code runs the store's blocking calls."""

import asyncio
import contextvars
import os
import threading
from collections.abc import Callable
from concurrent import futures
from typing import Any, TypeVar

from pgmemory.db.cancel import Cancellation

T = TypeVar("T")

# Enough for several tenants whose calls all wait. Threads are started as they are needed.
MAX_WORKERS = 96
# Calls in callers' transactions hold locks between calls, so none may wait for a worker. Their connections bound them.
MAX_JOINED_WORKERS = 1024
# How long a cancelled task waits to see its query rolled back.
ROLLBACK_SECONDS = 2

# On a worker: the event loop of the task that awaits it.
calling_loop: contextvars.ContextVar[asyncio.AbstractEventLoop] = contextvars.ContextVar("pgmemory_loop")


class Workers:
    """An executor of the store's own, so that it works on any event loop and starves none."""

    def __init__(self, size: int = MAX_WORKERS) -> None:
        self._size = size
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
