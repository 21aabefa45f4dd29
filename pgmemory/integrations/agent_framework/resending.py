"""Leaving out what a client's resent transcript repeats."""

from collections.abc import Sequence
from typing import Any

import agent_framework as af

from pgmemory.agents.resending import Gist, resent
from pgmemory.models import json_values
from pgmemory.models.message import INSTRUCTION_ROLES

# What a chat window does not show, and so may leave out of the transcript that it resends.
_BACKSTAGE = ("function_call", "function_result", "text_reasoning", "usage")
_TELLING = ("type", "call_id", "name", "result", "uri", "file_id", "id", "approved")


def may_be_resent(incoming: Sequence[af.Message]) -> bool:
    """A lone user message with no id is always real, which spares most runs a comparison."""
    return len(incoming) > 1 or any(m.role != "user" or m.message_id is not None for m in incoming)


def unsent(
    stored: Sequence[af.Message], incoming: Sequence[af.Message]
) -> tuple[list[af.Message], list[int]]:
    """The incoming messages, less those at their start that repeat the stored conversation.

    Also the places of the stored ones that they withdraw, by an edit or by asking for another reply.
    """
    # Clients rewrite their system message from turn to turn, so it is no part of the comparison.
    spoken = [place for place, message in enumerate(incoming) if message.role not in INSTRUCTION_ROLES]
    said = [place for place, message in enumerate(stored) if message.role not in INSTRUCTION_ROLES]
    backstage = any(content.type in _BACKSTAGE for place in spoken for content in incoming[place].contents)
    gists = {place: _gist(stored[place], backstage) for place in said}
    shown = [place for place in said if gists[place].contents or not stored[place].contents]
    repeated, start = resent(
        [gists[place] for place in shown], [_gist(incoming[place], backstage) for place in spoken]
    )
    if not repeated:
        return list(incoming), []
    last = shown[start + repeated - 1]
    if repeated == len(spoken) and incoming[spoken[-1]].role == "user" and stored[shown[-1]].role != "user":
        repeated, last = repeated - 1, last - 1  # the question is asked again, for another reply
    end = spoken[repeated - 1] + 1 if repeated else 0
    known = {message.text for message in stored if message.role in INSTRUCTION_ROLES}
    changed = [m for m in incoming[:end] if m.role in INSTRUCTION_ROLES and m.text not in known]
    diverges = repeated < len(spoken) and last < shown[-1]
    return [*changed, *incoming[end:]], [place for place in said if place > last and diverges]


def _gist(message: af.Message, backstage: bool) -> Gist:
    contents: list[Any] = [message.text] if message.text else []
    for content in message.contents:
        if content.type != "text" and (backstage or content.type not in _BACKSTAGE):
            fields = content.to_dict()
            # Some models give every call one id.
            arguments = json_values.exactly(content.parse_arguments() or None, "a call's arguments")
            contents.append([arguments, *(fields.get(name) for name in _TELLING)])
    return Gist(message.role, message.message_id, contents)
