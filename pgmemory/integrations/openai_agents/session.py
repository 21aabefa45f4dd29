"""A session for the OpenAI Agents SDK, kept in a thread."""

from collections.abc import Generator
from itertools import takewhile
from typing import Any, cast

from agents import TResponseInputItem
from agents.memory import (
    SessionABC,
    SessionSettings,
    await_session_mutation,
    coerce_session_settings,
    resolve_session_limit,
)

from pgmemory.agents.handles import Zone, served_store
from pgmemory.aio import AsyncStore
from pgmemory.integrations.openai_agents.hooks import Notes
from pgmemory.integrations.openai_agents.items import Item, is_output, to_items, to_messages
from pgmemory.models import checks
from pgmemory.models.checks import UserId
from pgmemory.models.message import STANDING, Message
from pgmemory.repositories.store import Store

_LOOK_BACK = 20


class PgSession(SessionABC):
    """Use it wherever a `SQLiteSession` goes. Its `thread` has the session's id, and a row for each item.

    A session that belongs to another user or space is a `Conflict`, also if this one has no user.
    """

    def __init__(
        self,
        session_id: str,
        store: Store | AsyncStore,
        *,
        user_id: UserId = ...,
        agent_id: str | None = None,
        timezone: Zone = None,
        session_settings: SessionSettings | dict[str, Any] | None = None,
    ) -> None:
        self.session_id = checks.identifier(session_id, "session_id")
        self.session_settings = coerce_session_settings(session_settings or SessionSettings())
        self._thread = served_store(store, user_id, timezone=timezone).thread(
            self.session_id, agent_id=agent_id
        )
        self.thread = self._thread.sync
        self._notes = Notes()

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """The newest `limit` items, oldest first; by default as many as `session_settings` says, or all.

        It gives more where the limit would part an output from its call, or an item from the reasoning before it.
        Giving fewer would tell the SDK's wrapping sessions that there are no more.
        """
        limit = resolve_session_limit(limit, self.session_settings)
        if limit is not None and not 0 <= limit <= checks.MAX_ROWS:
            limit = None  # to SQLiteSession, a negative limit is none
        rows = limit and min(limit + _LOOK_BACK, checks.MAX_ROWS)
        while True:
            messages = await self._thread.messages(last=rows, metadata=STANDING)
            items = [item for message in messages for item in to_items(message)]
            start = _whole_from(items, max(len(items) - limit, 0)) if limit else 0
            unanswered = any(
                is_output(item) and _call_of(items, at) is None
                for at, item in enumerate(items)
                if at >= start
            )
            if (
                not rows
                or len(messages) < rows
                or (not all(map(_is_response, items[:start])) and not unanswered)
            ):
                return cast(list[TResponseInputItem], items[start:])
            rows = min(rows * 4, checks.MAX_ROWS)

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        """Append all of the items or none."""
        messages = to_messages(items, self._notes.take, self._notes.run_began)
        # The Runner counts on a write that it has begun to finish, even if the run is cancelled.
        await await_session_mutation(self._thread.add_many(messages))
        if self._notes.is_hooked:
            await self._date_waiting_calls(messages)

    async def _date_waiting_calls(self, messages: list[Message]) -> None:
        """A call that waited for approval was stored before it ran. Its delay must not count the wait."""
        calls = {call.id for message in messages for call in message.tool_calls}
        late = {m.tool_call_id: m.created_at for m in messages if m.tool_call_id not in (None, *calls)}
        for stored in (
            reversed(await self._thread.messages(role="assistant", last=5 * _LOOK_BACK)) if late else ()
        ):
            if stored.tool_calls and (answered := late.pop(call_id := stored.tool_calls[0].id, None)):
                began = self._notes.take({"call_id": call_id}).get("created_at")  # none if it was rejected
                await self._thread.update(stored.id, created_at=began or answered)

    async def pop_item(self) -> TResponseInputItem | None:
        """Delete the newest item and give it back; None if there is none."""
        return cast(TResponseInputItem | None, await await_session_mutation(self._pop()))

    async def _pop(self) -> Item | None:
        for newest in await self._thread.messages(last=1, metadata=STANDING):
            # Something else may have written it, with several calls or a text beside one.
            if len(items := to_items(newest)) > 1:
                await self._thread.update(newest.id, tool_calls=newest.tool_calls[:-1])
                return items[-1]
        popped = await self._thread.pop()
        return None if popped is None else to_items(popped)[-1]

    def close(self) -> "_Closed":
        """Nothing to do, since the store holds the connections. Await it or not: the SDK's sessions differ."""
        return _Closed()

    async def clear_session(self) -> None:
        """Delete every item. The thread keeps its owner, title and metadata."""
        await await_session_mutation(self._thread.clear())


class _Closed:
    def __await__(self) -> Generator[None, None, None]:
        yield from ()


def _whole_from(items: list[Item], start: int) -> int:
    """The place, no later than `start`, from which no item lacks its call or its reasoning, and no call waits."""
    place = len(items)
    # The SDK looks for a call that waits, to tell whether a write whose reply was lost took place.
    latest = list(takewhile(lambda at: items[at].get("role") != "user", reversed(range(place))))
    answered = {items[at].get("call_id") for at in latest if is_output(items[at])}
    start = min([start, *(at for at in latest if items[at].get("call_id") not in {None, *answered})])
    while place > start:
        place -= 1
        if is_output(items[place]) and (call := _call_of(items, place)) is not None:
            start = min(start, call)
        if request := items[place].get("approval_request_id"):
            start = min([start, *(at for at in range(place) if items[at].get("id") == request)])
        if place == start and _is_response(items[place]):
            response = takewhile(lambda at: _is_response(items[at]), range(place - 1, -1, -1))
            if items[place].get("type") != "reasoning":
                start = next((at for at in response if items[at].get("type") == "reasoning"), start)
    return start


def _call_of(items: list[Item], output: int) -> int | None:
    call_id = items[output].get("call_id")
    earlier = range(output - 1, -1, -1) if call_id else ()
    return next(
        (at for at in earlier if items[at].get("call_id") == call_id and not is_output(items[at])), None
    )


def _is_response(item: Item) -> bool:
    """The model wrote it."""
    return item.get("role") == "assistant" or str(item.get("type")).endswith(("reasoning", "_call"))
