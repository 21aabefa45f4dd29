"""Giving roles their memories."""

from typing import Any, TypeVar

from metagpt.environment import Environment
from metagpt.memory.memory import Memory
from metagpt.roles import Role
from metagpt.team import Team

from pgmemory.agents.handles import user_store
from pgmemory.aio import AsyncStore
from pgmemory.errors import Conflict, InvalidInput
from pgmemory.integrations.metagpt.memory import PgMemory
from pgmemory.models import checks
from pgmemory.models.checks import UserId
from pgmemory.models.metagpt.codec import is_remnant
from pgmemory.repositories.store import Store
from pgmemory.repositories.thread import Thread

Target = TypeVar("Target")

# An extra field of a role, which `Team.serialize` saves beside its memories.
_MARK = "pgmemory_owner"


def attach(
    team_or_role: Target, store: Store | AsyncStore, *, name: str = "default", user_id: UserId = ...
) -> Target:
    """Keep the memory of a role, or of each role of a team or an environment, in a thread of its own.

    A role gets what its thread holds, and what only the role holds is saved. Attach again after hiring, and
    after `Team.deserialize`. It gives back what it was given.

    name: keeps apart teams whose roles have the same names.
    user_id: whose memories these are. Each user has threads of their own.
    """
    store = user_store(store, user_id).sync
    name = checks.identifier(name, "name")
    roles = _roles(team_or_role)
    for role in roles:
        _check_same_owner(role, store)
    # No role changes unless all can.
    memories = [_memory(role, _thread(role, store, name)) for role in roles]
    for role, memory in zip(roles, memories, strict=True):
        role.rc.memory = memory
        setattr(role, _MARK, _mark(store))
        # A recovered role acts again on this message unless it finds its equal in memory.
        if (observed := role.latest_observed_msg) is not None and observed not in memory.storage:
            wholes = (message for message in reversed(memory.storage) if is_remnant(observed, message))
            role.latest_observed_msg = next(wholes, observed)
    return team_or_role


def _roles(target: Any) -> list[Role]:
    if isinstance(target, Role):
        roles = [target]
    elif isinstance(target, Team | Environment):
        roles = list((target.env if isinstance(target, Team) else target).roles.values())
    else:
        raise InvalidInput(f"attach() takes a Team, an Environment or a Role, not a {type(target).__name__}")
    if not roles:
        raise InvalidInput("the team has no roles yet, so nothing would be saved; hire them, then attach it")
    for role in roles:
        if type(role.rc.memory) not in (Memory, PgMemory):
            raise InvalidInput(
                f"role {role.name!r} has a {type(role.rc.memory).__name__}, whose behaviour attaching would "
                "replace; give it a plain Memory, or attach the other roles one by one"
            )
    return roles


def _mark(handle: Store | Thread) -> dict[str, str | None]:
    return {"namespace": handle.namespace, "user_id": handle.user_id, "space_id": handle.space_id}


def _check_same_owner(role: Role, store: Store) -> None:
    """Attaching saves what the role holds, which must not carry it to another user or tenant."""
    mark = getattr(role, _MARK, None)
    if isinstance(role.rc.memory, PgMemory):
        mark = _mark(role.rc.memory.thread)
    if not mark:
        return
    owner = mark["user_id"], mark.get("space_id")
    if owner not in ((None, None), (store.user_id, store.space_id)) or mark["namespace"] != store.namespace:
        whose = f"space {owner[1]!r}" if owner[1] else f"user {owner[0]!r}"
        raise Conflict(
            f"role {role.name!r} holds the memories of {whose} in namespace "
            f"{mark['namespace']!r}; make a new team for each user, space and namespace"
        )


def _thread(role: Role, store: Store, team: str) -> Thread:
    agent = role.name or role.profile or type(role).__name__
    parts = ["metagpt", team, f"{agent}({role.profile})", *filter(None, [store.user_id])]
    parts += ["space", store.space_id] if store.space_id else []
    thread_id = "/".join(part.replace("%", "%25").replace("/", "%2F") for part in parts)
    return store.thread(thread_id, agent_id=agent)


def _memory(role: Role, thread: Thread) -> PgMemory:
    current = role.rc.memory
    if isinstance(current, PgMemory) and current.thread == thread:
        current._journal.thread = thread  # merging would bring back what has been erased since
        current.save()
        return current
    return PgMemory(thread, storage=current.storage, ignore_id=current.ignore_id)
