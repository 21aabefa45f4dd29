"""Saved contexts' rows. The table's key has the empty string for no user and for no agent."""

from datetime import datetime
from typing import Any, NamedTuple

from pgmemory.db.session import Session
from pgmemory.errors import Conflict
from pgmemory.queries.base.access import require_write_access
from pgmemory.queries.base.scope import Scope
from pgmemory.schema import locks

_OWN = (
    "FROM pgmemory.contexts WHERE namespace = %(namespace)s AND user_id = %(owner)s AND agent_id = %(agent)s"
)
_NAMED = f"{_OWN} AND name = %(name)s"
_READ = f"SELECT version, value::text, created_at {_NAMED}"
_INSERT = """
INSERT INTO pgmemory.contexts (namespace, user_id, agent_id, name, version, value)
VALUES (%(namespace)s, %(owner)s, %(agent)s, %(name)s, %(version)s::bigint, %(value)s) RETURNING created_at"""


class Version(NamedTuple):
    number: int
    json: str
    created_at: datetime


class ContextQueries:
    """The contexts of the scope's user and one agent."""

    def __init__(self, scope: Scope, agent_id: str | None) -> None:
        self._scope = scope
        self.user_id, self.agent_id = scope.owner.user_id, agent_id

    def save(self, name: str, json: str, expected: int | None) -> Version:
        params = self._params(name=name, value=json)

        def work(session: Session) -> Version:
            _lock(session, params)
            [(latest,)] = session.read(f"SELECT coalesce(max(version), 0) {_NAMED}", params)
            if expected is not None and expected != latest:
                raise Conflict(
                    f"context {name!r} is at version {latest}, not {expected}; load it, apply the change "
                    "again, and save with the version that was loaded"
                )
            [(created_at,)] = session.write(_INSERT, params | {"version": latest + 1})
            return Version(latest + 1, json, created_at)

        return self._scope.db.transaction(work)

    def load(self, name: str, version: int | None) -> Version | None:
        """That version, or by default the newest."""
        chosen = "ORDER BY version DESC LIMIT 1" if version is None else "AND version = %(version)s::bigint"
        found = self._scope.db.read(f"{_READ} {chosen}", self._params(name=name, version=version))
        return Version(*found[0]) if found else None

    def history(self, name: str) -> list[Version]:
        found = self._scope.db.read(f"{_READ} ORDER BY version", self._params(name=name))
        return [Version(*row) for row in found]

    def names(self) -> list[str]:
        found = self._scope.db.read(f"SELECT DISTINCT name {_OWN} ORDER BY name", self._params())
        return [name for (name,) in found]

    def delete(self, name: str) -> bool:
        params = self._params(name=name)

        def work(session: Session) -> bool:
            _lock(session, params)
            if not (deleted := session.change(f"DELETE {_NAMED}", params)):
                require_write_access(session, self._scope.namespace)
            return deleted > 0

        return self._scope.db.transaction(work)

    def _params(self, **more: object) -> dict[str, Any]:
        owner = {"owner": self.user_id or "", "agent": self.agent_id or ""}
        return {"namespace": self._scope.namespace, **owner, **more}


def _lock(session: Session, params: dict[str, Any]) -> None:
    name = locks.context(params["namespace"], params["owner"], params["agent"], params["name"])
    session.read(f"SELECT {locks.acquire()}", {"lock": name})
