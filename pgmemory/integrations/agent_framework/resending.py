"""Leaving out what a client's resent transcript repeats."""

from collections.abc import Sequence
from typing import Any

import agent_framework as af

from pgmemory.agents.resending import Gist, resent
from pgmemory.models.message import INSTRUCTION_ROLES

# What a chat window does not show, and so may leave out of the transcript that it resends.
_BACKSTAGE = ("function_call", "function_result", "text_reasoning", "usage")
_TELLING = ("type", "call_id", "name", "result", "uri", "file_id", "id", "approved")


def may_be_resent(incoming: Sequence[af.Message]) -> bool:
    """A lone user message with no id is always real, which spares most runs a comparison."""
    return len(incoming) > 1 or any(m.role != "user" or m.message_id is not None for m in incoming)


def unsent(stored: Sequence[af.Message], incoming: Sequence[af.Message]) -> list[af.Message]:
    """The incoming messages, less those at their start that repeat the stored conversation."""
    # Clients rewrite their system message from turn to turn, so it is no part of the comparison.
    spoken = [position for position, message in enumerate(incoming) if message.role not in INSTRUCTION_ROLES]
    conversation = [message for message in stored if message.role not in INSTRUCTION_ROLES]
    if not (repeated := _repeated(conversation, [incoming[position] for position in spoken])):
        return list(incoming)
    end = spoken[repeated - 1] + 1
    known = {message.text for message in stored if message.role in INSTRUCTION_ROLES}
    changed = [m for m in incoming[:end] if m.role in INSTRUCTION_ROLES and m.text not in known]
    return [*changed, *incoming[end:]]


def _repeated(stored: Sequence[af.Message], incoming: Sequence[af.Message]) -> int:
    backstage = any(content.type in _BACKSTAGE for message in incoming for content in message.contents)
    old = [gist for message in stored if (gist := _gist(message, backstage)).contents or not message.contents]
    new = [_gist(message, backstage) for message in incoming]
    return resent(old, new)[0]


def _gist(message: af.Message, backstage: bool) -> Gist:
    contents: list[Any] = [message.text] if message.text else []
    for content in message.contents:
        if content.type != "text" and (backstage or content.type not in _BACKSTAGE):
            fields = content.to_dict()
            contents.append([fields.get(name) for name in _TELLING])
    return Gist(message.role, message.message_id, contents)
