"""Borrowing a connection for each call, and carrying on after one is lost."""

import select
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Protocol, TypeVar, cast

import psycopg
import tenacity
from psycopg.pq import TransactionStatus
from sqlalchemy.pool import PoolProxiedConnection

from pgmemory.db import cancel
from pgmemory.db.semaphore import FairSemaphore
from pgmemory.db.session import WRITE_SETTINGS, Params, Row, Session, VectorNames
from pgmemory.db.target import Target
from pgmemory.db.translate import DRIVER_ERRORS, WORTH_RETRYING, cause_of, translate, unwrap
from pgmemory.errors import Unavailable

T = TypeVar("T")

ATTEMPTS = 6
# How long an open store waits for a server that is restarting.
RECONNECT_SECONDS = 3
# How long after its first failure a call is still tried again. A pooler may take minutes over each failure.
RETRY_SECONDS = 15

# A client that freezes, or whose machine vanishes, would otherwise hold its thread's row for hours.
_IDLE = "idle_in_transaction_session_timeout"
_BEGIN = (
    f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT {WRITE_SETTINGS}, "
    f"set_config('{_IDLE}', coalesce(nullif(current_setting('{_IDLE}'), '0'), '60s'), true)"
)


class Settings(Protocol):
    """What a lane reads of its pool."""

    target: Target
    vector: VectorNames
    prepare: bool
    established: bool
    closed: bool


class Lane:
    """A Database on some of a pool's connections, which no other lane can take."""

    def __init__(self, pool: Settings, connect: Callable[[], PoolProxiedConnection], size: int) -> None:
        self._pool, self._connect, self._semaphore = pool, connect, FairSemaphore(size)
        # Connections of the store's own engine stay checked out, which spares each call the engine's bookkeeping.
        self._idle: list[_Checkout] = []

    @property
    def vector(self) -> VectorNames:
        return self._pool.vector

    def read(self, statement: str, params: Params, /) -> list[Row]:
        return self._retry(lambda session: session.read(statement, params))

    def write(self, statement: str, params: Params, /) -> list[Row]:
        # Retried in a transaction of ours: the server's default isolation may be what made it fail.
        def work(session: Session) -> list[Row]:
            return session.write(statement, params)

        return self._retry(work, again=lambda session: _atomically(session, work, idempotent=True))

    def transaction(self, work: Callable[[Session], T], /, *, idempotent: bool = False) -> T:
        return self._retry(lambda session: _atomically(session, work, idempotent=idempotent))

    @contextmanager
    def session(self, *, dedicated: bool = False) -> Iterator[Session]:
        """A connection in autocommit, with no retries. A transaction left open on it is rolled back.

        A dedicated one does not count against the pool, and is closed afterwards.
        """
        try:
            checkout = self._borrow()
            try:
                if dedicated:
                    checkout.pooled.detach()
                    self._semaphore.release()
                yield checkout.session
            finally:
                if not dedicated:
                    self._give_back(checkout)
                elif checkout.finish():
                    checkout.pooled.close()
        except DRIVER_ERRORS as error:
            cancel.checkpoint()
            raise translate(error) from error

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().pooled.invalidate()

    def _retry(self, work: Callable[[Session], T], again: Callable[[Session], T] | None = None) -> T:
        # The first attempt is made here, which spares nearly every call the cost of setting up retries.
        try:
            return self._attempt(work)
        except _Transient:
            retrying = tenacity.Retrying(
                retry=tenacity.retry_if_exception_type(_Transient),
                stop=tenacity.stop_after_attempt(ATTEMPTS - 1) | tenacity.stop_after_delay(RETRY_SECONDS),
                wait=tenacity.wait_random_exponential(0.02),
                sleep=cancel.sleep,
                reraise=True,
            )
        try:
            result: T = retrying(self._attempt, again or work)
        except _Transient as failure:
            raise translate(failure.error) from failure.error
        return result

    def _attempt(self, work: Callable[[Session], T]) -> T:
        checkout = self._borrow()
        try:
            return work(checkout.session)
        except psycopg.Error as error:
            cancel.checkpoint()
            if checkout.session.connection.closed or isinstance(error, WORTH_RETRYING):
                raise _Transient(error) from error
            raise translate(error) from error
        finally:
            self._give_back(checkout)

    def _borrow(self) -> "_Checkout":
        if self._pool.closed:
            raise Unavailable("this store is closed; call pgmemory.connect() again")
        # From now: in an outage, those in the queue must not each wait their full time in turn.
        deadline = time.monotonic() + RECONNECT_SECONDS
        self._semaphore.acquire()
        try:
            return self._check_out(deadline)
        except BaseException:
            self._semaphore.release()
            raise

    def _check_out(self, deadline: float) -> "_Checkout":
        while True:
            cancel.checkpoint()
            try:
                try:
                    checkout = self._idle.pop()
                except IndexError:
                    checkout = _Checkout(self._connect())
                if checkout.begin(self._pool):
                    return checkout
            except DRIVER_ERRORS as error:
                waiting = self._pool.established and isinstance(unwrap(error), psycopg.OperationalError)
                if not waiting or time.monotonic() > deadline:
                    raise translate(error) from error
                cancel.sleep(0.1)

    def _give_back(self, checkout: "_Checkout") -> None:
        try:
            if not checkout.finish():
                return
            if self._pool.target.owns_engine and self._pool.established:
                self._idle.append(checkout)
            else:
                checkout.pooled.close()
            if self._pool.closed:
                self.close()
        finally:
            self._semaphore.release()


