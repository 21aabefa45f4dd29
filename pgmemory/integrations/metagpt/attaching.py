"""Giving roles their memories."""

from typing import Any, TypeVar

from metagpt.environment import Environment
from metagpt.memory.memory import Memory
from metagpt.roles import Role
from metagpt.team import Team

from pgmemory.agents.handles import async_store
from pgmemory.aio import AsyncStore
from pgmemory.errors import Conflict, InvalidInput
from pgmemory.integrations.metagpt.codec import is_remnant
from pgmemory.integrations.metagpt.memory import PgMemory
from pgmemory.models import checks
from pgmemory.store import Store
from pgmemory.thread import Thread

Target = TypeVar("Target")


def attach(
    team_or_role: Target, store: Store | AsyncStore, *, name: str = "default", user_id: str | None = None
) -> Target:
    """Keep the memory of a role, or of each role of a team or an environment, in a thread of its own.

    A role gets what its thread holds, and what only the role holds is saved. Attach again after hiring, and
    after `Team.deserialize`. It gives back what it was given.

    name: keeps apart teams whose roles have the same names.
    user_id: whose memories these are. Each user has threads of their own.
    """
    store = async_store(store).sync
    name, user_id = checks.identifier(name, "name"), checks.optional_identifier(user_id, "user_id")
    roles = _roles(team_or_role)
    for role in roles:
        _check_same_owner(role, store, user_id)
    # No role changes unless all can.
    memories = [_memory(role, _thread(role, store, name, user_id)) for role in roles]
    for role, memory in zip(roles, memories, strict=True):
        role.rc.memory = memory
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


def _check_same_owner(role: Role, store: Store, user_id: str | None) -> None:
    """Attaching saves what the role holds, which must not carry it to another user or tenant."""
    if isinstance(role.rc.memory, PgMemory):
        thread = role.rc.memory.thread
        if thread.user_id not in (None, user_id) or thread._scope.namespace != store.namespace:
            raise Conflict(
                f"role {role.name!r} holds the memories of user {thread.user_id!r} in namespace "
                f"{thread._scope.namespace!r}; make a new team for each user and namespace"
            )


def _thread(role: Role, store: Store, team: str, user_id: str | None) -> Thread:
    agent = role.name or role.profile or type(role).__name__
    parts = ["metagpt", team, f"{agent}({role.profile})", *([user_id] if user_id else [])]
    thread_id = "/".join(part.replace("%", "%25").replace("/", "%2F") for part in parts)
    return store.thread(thread_id, user_id=user_id, agent_id=agent)


def _memory(role: Role, thread: Thread) -> PgMemory:
    current = role.rc.memory
    if isinstance(current, PgMemory) and current.thread.id == thread.id:
        current.save()  # or an edit would look like a second message
        if current.thread._scope is thread._scope:
            return current  # merging would bring back what has been erased since
    return PgMemory(thread, storage=current.storage, ignore_id=current.ignore_id)
