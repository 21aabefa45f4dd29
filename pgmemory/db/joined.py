"""Working inside the caller's own transaction."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast
from weakref import WeakKeyDictionary

import psycopg
import sqlalchemy
from psycopg import sql
from psycopg.pq import PipelineStatus, TransactionStatus

from pgmemory.db import cancel
from pgmemory.db.borrowed import borrowed, is_async
from pgmemory.db.pool import Pool
from pgmemory.db.session import WRITE_SETTING_NAMES, WRITE_SETTINGS, Params, Row, Session
from pgmemory.db.shares import in_block
from pgmemory.db.target import require_psycopg
from pgmemory.db.translate import DRIVER_ERRORS, translate
from pgmemory.errors import InvalidInput, PgMemoryError

if TYPE_CHECKING:
    from sqlalchemy import orm
    from sqlalchemy.ext.asyncio import AsyncConnection, AsyncSession

T = TypeVar("T")
Joinable: TypeAlias = "psycopg.Connection[Any] | sqlalchemy.Connection | orm.Session"
AsyncJoinable: TypeAlias = "psycopg.AsyncConnection[Any] | AsyncConnection | AsyncSession"

_CANCEL = "SELECT pg_cancel_backend(%(backend)s::bigint)"

# Calls on one connection take turns, however many handles they come through: savepoints cannot overlap.
_locks: "WeakKeyDictionary[object, threading.RLock]" = WeakKeyDictionary()
_connecting: "WeakKeyDictionary[object, asyncio.Lock]" = WeakKeyDictionary()


class Joined:
    """A Database that takes a savepoint for each call, and never commits or ends the caller's transaction."""

    def __init__(self, caller: "Joinable | AsyncJoinable", pool: Pool) -> None:
        from sqlalchemy import orm

        self._is_async = is_async(caller)
        if not (
            self._is_async or isinstance(caller, psycopg.Connection | sqlalchemy.Connection | orm.Session)
        ):
            # Not a scoped session itself, which would give each of the store's threads another transaction.
            hint = (
                "; call it, and pass the Session" if type(caller).__name__.endswith("scoped_session") else ""
            )
            raise InvalidInput(
                "using() takes a psycopg 3 connection, or a SQLAlchemy Connection or Session; "
                f"this is a {type(caller).__module__}.{type(caller).__name__}{hint}"
            )
        self.vector = pool.vector
        self._caller, self._pool = caller, pool
        self._prepare = pool.prepare and not self._is_async
        self._lock = _locks.setdefault(caller, threading.RLock())

    async def connect(self) -> None:
        """Have an async session take its connection, so that no worker waits for SQLAlchemy's pool."""
        if hasattr(self._caller, "sync_session"):
            try:
                async with _connecting.setdefault(self._caller, asyncio.Lock()):
                    await cast("AsyncSession", self._caller).connection()
            except DRIVER_ERRORS as error:
                raise translate(error) from error

    def read(self, statement: str, params: Params, /) -> list[Row]:
        return self._guarded(lambda session: session.read(statement, params), [])

    def write(self, statement: str, params: Params, /) -> list[Row]:
        return self.transaction(lambda session: session.write(statement, params))

    def transaction(self, work: Callable[[Session], T], /, *, idempotent: bool = False) -> T:
        def with_settings(session: Session) -> T:
            session.script(f"SELECT {WRITE_SETTINGS}")
            return work(session)

        return self._guarded(with_settings, WRITE_SETTING_NAMES)

    def _guarded(self, work: Callable[[Session], T], settings: list[str]) -> T:
        """Run `work` in a savepoint, and put back the settings that it changes."""
        try:
            with (
                self._lock,
                borrowed(self._caller) if self._is_async else nullcontext(self._connection()) as connection,
            ):
                session = Session(_ready(connection), self.vector, prepare=self._prepare)
                begin, commit, rollback = _bracket(session.connection)
                saving = [f"current_setting('{name}', true)" for name in settings]
                saving.append("citus_backend_gpid()" if self._pool.sharded else "NULL")
                with cancel.shielded():
                    [(*before, backend)] = session.script(f"{begin}; SELECT {', '.join(saving)}")
                try:
                    cancel.watch(session.connection, partial(self._interrupt, backend))
                    result = work(session)
                    cancel.checkpoint()
                except BaseException:
                    with suppress(psycopg.Error), cancel.shielded():
                        session.script(rollback)
                    raise
                restoring = ", ".join(
                    f"set_config('{name}', {sql.Literal(value or None).as_string()}, true)"
                    for name, value in zip(settings, before, strict=True)
                )
                with cancel.shielded():
                    session.script(f"SELECT {restoring}; {commit}")
                return result
        except DRIVER_ERRORS as error:
            cancel.checkpoint()
            raise translate(error) from error

    def _interrupt(self, citus_backend: int | None, connection: psycopg.Connection[Any]) -> None:
        """A cancel request signals its backend twice, and SQL's once.

        If the second signal comes while Citus is undoing the query, the caller's transaction can no longer commit.
        """
        if citus_backend is not None:
            with suppress(PgMemoryError):  # the store's role may not signal the caller's
                if self._pool.lanes.aside.read(_CANCEL, {"backend": citus_backend})[0][0]:
                    return
        cancel.interrupt(connection)

    def _connection(self) -> psycopg.Connection[Any]:
        caller = cast("Joinable", self._caller)
        if not isinstance(caller, psycopg.Connection | sqlalchemy.Connection):
            caller = caller.connection()  # asked each time: a Session has a new one after each commit
        if caller.closed:
            raise InvalidInput("the connection passed to using() is closed; use it while it is open")
        if isinstance(caller, psycopg.Connection):
            return caller
        require_psycopg(caller.engine)
        if not caller.in_transaction():
            caller.begin()  # or SQLAlchemy would see nothing to commit
        return cast("psycopg.Connection[Any]", caller.connection.driver_connection)


def _ready(connection: psycopg.Connection[Any]) -> psycopg.Connection[Any]:
    """Refuse before anything is sent: a savepoint that failed would abort the caller's transaction."""
    if connection.pgconn.pipeline_status != PipelineStatus.OFF:
        raise InvalidInput(
            "the connection passed to using() is in pipeline mode; make the call outside `with "
            "connection.pipeline()`, where it still joins the transaction"
        )
    if connection.pgconn.transaction_status == TransactionStatus.ACTIVE:
        raise InvalidInput(
            "the connection passed to using() is busy, as during a COPY or a stream(); finish that first"
        )
    return connection


def _bracket(connection: psycopg.Connection[Any]) -> tuple[str, str, str]:
    """The statements that begin a call, keep it and undo it."""
    if connection.autocommit and connection.pgconn.transaction_status == TransactionStatus.IDLE:
        # There is no transaction to join: like the caller's own statements, ours take effect at once.
        return "BEGIN ISOLATION LEVEL READ COMMITTED", "COMMIT", "ROLLBACK"
    return "SAVEPOINT pgmemory", "RELEASE pgmemory", "ROLLBACK TO pgmemory; RELEASE pgmemory"


@contextmanager
def new_transaction(pool: Pool, namespace: str) -> Iterator[psycopg.Connection[Any]]:
    """One of the pool's connections, to join. Its transaction commits if the block succeeds."""
    with pool.lanes.shares.transaction(namespace), pool.session() as session, in_block():
        session.script("BEGIN ISOLATION LEVEL READ COMMITTED")
        yield session.connection
        session.connection.commit()
