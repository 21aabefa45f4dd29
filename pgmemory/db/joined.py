"""Working inside the caller's own transaction."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

import psycopg
import sqlalchemy
from psycopg import sql
from psycopg.pq import TransactionStatus

from pgmemory.db import cancel
from pgmemory.db.pool import Pool
from pgmemory.db.session import WRITE_SETTINGS, Params, Row, Session
from pgmemory.db.target import require_psycopg
from pgmemory.db.translate import DRIVER_ERRORS, translate
from pgmemory.errors import InvalidInput

if TYPE_CHECKING:
    from sqlalchemy import orm

T = TypeVar("T")
Joinable: TypeAlias = (
    "psycopg.Connection[Any] | sqlalchemy.Connection | orm.Session | orm.scoped_session[Any]"
)

_SAVE = "SELECT current_setting('lock_timeout'), current_setting('enable_seqscan')"
_RESTORE = sql.SQL("SELECT set_config('lock_timeout', {}, true), set_config('enable_seqscan', {}, true)")


class Joined:
    """A Database that takes a savepoint for each call, and never commits or ends the caller's transaction."""

    def __init__(self, caller: Joinable, pool: Pool) -> None:
        from sqlalchemy import orm

        if not isinstance(
            caller, psycopg.Connection | sqlalchemy.Connection | orm.Session | orm.scoped_session
        ):
            raise InvalidInput(
                "using() takes a psycopg 3 connection, or a SQLAlchemy Connection or Session, none of them "
                f"async; this is a {type(caller).__module__}.{type(caller).__name__}"
            )
        self.vector = pool.vector
        self._caller = caller
        self._prepare = pool.prepare

    def read(self, statement: str, params: Params, /) -> list[Row]:
        # Rolled back, which undoes the search settings that the statement may have made.
        return self._guarded(lambda session: session.read(statement, params), keep=False)

    def write(self, statement: str, params: Params, /) -> list[Row]:
        return self.transaction(lambda session: session.write(statement, params))

    def transaction(self, work: Callable[[Session], T], /, *, idempotent: bool = False) -> T:
        def with_settings(session: Session) -> T:
            [before] = session.script(f"{_SAVE}, {WRITE_SETTINGS}")
            result = work(session)
            session.script(_RESTORE.format(*before[:2]).as_string())
            return result

        return self._guarded(with_settings, keep=True)

    def _guarded(self, work: Callable[[Session], T], *, keep: bool) -> T:
        try:
            connection = self._connection()
            session = Session(connection, self.vector, prepare=self._prepare)
            if connection.autocommit and connection.pgconn.transaction_status == TransactionStatus.IDLE:
                # There is no transaction to join: like the caller's own statements, ours take effect at once.
                begin, commit, rollback = "BEGIN ISOLATION LEVEL READ COMMITTED", "COMMIT", "ROLLBACK"
            else:
                begin, commit = "SAVEPOINT pgmemory", "RELEASE pgmemory"
                rollback = "ROLLBACK TO pgmemory; RELEASE pgmemory"
            with cancel.shielded():
                session.script(begin)
            try:
                cancel.watch(connection)
                result = work(session)
                cancel.checkpoint()
            except BaseException:
                with suppress(psycopg.Error), cancel.shielded():
                    session.script(rollback)
                raise
            with cancel.shielded():
                session.script(commit if keep else rollback)
        except DRIVER_ERRORS as error:
            cancel.checkpoint()
            raise translate(error) from error
        return result

    def _connection(self) -> psycopg.Connection[Any]:
        caller = self._caller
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
