"""Keeping the work that can wait for a lock from taking the connections of those who need not."""

import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import TypeVar
from weakref import WeakValueDictionary

from psycopg import errors

from pgmemory.db.semaphore import FairSemaphore
from pgmemory.db.session import Database, Params, Row, Session
from pgmemory.errors import Conflict

T = TypeVar("T")

# Of one row's writers, one writes while the next is on its way. Any more would only wait, each on a connection.
AT_ONCE = 2
# In tenths of the pool. The last tenth is left to readers.
_OWNERS_WRITES, _TENANTS_WRITES, _TENANTS_TRANSACTIONS, _TRANSACTIONS, _TENANTS, _EVERYONES = 4, 6, 7, 8, 8, 9
_TENANTS_READS = 9

# Not empty while the caller's `transaction()` block is open. A task that was started in it may outlast it.
_block: ContextVar[list[bool] | None] = ContextVar("pgmemory_block", default=None)


def is_in_block() -> bool:
    return bool(_block.get())


@contextmanager
def in_block() -> Iterator[None]:
    outer, is_open = _block.get(), [True]
    _block.set(is_open)
    try:
        yield
    finally:
        is_open.clear()
        _block.set(outer)


class _Queue(FairSemaphore):
    # When a writer last gave up on the row's lock, how long it had waited, and its error.
    gave_up: tuple[float, float, str] | None = None


class _All:
    """A place in each queue. The narrowest comes first, so that whoever waits holds up only their own kind."""

    def __init__(self, queues: list[_Queue]) -> None:
        self._queues = queues

    def __enter__(self) -> None:
        for held, queue in enumerate(self._queues):
            try:
                queue.acquire()
            except BaseException:
                _All(self._queues[:held]).__exit__()
                raise

    def __exit__(self, *error: object) -> None:
        for queue in reversed(self._queues):
            queue.release()


class Shares:
    """Writes and transactions queue in this process, where waiting costs no connection."""

    def __init__(self, connections: int) -> None:
        self._connections = connections
        self._queues: WeakValueDictionary[Hashable, _Queue] = WeakValueDictionary()
        self._lock = threading.Lock()
        self._everyones = _Queue(self._tenths(_EVERYONES))
        # A queue lasts while something refers to it. These keep the busy ones from being made for each call.
        self.read, self.write = lru_cache(self._read), lru_cache(self._write)

    def _read(self, namespace: str) -> FairSemaphore:
        """Around one read, so that a tenant's flood queues apart from the others' calls."""
        return self._queue(("reads", namespace), self._tenths(_TENANTS_READS))

    def _write(self, namespace: str, owner: Hashable) -> _All:
        """Around one write. The operator is no owner."""
        own = [] if owner is None else [(("owner", namespace, owner), _OWNERS_WRITES)]
        return self._share(namespace, *own, (("writes", namespace), _TENANTS_WRITES))

    def nested(self, namespace: str) -> FairSemaphore:
        """Around a block's write outside its transaction, since those who fill the shares may wait for the block."""
        return self._queue(("nested", namespace), self._tenths(1))

    def transaction(self, namespace: str) -> _All:
        """Around a caller's block. Blocks leave some of the pool, since their code may make other calls."""
        return self._share(
            namespace, (("transactions", namespace), _TENANTS_TRANSACTIONS), ("transactions", _TRANSACTIONS)
        )

    @contextmanager
    def turn(self, row: Hashable) -> Iterator[None]:
        """Around the writes that lock one thing, such as a thread."""
        queue, arrived = self._queue(("row", row), AT_ONCE), time.monotonic()
        with queue:
            # One that has spent most of a lock timeout in the queue does not begin another on the server.
            if queue.gave_up and queue.gave_up[0] - arrived > queue.gave_up[1] / 2:
                raise Conflict(queue.gave_up[2])
            began = time.monotonic()
            try:
                yield
            except Conflict as error:
                if isinstance(error.__cause__, errors.LockNotAvailable):
                    queue.gave_up = time.monotonic(), time.monotonic() - began, str(error)
                raise

    def _share(self, namespace: str, *narrower: tuple[Hashable, int]) -> _All:
        shares = (*narrower, (("tenant", namespace), _TENANTS))
        return _All([*(self._queue(key, self._tenths(tenths)) for key, tenths in shares), self._everyones])

    def _tenths(self, tenths: int) -> int:
        return max(self._connections * tenths // 10, 1)

    def _queue(self, key: Hashable, size: int) -> _Queue:
        with self._lock:
            if (queue := self._queues.get(key)) is None:
                queue = self._queues[key] = _Queue(size)
        return queue


class Shared:
    """A Database whose calls keep to a tenant's and an owner's share of the connections."""

    def __init__(self, database: Database, shares: Shares, namespace: str, owner: Hashable) -> None:
        self.vector = database.vector
        self._database, self._shares, self._whose = database, shares, (namespace, owner)

    def read(self, statement: str, params: Params, /) -> list[Row]:
        with self._shares.read(self._whose[0]):
            return self._database.read(statement, params)

    def write(self, statement: str, params: Params, /) -> list[Row]:
        with self._share():
            return self._database.write(statement, params)

    def transaction(self, work: Callable[[Session], T], /, *, idempotent: bool = False) -> T:
        with self._share():
            return self._database.transaction(work, idempotent=idempotent)

    def _share(self) -> AbstractContextManager[None]:
        return self._shares.nested(self._whose[0]) if is_in_block() else self._shares.write(*self._whose)
