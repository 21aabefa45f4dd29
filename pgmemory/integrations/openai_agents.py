"""A session for the OpenAI Agents SDK, kept in a thread."""

import json
from collections.abc import Iterable
from typing import Any, cast

from pgmemory.agents.chat import chat_role
from pgmemory.agents.handles import async_store
from pgmemory.aio import AsyncStore
from pgmemory.errors import InvalidInput
from pgmemory.integrations.extras import needs
from pgmemory.models import checks, verbatim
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
        """The newest `limit` items, oldest first; by default as many as `session_settings` says, or all."""
        limit = resolve_session_limit(limit, self.session_settings)
        if limit is not None and not 0 <= limit <= checks.MAX_ROWS:
            limit = None  # to SQLiteSession, a negative limit is none
        messages = await self._thread.messages(last=limit)
        items = [item for message in messages for item in _to_items(message)]
        return cast(list[TResponseInputItem], items[-limit:] if limit else items)

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        """Append all of the items or none."""
        # The Runner counts on a write that it has begun to finish, even if the run is cancelled.
        await await_session_mutation(self._thread.add_many(_to_messages(items)))

    async def pop_item(self) -> TResponseInputItem | None:
        """Delete the newest item and give it back; None if there is none."""
        newest = await await_session_mutation(self._thread.pop())
        return None if newest is None else cast(TResponseInputItem, _to_items(newest)[-1])

    async def clear_session(self) -> None:
        """Delete every item. The thread keeps its owner, title and metadata."""
        await await_session_mutation(self._thread.clear())


def _to_messages(items: Iterable[object]) -> list[Message]:
    messages = []
    tools: dict[str, str] = {}
    for position, given in enumerate(items):
        try:
            if not isinstance(given, dict):
                raise TypeError(f"it is a {type(given).__name__}, not a dict")
            item = json.loads(json.dumps(given))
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
        if _text(item) == message.content:
            return [item]
        # The row has been edited since.
        if _is_output(item):
            return [item | {"output": message.content}]
        if "role" in item:
            return [{"role": item["role"], "content": message.content}]
        return [item]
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
