"""What the adapters that serve many users with one agent share: whose run it is, and what to recall for it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from pgmemory.agents.handles import RunSpaces, RunZone, Spaces, Zone, user_store
from pgmemory.aio import AsyncStore
from pgmemory.errors import InvalidInput
from pgmemory.models import checks
from pgmemory.models.checks import UserId
from pgmemory.models.message import Message
from pgmemory.models.references import References, references_of
from pgmemory.repositories import Store, Thread, serving

T = TypeVar("T")
UserSource = UserId | Callable[[Any], object]
ZoneSource = Zone | Callable[[Any], Zone]

_NO_USER = (
    "this run has no user, which is what a missing login gives. Give user_id, as an id or a function, or put a user_id "
    "in the run's context. For runs with none, give store.ownerless() to keep each thread a visitor's own, "
    "or shared=True to let them all recall one another's words"
)


class Block(NamedTuple):
    text: str
    references: References


def named_users(*contexts: object) -> list[object]:
    """The `user_id` of each, or `...` if it has no such field."""
    return [
        each.get("user_id", ...) if isinstance(each, Mapping) else getattr(each, "user_id", ...)
        for each in contexts
    ]


class Runs:
    def __init__(
        self,
        store: Store | AsyncStore,
        *,
        user_id: UserSource,
        spaces: Spaces,
        timezone: ZoneSource,
        shared: bool,
        agent_id: str | None,
        application_id: str | None,
        max_tokens: int,
    ) -> None:
        self._find_user = user_id if callable(user_id) else None
        self._store = user_store(store, ... if callable(user_id) else user_id).sync
        self.spaces, self.timezone = RunSpaces(spaces), RunZone(timezone)
        self._for_visitors, self._shared = serving.is_for_visitors(self._store), checks.flag(shared, "shared")
        if self._shared and self._for_visitors:
            raise InvalidInput(
                "store.ownerless() keeps runs with no user apart, and shared=True pools them; give one"
            )
        self._agent_id = checks.optional_identifier(agent_id, "agent_id")
        self._application_id = checks.optional_identifier(application_id, "application_id")
        self._max_tokens = checks.whole_number(max_tokens, "max_tokens")

    async def off_loop(self, step: Callable[..., T], /, *arguments: Any) -> T:
        return await serving.off_loop(self._store, step, *arguments)

    def user(self, run: object, *contexts: object) -> object:
        """What the function finds, or else the contexts' first `user_id`. `...` if none of them has such a field."""
        if self._find_user is not None:
            return self._find_user(run)
        given = named_users(*contexts)
        unnamed = None if None in given and self._store.user_id is None else ...
        return next((user_id for user_id in given if user_id not in (None, ...)), unnamed)

    def store(self, user_id: object, spaces: Sequence[str], timezone: str | None) -> Store:
        """For a run of the user that `user` gave."""
        store = serving.with_zone(self._store, timezone)
        if user_id not in (None, ...):
            return serving.served(
                store, checks.user_id(str(user_id) if type(user_id) is int else user_id), spaces
            )
        has_owner = user_id is ... and (store.user_id or store.space_id)
        if not (has_owner or (store.user_id is None and (self._for_visitors or self._shared))):
            raise InvalidInput(_NO_USER)
        return serving.served(store, spaces=spaces)

    def thread(self, store: Store, thread_id: str | None) -> Thread:
        return store.thread(thread_id, agent_id=self._agent_id, application_id=self._application_id)

    def recall(self, store: Store, thread_id: str | None, prompt: Sequence[Message]) -> Block:
        store = serving.in_visit(store, thread_id)
        owner = {"agent_id": self._agent_id, "application_id": self._application_id}
        if not prompt:
            return Block("", [])
        found = store.recall(prompt, max_tokens=self._max_tokens, **owner)  # type: ignore[arg-type]
        return Block(found.text, references_of(found))
