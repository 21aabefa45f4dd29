"""Messages in the form that chat APIs take."""

from collections.abc import Sequence
from typing import Any

from pgmemory.models.message import Message, arguments_text


def chat_role(message: Message) -> str:
    return message.role if message.role in ("system", "developer", "user", "assistant") else "user"


def sendable(messages: Sequence[Message]) -> list[Message]:
    """Chat APIs refuse a call that its result does not follow, so results move up, and lone calls go."""
    results: dict[tuple[int, str], Message] = {}
    caller: dict[str, int] = {}  # some models use one id again in every turn
    for position, message in enumerate(messages):
        caller |= {call.id: position for call in message.tool_calls}
        if message.tool_call_id is not None and message.tool_call_id in caller:
            results[caller[message.tool_call_id], message.tool_call_id] = message

    chat = []
    for position, message in enumerate(messages):
        if calls := [call for call in message.tool_calls if (position, call.id) in results]:
            chat.append(message.model_copy(update={"role": "assistant", "tool_calls": calls}))
            chat += [results[position, call.id].model_copy(update={"role": "tool"}) for call in calls]
        elif message.tool_call_id is None and (message.content or not message.tool_calls):
            chat.append(message.model_copy(update={"role": chat_role(message), "tool_calls": []}))
    return chat


def as_dict(message: Message) -> dict[str, Any]:
    """A sendable message, in OpenAI's form."""
    if message.role == "tool":
        return {"role": "tool", "tool_call_id": message.tool_call_id, "content": message.content}
    if not message.tool_calls:
        return {"role": message.role, "content": message.content}
    calls = [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": arguments_text(call)},
        }
        for call in message.tool_calls
    ]
    return {"role": message.role, "content": message.content or None, "tool_calls": calls}
