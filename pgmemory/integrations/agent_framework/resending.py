"""Finding where a client's resent transcript ends and its new messages begin."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import agent_framework as af

from pgmemory.agents.turns import INSTRUCTION_ROLES

# What a chat window does not show, and so may leave out of the transcript that it resends.
_BACKSTAGE = ("function_call", "function_result", "text_reasoning", "usage")
_TELLING = ("type", "call_id", "name", "result", "uri", "file_id", "id", "approved")


@dataclass(frozen=True)
class _Gist:
    """What a message is compared by."""

    role: str
    id: str | None
    contents: list[Any]

    def matches(self, other: "_Gist") -> bool:
        ids_agree = self.id == other.id or self.id is None or other.id is None
        return ids_agree and self.role == other.role and self.contents == other.contents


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

    def run(old_start: int, new_start: int) -> int:
        size = 0
        while old_start + size < len(old) and new_start + size < len(new):
            if not old[old_start + size].matches(new[new_start + size]):
                break
            size += 1
        return size

    def is_evidence(start: int, size: int) -> bool:
        """Users repeat themselves; only a client repeats a reply or an id."""
        return any(
            ours.role in ("assistant", "tool") or (ours.id is not None and ours.id == theirs.id)
            for ours, theirs in zip(old[start : start + size], new, strict=False)
        )

    best = 0
    for start in range(len(old)):
        size = run(start, 0)
        to_the_end = start + size == len(old)
        # From the beginning, it may stop early: the client edited a message, or asks for another reply.
        anchored = (
            to_the_end or start == 0 or (size > 0 and new[0].id is not None and new[0].id == old[start].id)
        )
        if size > best and anchored and (is_evidence(start, size) or (to_the_end and size > 1)):
            best = size
    # The transcript may also begin before what is stored.
    if len(old) > 1:
        for start in range(1, len(new) - len(old) + 1):
            if run(0, start) == len(old):
                return max(best, start + len(old))
    return best


def _gist(message: af.Message, backstage: bool) -> _Gist:
    contents: list[Any] = [message.text] if message.text else []
    for content in message.contents:
        if content.type != "text" and (backstage or content.type not in _BACKSTAGE):
            fields = content.to_dict()
            contents.append([fields.get(name) for name in _TELLING])
    return _Gist(message.role, message.message_id, contents)
