"""Saved contexts' rows. The table's key has the empty string for no user, no space and no agent."""

from datetime import datetime
from typing import Any, NamedTuple

from pgmemory.db.session import Session
from pgmemory.errors import Conflict
from pgmemory.queries.base.access import require_write_access
from pgmemory.queries.base.scope import Scope
from pgmemory.schema import locks

_INSERT = """
INSERT INTO pgmemory.contexts (namespace, user_id, space_id, agent_id, name, version, value)
VALUES (%(namespace)s, coalesce(%(owner)s, ''), coalesce(%(space)s, ''), %(agent)s, %(name)s,
    %(version)s::bigint, %(value)s)
RETURNING created_at"""
_COLUMNS = "version, value::text, created_at, nullif(user_id, '')"


class Version(NamedTuple):
    number: int
    json: str
    created_at: datetime
    user_id: str | None


class ContextQueries:
    """The contexts of one agent and the scope's owner. Those of the operator and of visitors are the general ones."""

    def __init__(self, scope: Scope, agent_id: str | None) -> None:
        self._scope = scope
        self.owner, self.agent_id = scope.owner, agent_id
        owned = "space_id = %(space)s AND space_id <> ''"
        if scope.owner.space_id is None:
            owned = "user_id = coalesce(%(owner)s, '') AND space_id = ''"
        self._own = (
            f"FROM pgmemory.contexts WHERE namespace = %(namespace)s AND {owned} AND agent_id = %(agent)s"
        )
        self._named = f"{self._own} AND name = %(name)s"

    def save(self, name: str, json: str, expected: int | None) -> Version:
        params = self._params(name=name, value=json)

        def work(session: Session) -> Version:
            self._lock(session, params)
            [(latest,)] = session.read(f"SELECT coalesce(max(version), 0) {self._named}", params)
            if expected is not None and expected != latest:
                raise Conflict(
                    f"context {name!r} is at version {latest}, not {expected}; load it, apply the change "
                    "again, and save with the version that was loaded"
                )
            [(created_at,)] = session.write(_INSERT, params | {"version": latest + 1})
            return Version(latest + 1, json, created_at, self.owner.user_id)

        with self._scope.writing("context", self.owner.key, self.agent_id, name):
            return self._scope.db.transaction(work)

    def load(self, name: str, version: int | None) -> Version | None:
        """That version, or by default the newest."""
        chosen = "ORDER BY version DESC LIMIT 1" if version is None else "AND version = %(version)s::bigint"
        statement = f"SELECT {_COLUMNS} {self._named} {chosen}"
        found = self._scope.db.read(statement, self._params(name=name, version=version))
        return Version(*found[0]) if found else None

    def history(self, name: str) -> list[Version]:
        found = self._scope.db.read(
            f"SELECT {_COLUMNS} {self._named} ORDER BY version", self._params(name=name)
        )
        return [Version(*row) for row in found]

    def names(self, limit: int | None = None, offset: int = 0) -> list[str]:
        statement = f"SELECT DISTINCT name {self._own} ORDER BY name LIMIT %(limit)s::bigint OFFSET %(offset)s::bigint"
        found = self._scope.db.read(statement, self._params(limit=limit, offset=offset))
        return [name for (name,) in found]

    def delete(self, name: str) -> bool:
        params = self._params(name=name)

        def work(session: Session) -> bool:
            self._lock(session, params)
            if not (deleted := session.change(f"DELETE {self._named}", params)):
                require_write_access(session, self._scope.namespace)
            return deleted > 0

        with self._scope.writing("context", self.owner.key, self.agent_id, name):
            return self._scope.db.transaction(work)

    def _params(self, **more: object) -> dict[str, Any]:
        return self._scope.params | {"agent": self.agent_id or "", **more}

    def _lock(self, session: Session, params: dict[str, Any]) -> None:
        """Before a change, which a member may make only to a context that is all their own."""
        owner = self.owner
        name = locks.context(
            params["namespace"], owner.space_id or owner.user_id or "", params["agent"], params["name"]
        )
        session.read(f"SELECT {locks.acquire()}", {"lock": name})
        if owner.is_member and session.read(
            f"SELECT {self._named} AND NOT {owner.wrote('user_id')} LIMIT 1", params
        ):
            raise owner.not_the_author(f"context {params['name']!r}")
