"""The database as a user's handle sees it: a statement that forgets the owner does not run."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeVar

from psycopg import Cursor

from pgmemory.db.session import Database, Params, Row, Session

T = TypeVar("T")

# Any table or view but the two that describe a whole namespace. A function's name is followed by a bracket.
_USERS_ROWS = re.compile(
    r"\b(?:FROM|JOIN|INTO|UPDATE|COPY)\s+pgmemory\.(?!namespaces\b|word_stats\b)\w", re.I
)


class RestrictedDatabase:
    """A transaction's statements on users' rows must name `%(owner)s` or `%(space)s`, unless an earlier one did."""

    def __init__(self, database: Database) -> None:
        self.vector = database.vector
        self._database = database

    def read(self, statement: str, params: Params, /) -> list[Row]:
        _names_owner(statement)
        return self._database.read(statement, params)

    def write(self, statement: str, params: Params, /) -> list[Row]:
        _names_owner(statement)
        return self._database.write(statement, params)

    def transaction(self, work: Callable[[Session], T], /, *, idempotent: bool = False) -> T:
        return self._database.transaction(lambda session: work(_Restricted(session)), idempotent=idempotent)


class _Restricted(Session):
    def __init__(self, session: Session) -> None:
        vars(self).update(vars(session))
        self._checked = False

    def _execute(self, statement: str, params: Params) -> Cursor[Row]:
        self._check(statement)
        return super()._execute(statement, params)

    def script(self, statements: str) -> list[Row]:
        self._check(statements)
        return super().script(statements)

    def copy(self, table: str, columns: Mapping[str, str], rows: Iterable[Sequence[Any]]) -> None:
        self._check(f"COPY {table}")
        super().copy(table, columns, rows)

    def _check(self, statement: str) -> None:
        self._checked = self._checked or _names_owner(statement)


@lru_cache(maxsize=512)
def _names_owner(statement: str) -> bool:
    """False for a statement that needs no owner."""
    if "%(owner)s" in statement or "%(space)s" in statement:
        return True
    if _USERS_ROWS.search(statement):
        raise AssertionError(f"a statement in a user's scope has no condition on its owner: {statement}")
    return False
