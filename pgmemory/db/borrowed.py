"""Running blocking code, on one of the store's threads, on a caller's async connection."""

import asyncio
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast

import psycopg
from psycopg.pq import TransactionStatus

from pgmemory.db import cancel
from pgmemory.db.workers import calling_loop
from pgmemory.errors import InvalidInput

_USE_PSYCOPG = (
    "pgmemory cannot join a transaction of {}; use psycopg's AsyncConnection, or SQLAlchemy with "
    "create_async_engine('postgresql+psycopg://...')"
)


def is_async(caller: object) -> bool:
    """Whether it is psycopg's or SQLAlchemy's async connection or session. Another async driver's is refused."""
    if type(caller).__module__.partition(".")[0] == "asyncpg":
        raise InvalidInput(_USE_PSYCOPG.format("asyncpg"))
    # Not imported here: it needs greenlet, which is installed wherever it is in use.
    if (ext := sys.modules.get("sqlalchemy.ext.asyncio")) and isinstance(
        caller, ext.AsyncConnection | ext.AsyncSession
    ):
        if bind := caller.engine if isinstance(caller, ext.AsyncConnection) else caller.bind:
            _require_psycopg(bind.dialect)
        return True
    return isinstance(caller, psycopg.AsyncConnection)


def _require_psycopg(dialect: Any) -> None:
    if dialect.driver != "psycopg":
        raise InvalidInput(_USE_PSYCOPG.format(dialect.driver))


class _Borrowed(psycopg.Connection[Any]):
    def __del__(self, *ignored: Any) -> None:
        """The libpq connection is its owner's to close."""


@contextmanager
def borrowed(caller: Any) -> Iterator[psycopg.Connection[Any]]:
    """A blocking connection on the same socket. The caller's own statements wait until the block ends."""
    if (loop := calling_loop.get(None)) is None:
        raise InvalidInput("this store is in an async transaction; await the call, on store.aio")
    with cancel.awaited():
        cancel.checkpoint()
        owner = asyncio.run_coroutine_threadsafe(_lock(caller), loop).result()
        try:
            cancel.checkpoint()
            yield _blocking(owner)
        finally:
            with suppress(RuntimeError):  # the loop has been closed
                loop.call_soon_threadsafe(owner.lock.release)


async def _lock(caller: Any) -> psycopg.AsyncConnection[Any]:
    if hasattr(caller, "sync_session"):
        caller = await caller.connection()  # asked each time: a session has a new one after each commit
    if caller.closed:
        raise InvalidInput("the connection passed to using() is closed; use it while it is open")
    if not isinstance(caller, psycopg.AsyncConnection):
        _require_psycopg(caller.dialect)
        if not caller.in_transaction():
            await caller.begin()  # or SQLAlchemy would see nothing to commit
        caller = (await caller.get_raw_connection()).driver_connection
    await caller.lock.acquire()
    return cast("psycopg.AsyncConnection[Any]", caller)


def _blocking(owner: psycopg.AsyncConnection[Any]) -> psycopg.Connection[Any]:
    pgconn = owner.pgconn
    handlers = pgconn.notice_handler, pgconn.notify_handler
    connection = _Borrowed(pgconn)
    pgconn.notice_handler, pgconn.notify_handler = handlers
    # The owner names its own prepared statements, and two would choose the same names.
    connection.prepare_threshold = None
    if pgconn.transaction_status == TransactionStatus.IDLE:  # they decide how a transaction begins
        for name in ("autocommit", "isolation_level", "read_only", "deferrable"):
            setattr(connection, name, getattr(owner, name))
    return connection
