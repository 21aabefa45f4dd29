"""Contexts: named JSON documents that keep every version."""

import json
from datetime import UTC
from typing import Any, TypeVar, overload

from pydantic import BaseModel

from pgmemory.db.session import Row, Session
from pgmemory.errors import Conflict, InvalidInput, NotFound
from pgmemory.models import checks, json_values, pydantic_json
from pgmemory.models.checks import UserId
from pgmemory.models.results import SavedContext
from pgmemory.queries.base.access import require_write_access
from pgmemory.queries.base.scope import Scope
from pgmemory.repositories.mirror import Mirror, mirror
from pgmemory.schema import locks

Model = TypeVar("Model", bound=BaseModel)

_OWN = (
    "FROM pgmemory.contexts WHERE namespace = %(namespace)s AND user_id = %(owner)s AND agent_id = %(agent)s"
)
_THIS = f"{_OWN} AND name = %(name)s"
_READ = f"SELECT version, value::text, created_at {_THIS}"
_INSERT = """
INSERT INTO pgmemory.contexts (namespace, user_id, agent_id, name, version, value)
VALUES (%(namespace)s, %(owner)s, %(agent)s, %(name)s, %(version)s::bigint, %(value)s) RETURNING created_at"""


class Contexts:
    """`store.contexts`. A context is named by `(user_id, agent_id, name)`. One with no user, or no agent, is shared."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def save(
        self,
        name: str,
        value: Any,
        *,
        user_id: UserId = ...,
        agent_id: str | None = None,
        expected_version: int | None = None,
    ) -> SavedContext[Any]:
        """Add a version: any JSON, or a pydantic model such as a BaseContext.

        Args:
            expected_version: The version that was loaded, or 0 for a new context.

        Raises:
            Conflict: Another save came first.

        Examples:
            >>> store.contexts.save("plan", {"goal": "hotel"}, expected_version=0).version
            1
        """
        params = self._params(name, user_id, agent_id)
        dump = pydantic_json.saved if isinstance(value, BaseModel) else json_values.dump
        params["value"] = dump(value, "the context")
        expected = checks.optional_whole_number(expected_version, "expected_version")

        def work(session: Session) -> Row:
            self._lock(session, params)
            [(latest,)] = session.read(f"SELECT coalesce(max(version), 0) {_THIS}", params)
            if expected is not None and expected != latest:
                raise Conflict(
                    f"context {name!r} is at version {latest}, not {expected}; load it, apply the change "
                    "again, and save with the version that was loaded"
                )
            [(created_at,)] = session.write(_INSERT, params | {"version": latest + 1})
            return latest + 1, params["value"], created_at

        return _saved(
            params, self._scope.db.transaction(work), model=value if isinstance(value, BaseModel) else None
        )

    @overload
    def load(
        self,
        name: str,
        cls: None = None,
        *,
        user_id: UserId = ...,
        agent_id: str | None = None,
        version: int | None = None,
    ) -> SavedContext[Any]: ...

    @overload
    def load(
        self,
        name: str,
        cls: type[Model],
        *,
        user_id: UserId = ...,
        agent_id: str | None = None,
        version: int | None = None,
    ) -> SavedContext[Model]: ...

    def load(
        self,
        name: str,
        cls: type[Model] | None = None,
        *,
        user_id: UserId = ...,
        agent_id: str | None = None,
        version: int | None = None,
    ) -> SavedContext[Any]:
        """The newest version, or the one asked for. Its value is JSON, or an instance of `cls`.

        Raises:
            NotFound: There is no such context or version.

        Examples:
            >>> _ = store.contexts.save("plan", {"goal": "hotel"})
            >>> store.contexts.load("plan").value
            {'goal': 'hotel'}
        """
        if cls is not None and not (isinstance(cls, type) and issubclass(cls, BaseModel)):
            raise InvalidInput(f"a context loads as JSON or into a pydantic model class, not {cls!r:.80}")
        params = self._params(name, user_id, agent_id) | {
            "version": checks.optional_whole_number(version, "version")
        }
        chosen = "ORDER BY version DESC LIMIT 1" if version is None else "AND version = %(version)s::bigint"
        found = self._scope.db.read(f"{_READ} {chosen}", params)
        if not found:
            which = "" if version is None else f"version {version} of "
            whose = f" for user {params['owner']!r}" if params["owner"] else ""
            whose += f" of agent {agent_id!r}" if agent_id else ""
            raise NotFound(f"there is no {which}context {name!r}{whose}; save it first")
        try:
            return _saved(
                params,
                found[0],
                model=pydantic_json.loaded(found[0][1], cls, f"context {name!r}") if cls else None,
            )
        except InvalidInput as error:
            raise InvalidInput(f"{error}; load it with no class to see its JSON") from None

    def history(
        self, name: str, *, user_id: UserId = ..., agent_id: str | None = None
    ) -> list[SavedContext[Any]]:
        """Every version, oldest first."""
        params = self._params(name, user_id, agent_id)
        return [_saved(params, row) for row in self._scope.db.read(f"{_READ} ORDER BY version", params)]

    def names(self, *, user_id: UserId = ..., agent_id: str | None = None) -> list[str]:
        """The names of this owner's contexts, in order."""
        statement = f"SELECT DISTINCT name {_OWN} ORDER BY name"
        return [name for (name,) in self._scope.db.read(statement, self._params("any", user_id, agent_id))]

    def delete(self, name: str, *, user_id: UserId = ..., agent_id: str | None = None) -> bool:
        """Delete every version. False if there was none."""
        params = self._params(name, user_id, agent_id)

        def work(session: Session) -> bool:
            self._lock(session, params)
            if not (deleted := session.change(f"DELETE {_THIS}", params)):
                require_write_access(session, self._scope.namespace)
            return deleted > 0

        return self._scope.db.transaction(work)

    def _params(self, name: str, user_id: UserId, agent_id: str | None) -> dict[str, Any]:
        return {
            "namespace": self._scope.namespace,
            "owner": self._scope.owner.for_user(user_id).user_id or "",
            "agent": checks.optional_identifier(agent_id, "agent_id") or "",
            "name": checks.identifier(name, "the context's name"),
        }

    def _lock(self, session: Session, params: dict[str, Any]) -> None:
        name = locks.context(params["namespace"], params["owner"], params["agent"], params["name"])
        session.read(f"SELECT {locks.acquire()}", {"lock": name})


