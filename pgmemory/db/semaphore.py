"""First come, first served, for a pool's connections."""

import threading
import time
from collections import deque

from pgmemory.db import cancel
from pgmemory.errors import Unavailable

# A waiter gives up when the queue has not moved for this long.
WAIT_SECONDS = 30


class FairSemaphore:
    """It serves its waiters in order of arrival.

    In SQLAlchemy's pool, as with threading.Semaphore, a thread that gives a connection back takes it again
    before a waiter wakes. With more busy threads than connections, the rest would starve.
    """

    def __init__(self, count: int) -> None:
        self._free = count
        self._waiting: deque[threading.Event] = deque()
        self._lock = threading.Lock()
        self._moved = 0.0

    def __enter__(self) -> None:
        self.acquire()

    def __exit__(self, *error: object) -> None:
        self.release()

    def acquire(self) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            self._waiting.append(granted := threading.Event())
        arrived = time.monotonic()
        try:
            while not granted.wait(0.1):
                cancel.checkpoint()
                if time.monotonic() > max(arrived, self._moved) + WAIT_SECONDS:
                    raise Unavailable(
                        "the connections that this call may use stayed busy; "
                        "end transactions sooner, or pass an Engine "
                        "with a larger pool"
                    )
        except BaseException:
            with self._lock:
                if granted.is_set():
                    self._pass_on()
                else:
                    self._waiting.remove(granted)
            raise

    def release(self) -> None:
        with self._lock:
            self._pass_on()

    def _pass_on(self) -> None:
        if self._waiting:
            self._moved = time.monotonic()
            self._waiting.popleft().set()
        else:
            self._free += 1
