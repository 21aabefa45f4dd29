"""Keeping writers that wait for a held thread from taking every connection."""

import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary

from psycopg import errors

from pgmemory.db.semaphore import FairSemaphore
from pgmemory.errors import Conflict

# One writes while the next is on its way to the server. Any more would only wait there, each on a connection.
AT_ONCE = 2


class _Queue(FairSemaphore):
    # When a writer last gave up on the thread's lock, how long it had waited, and its error.
    gave_up: tuple[float, float, str] | None = None


class Writers:
    """They queue for each thread in this process, and together leave some of the connections to readers."""

    def __init__(self, connections: int) -> None:
        self._any_thread = FairSemaphore(connections)
        self._queues: WeakValueDictionary[Hashable, _Queue] = WeakValueDictionary()
        self._lock = threading.Lock()

    @contextmanager
    def turn(self, thread: Hashable) -> Iterator[None]:
        with self._lock:
            if (queue := self._queues.get(thread)) is None:
                queue = self._queues[thread] = _Queue(AT_ONCE)
        arrived = time.monotonic()
        with queue:
            # One that has spent most of a lock timeout in the queue does not begin another on the server.
            if queue.gave_up and queue.gave_up[0] - arrived > queue.gave_up[1] / 2:
                raise Conflict(queue.gave_up[2])
            with self._any_thread:
                began = time.monotonic()
                try:
                    yield
                except Conflict as error:
                    if isinstance(error.__cause__, errors.LockNotAvailable):
                        queue.gave_up = time.monotonic(), time.monotonic() - began, str(error)
                    raise
