"""Turning the driver's errors into pgmemory's."""

import psycopg
import sqlalchemy.exc
from psycopg import errors

from pgmemory.errors import (
    Conflict,
    InvalidInput,
    NotFound,
    NotYours,
    PgMemoryError,
    SchemaOutdated,
    Unavailable,
)

DRIVER_ERRORS = (psycopg.Error, sqlalchemy.exc.DBAPIError, sqlalchemy.exc.TimeoutError)
WORTH_RETRYING = (errors.SerializationFailure, errors.DeadlockDetected)


def unwrap(error: Exception) -> BaseException:
    return error.orig if isinstance(error, sqlalchemy.exc.DBAPIError) and error.orig else error


def cause_of(error: BaseException) -> str:
    """What the server or libpq said, on one line."""
    primary = error.diag.message_primary if isinstance(error, psycopg.Error) else None
    return " ".join((primary or str(error).partition("\n")[0]).split())


def is_about_a_row(error: psycopg.Error) -> bool:
    """Whether a constraint or a trigger refused a row, so that the statement may work on others."""
    # A trigger can raise any code. These classes are the connection's, the transaction's and the server's own.
    general = (error.sqlstate or "08").startswith(("08", "25", "40", "53", "55P03", "57", "58", "XX"))
    return isinstance(error, psycopg.IntegrityError) or (bool(error.diag.context) and not general)


def may_not_write(detail: str) -> Unavailable:
    return Unavailable(
        f"this role may not write to this namespace ({detail}); check the namespace, or have the "
        "schema's owner run `pgmemory grant ROLE --namespace NAME`"
    )


def translate(wrapped: Exception) -> PgMemoryError:
    error = unwrap(wrapped)
    cause = cause_of(error)
    # Raised by a function of the schema, in words meant for the user. Citus passes on only a worker's context.
    is_ours = isinstance(error, psycopg.Error) and "RAISE" in (error.diag.context or "").partition("\n")[0]
    match error:
        case sqlalchemy.exc.TimeoutError():
            return Unavailable("every pooled connection stayed busy; pass an Engine with a larger pool")
        case errors.LockNotAvailable():
            return Conflict(
                "another transaction held these rows past the lock timeout, as one that wrote through "
                "store.using() does until it ends; commit or roll it back, then try again"
            )
        # From pgmemory._refuse_thread.
        case errors.UniqueViolation() if error.diag.message_detail == "The owner rule refused it.":
            return NotYours(cause)
        case errors.UniqueViolation() if is_ours:
            return Conflict(cause)
        case errors.NoDataFound() if is_ours:
            return NotFound(cause)
        case errors.InvalidParameterValue() if is_ours:
            return InvalidInput(cause)
        case errors.SerializationFailure() | errors.DeadlockDetected() | errors.UniqueViolation():
            return Conflict(f"a concurrent transaction got in the way ({cause}); try again")
        case errors.InsufficientPrivilege() if error.diag.source_function == "ExecWithCheckOptions":
            return may_not_write(cause)
        case errors.InsufficientPrivilege():
            return Unavailable(
                f"this role lacks a privilege ({cause}); the schema's owner gives access with `pgmemory grant`"
            )
        case errors.ReadOnlySqlTransaction():
            return Unavailable(f"this connection is read-only ({cause}); write to the primary server")
        case errors.InFailedSqlTransaction():
            return Conflict("the transaction passed to using() has already failed; roll it back first")
        case errors.QueryCanceled():
            return Unavailable(f"the server stopped the query ({cause}); narrow it or allow it longer")
        case errors.UndefinedTable() | errors.InvalidSchemaName() | errors.UndefinedColumn():
            return SchemaOutdated(f"the schema is missing or incomplete ({cause}); run `pgmemory migrate`")
        case psycopg.DataError() | errors.ProgramLimitExceeded() | errors.NotNullViolation():
            return InvalidInput(f"PostgreSQL refused a value: {cause}")
        case errors.DiskFull() | errors.OutOfMemory():
            return Unavailable(f"the server is out of room ({cause}); free some and try again")
        case psycopg.OperationalError() | psycopg.InterfaceError():
            return Unavailable(f"cannot use PostgreSQL ({cause}); check the URL, and that the server is up")
    return PgMemoryError(f"PostgreSQL reported: {cause}")