class _Transient(Exception):
    """A lost connection, a deadlock or a serialisation failure."""

    def __init__(self, error: psycopg.Error) -> None:
        self.error = error


class _Checkout:
    session: Session

    def __init__(self, pooled: PoolProxiedConnection) -> None:
        self.pooled = pooled
        self._connection = cast("psycopg.Connection[Any]", pooled.driver_connection)
        self._was_autocommit = self._connection.autocommit

    def begin(self, pool: Settings) -> bool:
        """False if the server had closed the connection."""
        connection = self._connection
        try:
            if not self._was_autocommit:
                connection.autocommit = True
            # An idle socket with something to read has most likely been told goodbye. Looking is
            # free, where a ping would cost every call a round trip.
            if _readable(connection.fileno()):
                connection.execute("", prepare=False)
            if not hasattr(self, "session"):
                self.session = Session(connection, pool.vector, prepare=pool.prepare)
        except BaseException as error:
            lost = connection.closed and isinstance(error, psycopg.Error)
            self.pooled.invalidate()
            if lost:
                return False
            raise
        cancel.watch(connection)
        return True

    def finish(self) -> bool:
        """Leave the connection as it was found. False if it had to be closed."""
        cancel.watch(None)
        connection = self._connection
        try:
            if connection.pgconn.transaction_status in (TransactionStatus.INTRANS, TransactionStatus.INERROR):
                with suppress(psycopg.Error):
                    connection.rollback()
        finally:
            if not (is_usable := connection.pgconn.transaction_status == TransactionStatus.IDLE):
                self.pooled.invalidate()
        if is_usable and not self._was_autocommit:
            connection.autocommit = False
        return is_usable


def _atomically(session: Session, work: Callable[[Session], T], *, idempotent: bool) -> T:
    session.script(_BEGIN)
    result = work(session)
    cancel.checkpoint()
    try:
        session.connection.commit()
    except psycopg.Error as error:
        if session.connection.closed and not idempotent:
            raise Unavailable(
                f"the connection was lost while committing ({cause_of(error)}), so the change may or may "
                "not have been made; read before you repeat it"
            ) from error
        raise
    return result


def _readable(socket: int) -> bool:
    if not hasattr(select, "poll"):  # Windows
        return bool(select.select([socket], [], [], 0)[0])
    poll = select.poll()
    poll.register(socket, select.POLLIN)
    return bool(poll.poll(0))
