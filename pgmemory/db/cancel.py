"""Stopping, from another thread, a call that is running: its query is cancelled and it rolls back."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

import psycopg

T = TypeVar("T")


class Cancelled(BaseException):
    """Unwinds a cancelled call. Like asyncio's, it passes through `except Exception`."""


class Cancellation:
    """The link between one call and whoever may cancel it."""

    def __init__(self) -> None:
        self.requested = threading.Event()
        self._interrupt: Callable[[], None] | None = None
        # Held while a cancel is on its way, so that it cannot hit the connection's next user.
        self._lock = threading.Lock()
        self._is_awaited = False

    @property
    def querying(self) -> bool:
        return self._interrupt is not None or self._is_awaited

    def run(self, call: Callable[[], T]) -> T:
        token = _current.set(self)
        try:
            checkpoint()
            return call()
        finally:
            _current.reset(token)

    def cancel(self) -> None:
        """Stop the call. It blocks briefly, and misses a query that is just being sent: repeat it."""
        self.requested.set()
        with self._lock, suppress(psycopg.Error):
            if self._interrupt is not None:
                self._interrupt()


_current: ContextVar[Cancellation | None] = ContextVar("pgmemory_cancellation", default=None)


def interrupt(connection: psycopg.Connection[Any]) -> None:
    connection.cancel_safe(timeout=5)


def watch(connection: psycopg.Connection[Any] | None, how: Callable[[Any], None] = interrupt) -> None:
    """Say which connection the running call's queries are on, if any."""
    if call := _current.get():
        with call._lock:
            call._interrupt = None if connection is None else partial(how, connection)


@contextmanager
def shielded() -> Iterator[None]:
    """For statements that must not be cancelled, as one that fails would wreck a caller's transaction."""
    if (call := _current.get()) is None:
        yield
        return
    with call._lock:
        try:
            yield
        finally:
            call._interrupt = None


@contextmanager
def awaited() -> Iterator[None]:
    """For work on a caller's async connection. A cancelled task waits for it before it goes on to roll back."""
    call = _current.get() or Cancellation()
    call._is_awaited = True
    try:
        yield
    finally:
        call._is_awaited = False


def checkpoint() -> None:
    if (call := _current.get()) and call.requested.is_set():
        raise Cancelled


def sleep(seconds: float) -> None:
    """Wait, but no longer than until the running call is cancelled."""
    call = _current.get()
    (call.requested if call else threading.Event()).wait(seconds)
    checkpoint()
