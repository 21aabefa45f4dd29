"""Borrowing a connection for each call, and carrying on after one is lost."""

import select
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar, cast

import psycopg
import tenacity
from psycopg.pq import TransactionStatus
from sqlalchemy.pool import PoolProxiedConnection

from pgmemory.db import cancel
from pgmemory.db.semaphore import FairSemaphore
from pgmemory.db.session import WRITE_SETTINGS, Params, Row, Session, VectorNames
from pgmemory.db.translate import DRIVER_ERRORS, WORTH_RETRYING, cause_of, translate, unwrap
from pgmemory.errors import Unavailable

if TYPE_CHECKING:
    from pgmemory.db.pool import Pool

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


class Lane:
    """A Database on some of a pool's connections, which no other lane can take."""

    def __init__(self, pool: "Pool", connect: Callable[[], PoolProxiedConnection], size: int) -> None:
        self._pool, self._connect, self._semaphore = pool, connect, FairSemaphore(size)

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
                    checkout.detach()
                yield checkout.session
            finally:
                checkout.give_back()
        except DRIVER_ERRORS as error:
            cancel.checkpoint()
            raise translate(error) from error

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
            checkout.give_back()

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
                return _Checkout(self._connect(), self._pool, self._semaphore)
            except _Stale:
                continue
            except DRIVER_ERRORS as error:
                waiting = self._pool.established and isinstance(unwrap(error), psycopg.OperationalError)
                if not waiting or time.monotonic() > deadline:
                    raise translate(error) from error
                cancel.sleep(0.1)


class _Transient(Exception):
    """A lost connection, a deadlock or a serialisation failure."""

    def __init__(self, error: psycopg.Error) -> None:
        self.error = error


class _Stale(Exception):
    """The pooled connection had been closed by the server."""


class _Checkout:
    def __init__(self, pooled: PoolProxiedConnection, pool: "Pool", semaphore: FairSemaphore) -> None:
        self.pooled = pooled
        self._semaphore: FairSemaphore | None = semaphore
        connection = cast("psycopg.Connection[Any]", pooled.driver_connection)
        self._was_autocommit = connection.autocommit
        try:
            if not self._was_autocommit:
                connection.autocommit = True
            # An idle socket with something to read has most likely been told goodbye. Looking is
            # free, where a ping would cost every call a round trip.
            if _readable(connection.fileno()):
                connection.execute("", prepare=False)
            # A session that is kept keeps its cursor, which reuses its adapters when a statement repeats.
            self._key = ("pgmemory", pool.vector, pool.prepare) if pool.target.owns_engine else None
            self.session: Session = pooled.info.pop(self._key, None) or Session(
                connection, pool.vector, prepare=pool.prepare
            )
        except BaseException as error:
            lost = connection.closed and isinstance(error, psycopg.Error)
            pooled.invalidate()
            if lost:
                raise _Stale from error
            raise
        cancel.watch(connection)

    def detach(self) -> None:
        self.pooled.detach()
        self._release()

    def give_back(self) -> None:
        try:
            self._return_connection()
        finally:
            self._release()

    def _release(self) -> None:
        semaphore, self._semaphore = self._semaphore, None
        if semaphore:
            semaphore.release()

    def _return_connection(self) -> None:
        cancel.watch(None)
        connection = self.session.connection
        try:
            if connection.pgconn.transaction_status in (TransactionStatus.INTRANS, TransactionStatus.INERROR):
                with suppress(psycopg.Error):
                    connection.rollback()
        finally:
            if connection.pgconn.transaction_status != TransactionStatus.IDLE:
                self.pooled.invalidate()
            else:
                if not self._was_autocommit:
                    connection.autocommit = False
                if self._key:
                    self.session.forget_result()
                    self.pooled.info[self._key] = self.session
                self.pooled.close()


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
