"""A session for the OpenAI Agents SDK, kept in a thread."""

from collections.abc import Generator, Iterable
from itertools import takewhile
from typing import Any, cast

from pgmemory.agents.chat import chat_role
from pgmemory.agents.handles import async_store
from pgmemory.aio import AsyncStore
from pgmemory.errors import InvalidInput
from pgmemory.integrations.extras import needs
from pgmemory.models import checks, json_values, verbatim
from pgmemory.models.checks import UserId
from pgmemory.models.message import Message, arguments_text
from pgmemory.repositories.store import Store

with needs("the OpenAI Agents SDK", extra="openai-agents"):
    from agents import TResponseInputItem
    from agents.memory import (
        SessionABC,
        SessionSettings,
        await_session_mutation,
        coerce_session_settings,
        resolve_session_limit,
    )

__all__ = ["PgSession"]

_KEY = "openai_agents"
# No character is over 4 bytes, so a name cut here fits its column.
_NAME_LENGTH = checks.MAX_ID_BYTES // 4

_LOOK_BACK = 20

Item = dict[str, Any]


class PgSession(SessionABC):
    """Use it wherever a `SQLiteSession` goes. Its `thread` has the session's id, and a row for each item.

    On a user's store, or with `user_id`, a session that belongs to another user is a `Conflict`.
    """

    def __init__(
        self,
        session_id: str,
        store: Store | AsyncStore,
        *,
        user_id: UserId = ...,
        agent_id: str | None = None,
        session_settings: SessionSettings | dict[str, Any] | None = None,
    ) -> None:
        self.session_id = checks.identifier(session_id, "session_id")
        self.session_settings = coerce_session_settings(session_settings or SessionSettings())
        self._thread = async_store(store).thread(self.session_id, user_id=user_id, agent_id=agent_id)
        self.thread = self._thread.sync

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
            messages = await self._thread.messages(last=rows)
            items = [item for message in messages for item in _to_items(message)]
            start = _whole_from(items, max(len(items) - limit, 0)) if limit else 0
            unanswered = any(
                _is_output(item) and _call_of(items, at) is None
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
        # The Runner counts on a write that it has begun to finish, even if the run is cancelled.
        await await_session_mutation(self._thread.add_many(_to_messages(items)))

    async def pop_item(self) -> TResponseInputItem | None:
        """Delete the newest item and give it back; None if there is none."""
        return cast(TResponseInputItem | None, await await_session_mutation(self._pop()))

    async def _pop(self) -> Item | None:
        for newest in await self._thread.messages(last=1):
            if (
                len(items := _to_items(newest)) > 1
            ):  # something else wrote it, with several calls or a text beside one
                await self._thread.update(newest.id, tool_calls=newest.tool_calls[:-1])
                return items[-1]
        popped = await self._thread.pop()
        return None if popped is None else _to_items(popped)[-1]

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
    """The place, no later than `start`, from which no item lacks its call or its reasoning."""
    place = len(items)
    while place > start:
        place -= 1
        if _is_output(items[place]) and (call := _call_of(items, place)) is not None:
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
        (at for at in earlier if items[at].get("call_id") == call_id and not _is_output(items[at])), None
    )


def _is_response(item: Item) -> bool:
    """The model wrote it."""
    return item.get("role") == "assistant" or str(item.get("type")).endswith(("reasoning", "_call"))


def _to_messages(items: Iterable[object]) -> list[Message]:
    messages = []
    tools: dict[str, str] = {}
    for position, given in enumerate(items):
        try:
            if not isinstance(given, dict):
                raise TypeError(f"it is a {type(given).__name__}, not a dict")
            item = json_values.exactly(given, "it")
            messages.append(Message(_text(item), payload={_KEY: verbatim.pack(item)}, **_fields(item, tools)))
        except (TypeError, ValueError, RecursionError) as error:
            raise InvalidInput(f"items[{position}] cannot be stored, so none was: {error}") from None
    return messages


def _fields(item: Item, tools: dict[str, str]) -> dict[str, Any]:
    """The item's columns. `tools` gathers each call's tool, so that its output can name it too."""
    kind = _name(item.get("type"))
    call_id = checks.storable(str(item.get("call_id") or item.get("id") or ""))
    if _is_output(item):
        return {"role": "tool", "tool_call_id": call_id or None, "cause_by": tools.get(call_id)}
    if kind.endswith("_call"):
        tool = tools[call_id] = _name(item.get("name")) or kind.removesuffix("_call")
        given: Any = next((item[key] for key in ("arguments", "input", "action") if key in item), {})
        call = {"id": call_id, "name": tool, "arguments": verbatim.for_column(given, "a call's arguments")}
        return {"role": "assistant", "cause_by": tool, "tool_calls": [call]}
    if role := _name(item.get("role")):
        return {"role": role}
    return {"role": "assistant", "cause_by": kind}


def _name(value: object) -> str:
    return checks.storable(value)[:_NAME_LENGTH] if isinstance(value, str) else ""


def _is_output(item: Item) -> bool:
    return str(item.get("type")).endswith("_output")


def _text(item: Item) -> str:
    """What is worth searching: words, without images, files or encrypted reasoning."""
    body = item.get("output") or item.get("content") or item.get("summary")
    texts = [
        part.get("text") or part.get("refusal") or part.get("stdout") if isinstance(part, dict) else part
        for part in (body if isinstance(body, list) else [body])
    ]
    return checks.storable("\n".join(text for text in texts if isinstance(text, str)))


def _to_items(message: Message) -> list[Item]:
    """The item that was stored; for a message that something else wrote, the items that say the same."""
    if isinstance(message.payload, dict) and _KEY in message.payload:
        item: Item = verbatim.unpack(message.payload[_KEY])
        if not item.pop(verbatim.EDITED, False) and _text(item) == message.content:
            return [item]
        # The row has been edited since, so the columns say what it holds.
        if _is_output(item):
            return [item | {"output": message.content}]
        if item.get("type") == "reasoning":
            summary = [{"type": "summary_text", "text": message.content}] if message.content else []
            return [{"type": "reasoning", "id": item.get("id"), "summary": summary}]
    if message.tool_call_id is not None:
        return [{"type": "function_call_output", "call_id": message.tool_call_id, "output": message.content}]
    said = {"role": chat_role(message), "content": message.content}
    calls = [
        {
            "type": "function_call",
            "call_id": call.id,
            "name": call.name,
            "arguments": arguments_text(call),
        }
        for call in message.tool_calls
    ]
    return [said, *calls] if message.content or not calls else calls
