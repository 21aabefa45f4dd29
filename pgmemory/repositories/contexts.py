"""Contexts: named JSON documents that keep every version."""

import json
from datetime import UTC
from typing import Any, TypeVar, overload

from pydantic import BaseModel

from pgmemory.errors import InvalidInput, NotFound
from pgmemory.models import checks, json_values, pydantic_json
from pgmemory.models.checks import UserId
from pgmemory.models.results import SavedContext
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.contexts import ContextQueries, Version
from pgmemory.repositories.mirror import Mirror, mirror, mirror_write

Model = TypeVar("Model", bound=BaseModel)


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
        owned = self._of(user_id, agent_id)
        model = value if isinstance(value, BaseModel) else None
        text = (
            json_values.dump(value, "the context")
            if model is None
            else pydantic_json.saved(model, "the context")
        )
        expected = checks.optional_whole_number(expected_version, "expected_version")
        return _saved(owned, name, owned.save(_name(name), text, expected), model)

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
        owned = self._of(user_id, agent_id)
        if not (found := owned.load(_name(name), checks.optional_whole_number(version, "version"))):
            which = "" if version is None else f"version {version} of "
            whose = f" for {owned.owner}" if owned.owner.user_id or owned.owner.space_id else ""
            whose += f" of agent {agent_id!r}" if agent_id else ""
            raise NotFound(f"there is no {which}context {name!r}{whose}; save it first")
        try:
            return _saved(
                owned,
                name,
                found,
                pydantic_json.loaded(found.json, cls, f"context {name!r}") if cls else None,
            )
        except InvalidInput as error:
            raise InvalidInput(f"{error}; load it with no class to see its JSON") from None

    def history(
        self, name: str, *, user_id: UserId = ..., agent_id: str | None = None
    ) -> list[SavedContext[Any]]:
        """Every version, oldest first."""
        owned = self._of(user_id, agent_id)
        return [_saved(owned, name, version) for version in owned.history(_name(name))]

    def names(self, *, user_id: UserId = ..., agent_id: str | None = None) -> list[str]:
        """The names of this owner's contexts, in order."""
        return self._of(user_id, agent_id).names()

    def delete(self, name: str, *, user_id: UserId = ..., agent_id: str | None = None) -> bool:
        """Delete every version. False if there was none."""
        return self._of(user_id, agent_id).delete(_name(name))

    def _of(self, user_id: UserId, agent_id: str | None) -> ContextQueries:
        return ContextQueries(self._scope.for_user(user_id), checks.optional_identifier(agent_id, "agent_id"))


def _name(name: str) -> str:
    return checks.identifier(name, "the context's name")


def _saved(
    owned: ContextQueries, name: str, version: Version, model: BaseModel | None = None
) -> SavedContext[Any]:
    return SavedContext(
        name=_name(name),
        user_id=version.user_id,
        space_id=owned.owner.space_id,
        agent_id=owned.agent_id,
        version=version.number,
        value=json.loads(version.json) if model is None else model,
        created_at=version.created_at.astimezone(UTC),
    )


class AsyncContexts(Mirror[Contexts]):
    """`store.aio.contexts`."""

    save = mirror_write(Contexts.save)
    history = mirror(Contexts.history)
    names = mirror(Contexts.names)
    delete = mirror_write(Contexts.delete)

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