def _saved(params: dict[str, Any], row: Row, model: BaseModel | None = None) -> SavedContext[Any]:
    version, value, created_at = row
    return SavedContext(
        name=params["name"],
        user_id=params["owner"] or None,
        agent_id=params["agent"] or None,
        version=version,
        value=json.loads(value) if model is None else model,
        created_at=created_at.astimezone(UTC),
    )


class AsyncContexts(Mirror[Contexts]):
    """`store.aio.contexts`."""

    save = mirror(Contexts.save)
    history = mirror(Contexts.history)
    names = mirror(Contexts.names)
    delete = mirror(Contexts.delete)

    @overload
    async def load(
        self,
        name: str,
        cls: None = None,
        *,
        user_id: UserId = ...,
        agent_id: str | None = None,
        version: int | None = None,
    ) -> SavedContext[Any]: ...

    @overload
    async def load(
        self,
        name: str,
        cls: type[Model],
        *,
        user_id: UserId = ...,
        agent_id: str | None = None,
        version: int | None = None,
    ) -> SavedContext[Model]: ...

    async def load(
        self,
        name: str,
        cls: type[Model] | None = None,
        *,
        user_id: UserId = ...,
        agent_id: str | None = None,
        version: int | None = None,
    ) -> SavedContext[Any]:
        """`Contexts.load`."""
        return await self._run(
            lambda: self.sync.load(name, cls, user_id=user_id, agent_id=agent_id, version=version)
        )
