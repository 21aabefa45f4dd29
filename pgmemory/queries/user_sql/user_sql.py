"""Running a caller's own query: one statement, read-only, for a limited time, leaving nothing behind."""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeAlias

import psycopg
from psycopg import errors, sql
from psycopg.rows import tuple_row
from sqlalchemy import ClauseElement, Dialect
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.sql.compiler import SQLCompiler

from pgmemory.db import cancel
from pgmemory.db.session import Row, Session
from pgmemory.db.translate import cause_of
from pgmemory.errors import InvalidInput, Unavailable
from pgmemory.models import checks
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.user_sql.query_text import numbered, require_query

Statement: TypeAlias = str | ClauseElement
Parameters: TypeAlias = Mapping[str, Any] | Sequence[Any] | None

TIMEOUT_SECONDS = 30.0
_MAX_MILLISECONDS = 2**31 - 1

# The rollback undoes these settings, and any that the statement makes. The two DEFAULTs undo the
# settings that the store's transactions make for writes. The views read pgmemory.namespace, which Citus has
# to pass on to its workers.
_ENTER = """
SAVEPOINT pgmemory_sql;
SET LOCAL transaction_read_only = on; SET LOCAL enable_seqscan TO DEFAULT; SET LOCAL lock_timeout TO DEFAULT;
SET LOCAL citus.propagate_set_commands = 'local'; SET LOCAL pgmemory.namespace = {shown};
SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; SET LOCAL IntervalStyle = 'postgres';
SELECT EXISTS (SELECT FROM pg_catalog.pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()),
       set_config('statement_timeout', '{milliseconds}', true)"""
_LEAVE = "ROLLBACK TO pgmemory_sql; RELEASE pgmemory_sql"
# Session locks outlive a rollback. This runs inside the transaction, so a pooler sends it to the same backend.
_LEAVE_AND_UNLOCK = f"{_LEAVE}; SELECT pg_advisory_unlock_all()"


@dataclass(frozen=True)
class Answer:
    """A query's rows, and a distinct name for each column."""

    columns: list[str]
    rows: list[Row]

    def mappings(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]


def run_query(
    scope: Scope,
    statement: Statement,
    params: Parameters,
    timeout: float | timedelta | None,
    *,
    all_namespaces: bool = False,
) -> Answer:
    scope.owner.require_operator("sql()")
    limit = checks.optional_duration(timeout, "timeout")
    seconds = limit.total_seconds() if limit else math.inf
    if not isinstance(params, Mapping | list | tuple | None):
        raise InvalidInput(f"params must be a dict or a list, not {type(params).__name__}")
    if isinstance(statement, ClauseElement):
        statement, params = _compiled(statement, params, scope.pool.target.engine.dialect)
    text = checks.label(statement, "the statement", checks.MAX_CONTENT_BYTES)
    require_query(text)
    text, values = numbered(text, params)
    shown = "" if all_namespaces else scope.namespace
    return scope.unqueued.db.transaction(
        lambda session: _run(session, shown, text, values, seconds), idempotent=True
    )


def _run(session: Session, shown: str, text: str, values: list[Any], seconds: float) -> Answer:
    milliseconds = max(round(seconds * 1000), 1) if seconds * 1000 < _MAX_MILLISECONDS else 0
    [(holds_locks, _)] = session.script(_ENTER.format(milliseconds=milliseconds, shown=sql.quote(shown)))
    connection = session.connection
    started = time.monotonic()
    try:
        cancel.checkpoint()
        cursor = psycopg.RawCursor(connection, row_factory=tuple_row)
        # A pipeline forces the extended protocol, in which the server itself refuses a second statement.
        with connection.pipeline():
            cursor.execute(text, values, prepare=False)
        return Answer(_distinct([column.name for column in cursor.description or []]), cursor.fetchall())
    except UnicodeError:
        raise InvalidInput("a parameter holds a lone surrogate, which is not text; remove it") from None
    except psycopg.Error as error:
        cancel.checkpoint()
        if isinstance(error, errors.QueryCanceled) and time.monotonic() - started >= seconds:
            raise Unavailable(
                f"the query was stopped after {seconds:g} s; narrow it, or give it a longer timeout"
            ) from error
        if problem := _callers_fault(error):
            raise InvalidInput(problem) from error
        raise
    finally:
        with suppress(psycopg.OperationalError), cancel.shielded():
            session.script(_LEAVE if holds_locks else _LEAVE_AND_UNLOCK)


def _callers_fault(error: psycopg.Error) -> str | None:
    """What is wrong with the statement; None if the trouble lies with the server or the role."""
    cause = cause_of(error)
    match error:
        case errors.ReadOnlySqlTransaction():
            return f"this runs read-only ({cause}); to change data, use the store's methods or psql"
        case errors.SyntaxError() if error.diag.source_function == "exec_parse_message":
            return "this runs one statement at a time, and the text holds several; send each on its own"
        case errors.UndefinedTable():
            return f"{cause}; pgmemory's tables and views need their schema, as in pgmemory.live_messages"
        case errors.ProtocolViolation():
            return f"the parameters do not fit the statement: {cause}"
        case errors.InsufficientPrivilege():
            return None
        case psycopg.OperationalError() | psycopg.InterfaceError() if (error.sqlstate or "")[:2] != "54":
            return None
    hint = " ".join((error.diag.message_hint or "").split())
    return f"the query failed: {cause}" + (f". {hint}" if hint else "")


def _compiled(statement: ClauseElement, params: Parameters, dialect: Dialect) -> tuple[str, list[Any]]:
    """A Core statement as text with $1, $2 and their values."""
    if params and not isinstance(params, Mapping):
        raise InvalidInput("a SQLAlchemy statement takes its parameters as a dict")
    # The engine's own dialect would write %(name)s, and double every %.
    dialect = type(dialect)(dbapi=dialect.loaded_dbapi, paramstyle="numeric_dollar")  # type: ignore[call-arg]
    try:
        compiled = statement.compile(dialect=dialect)
        if not isinstance(compiled, SQLCompiler):
            return str(compiled), []
        state = compiled.construct_expanded_state(dict(params or {}), escape_names=False)
        processors = {
            name: bind.type.dialect_impl(dialect).bind_processor(dialect)
            for bind, name in compiled.bind_names.items()
        } | dict(state.processors)
        values = [(processors.get(name), state.parameters[name]) for name in state.positiontup or []]
        return state.statement, [process(value) if process else value for process, value in values]
    except SQLAlchemyError as error:
        raise InvalidInput(f"SQLAlchemy cannot write this statement: {error.args[0]}") from error


def _distinct(names: list[str]) -> list[str]:
    """A second `count` becomes `count_2`, or a mapping would lose one."""
    distinct: list[str] = []
    for name in names:
        candidate, number = name, 1
        while candidate in distinct or (number > 1 and candidate in names):
            number += 1
            candidate = f"{name}_{number}"
        distinct.append(candidate)
    return distinct
