"""What the adapters that serve many users with one agent share: whose run it is, and what to recall for it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pgmemory.agents.handles import async_store
from pgmemory.aio import AsyncStore
from pgmemory.errors import InvalidInput
from pgmemory.models import checks
from pgmemory.models.checks import UserId
from pgmemory.models.message import Message
from pgmemory.repositories import Store, Thread

UserSource = UserId | Callable[[Any], object]


class Runs:
    def __init__(
        self,
        store: Store | AsyncStore,
        user_id: UserSource,
        agent_id: str | None,
        application_id: str | None,
        max_tokens: int,
    ) -> None:
        self._store = async_store(store).sync
        self._find_user = user_id if callable(user_id) else None
        if user_id is not ... and not callable(user_id):
            self._store = self._store.for_user(user_id)
        self._agent_id = checks.optional_identifier(agent_id, "agent_id")
        self._application_id = checks.optional_identifier(application_id, "application_id")
        self._max_tokens = checks.whole_number(max_tokens, "max_tokens")

    def store(self, run: object, *contexts: object) -> Store:
        """The run's user's: the one that the function finds, or else the first `user_id` of the contexts."""
        if self._find_user is not None:
            return self._store.for_user(checks.user_id(self._find_user(run)))
        for context in contexts:
            user_id = (
                context.get("user_id", ...)
                if isinstance(context, Mapping)
                else getattr(context, "user_id", ...)
            )
            if user_id is not ... and (user_id is not None or self._store.user_id is None):
                return self._store.for_user(checks.user_id(str(user_id) if type(user_id) is int else user_id))
        if self._store.user_id is None and self._agent_id is None and self._application_id is None:
            raise InvalidInput(
                "whose memory is it? Give user_id, as an id or a function, or put a user_id in the run's context"
            )
        return self._store if self._store.user_id else self._store.ownerless()

    def thread(self, store: Store, thread_id: str | None) -> Thread:
        return store.thread(thread_id, agent_id=self._agent_id, application_id=self._application_id)

    def recall(self, store: Store, prompt: Sequence[Message]) -> str:
        owner = {"agent_id": self._agent_id, "application_id": self._application_id}
        return store.recall(prompt, max_tokens=self._max_tokens, **owner).text if prompt else ""  # type: ignore[arg-type]
