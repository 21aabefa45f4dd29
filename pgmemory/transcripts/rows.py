"""The part of a thread that a conversation is compared with."""

import json
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, takewhile
from operator import eq

from pgmemory.models import chat_api, verbatim
from pgmemory.models.message import (
    INSTRUCTION_ROLES,
    NOTIFICATION_ROLE,
    Message,
    ToolCall,
    is_made_up,
    is_withdrawn,
)
from pgmemory.models.openai_chat import chat_role
from pgmemory.models.parts import attachments
from pgmemory.transcripts.turns import is_placeholder

# What stands for a secret and for little else: [EMAIL], <PERSON>, ****, XXXX, "redacted", or a lone [note].
_SURE_MASK = re.compile(r"[\[<][A-Z][A-Z\d_ ]{2,}[\]>]|[*#X█•]{3,}|\b(?i:redacted)\b|\A\[[^][]{1,40}\]\Z")
# In a text that is known to have been changed, so does whatever is in brackets.
_MASK = re.compile(rf"{_SURE_MASK.pattern}|\[[^][]*\]|<[^<>]*>|\([^()]*\)|\b[xX]+\b|[*…]")


@dataclass(frozen=True)
class Row:
    message: Message
    # `update` changed its text. None if it is older than the column.
    is_edited: bool | None
    # Another person wrote it, or an agent whose conversation this is not. It is left as it is.
    is_others: bool
    # A reply of another agent in this conversation, which may be running at the same time.
    is_aside: bool

    @property
    def seq(self) -> int:
        return self.message.seq or 0

    @property
    def is_shown(self) -> bool:
        """It stands, and a chat window shows it."""
        return not (is_withdrawn(self.message) or is_backstage(self.message))

    @property
    def is_expected(self) -> bool:
        """A conversation that lacks it has been trimmed, or has gone another way. Clients drop tool steps whole."""
        return self.is_shown and not (self.is_others or self.is_aside or self.message.tool_calls)

    @cached_property
    def _was_changed(self) -> bool | None:
        return verbatim.is_edited(self.message) if self.is_edited is None else self.is_edited

    @cached_property
    def _remains(self) -> tuple[set[str], list[str]]:
        """Its masks and, if it has any, its other words."""
        text, mask = self.message.content.strip(), _MASK if self._was_changed else _SURE_MASK
        masks = set(mask.findall(text))
        return masks, re.findall(r"\w+", mask.sub(" ", text).casefold()) if masks else []

    def masks(self, sent: Message) -> bool:
        """Whether it has a mask that the sent text lacks, and no word that it lacks."""
        if sent.content == self.message.content:
            return False
        masks, left = self._remains
        if all(mask in sent.content for mask in masks):
            return False
        text = sent.content.casefold()
        return all(word in text for word in left)

    @property
    def may_be_redacted(self) -> bool:
        """A row that is older than `is_edited` shows it only in an adapter's payload, or by its masks."""
        return bool(self._remains[0]) if self._was_changed is None else self._was_changed

    def may_hide(self, sent: Message) -> bool:
        """Whether it may have had the sent text before it was redacted."""
        return self.masks(sent) if self._was_changed is None else self._was_changed

    def is_superseded_by(self, sent: Message | None) -> bool:
        """Whether it was withdrawn, and another reply has been generated under its id."""
        is_open = is_withdrawn(self.message) and self.is_edited is False and not self.is_others
        return is_open and sent is not None and not (is_placeholder(sent) or repeats(sent, self.message))


class Rows:
    """Live messages in the order of their seq.

    Args:
        retired: Those of the rows that have been given new ids.
        removed: Those of the conversation's ids that the thread once had.
        unread_before: The thread has messages below this seq that are not among the rows; or 0.
        rewound_through: Its gaps up to this seq may have been made to take turns back.
    """

    def __init__(
        self,
        rows: list[Row],
        *,
        retired: list[Message],
        removed: set[str],
        last_seq: int,
        unread_before: int,
        rewound_through: int,
    ) -> None:
        self.all, self.removed, self.last_seq = rows, removed, last_seq
        self.unread_before, self.rewound_through = unread_before, rewound_through
        self.retired = retired
        self.uses = Counter(words(row.message) for row in rows)
        self.place_of = {row.message.id: place for place, row in enumerate(rows)}
        expected = (place if row.is_expected else -1 for place, row in enumerate(rows))
        # For each place, that of the last expected row before it, or -1.
        self.expected_before = list(accumulate(expected, max, initial=-1))
        self.last_shown = max((place for place, row in enumerate(rows) if row.is_shown), default=-1)

    def __getitem__(self, place: int) -> Row:
        return self.all[place]

    def __len__(self) -> int:
        return len(self.all)

    def seq(self, place: int) -> int:
        """Also for the places just before the first row and after the last."""
        return 0 if place < 0 else self.last_seq + 1 if place == len(self) else self[place].seq

    def is_old(self, place: int) -> bool:
        """Whether a row is there that was stored when removals and rewinds left no record."""
        return 0 <= place < len(self) and self[place].is_edited is None

    def gap(self, after: int, before: int) -> int:
        """How many seqs between two places have no row."""
        return self.seq(before) - self.seq(after) - (before - after)


def is_result(message: Message) -> bool:
    return message.tool_call_id is not None


def is_instruction(message: Message) -> bool:
    return message.role in INSTRUCTION_ROLES


def is_backstage(message: Message) -> bool:
    """A chat window does not show it, so a client may leave it out."""
    return (
        is_result(message)
        or message.role in (*INSTRUCTION_ROLES, "tool", NOTIFICATION_ROLE)
        or message.cause_by == "reasoning"
        or not (message.content or message.parts)
    )


def words(message: Message) -> tuple[str, str]:
    """Its role, as a chat API would have it, and its text."""
    return chat_role(message.role, bool(message.tool_calls), is_result(message)), message.content.strip()


def repeats(sent: Message, stored: Message) -> bool:
    """Whether it says nothing that the stored one does not. Clients drop the calls and images of old turns."""
    if words(sent) != words(stored):
        return False
    attached = attachments(sent.parts)
    if not (sent.content or sent.tool_calls or attached):
        return not (stored.tool_calls or attachments(stored.parts))
    held = attachments(stored.parts)
    return (attached in ([], held) or attached == attachments(chat_api.sendable(held))) and all(
        any(_is_same_call(call, other) for other in stored.tool_calls) for call in sent.tool_calls
    )


def resembles(sent: Message, edited: Message) -> bool:
    """Whether the stored text could be the sent one, redacted: it has an end of it, or half of its words are in it."""
    original, kept = sent.content, edited.content
    ends = (takewhile(bool, map(eq, original[::way], kept[::way])) for way in (1, -1))
    left = re.findall(r"\w+", kept)
    shared = len(set(left) & set(re.findall(r"\w+", original)))
    is_near = 0 < len(set(left)) <= 2 * shared or 3 * sum(map(sum, ends)) >= len(kept) > 0
    return is_near and words(sent)[0] == words(edited)[0]


def _is_same_call(first: ToolCall, second: ToolCall) -> bool:
    same_id = first.id == second.id or is_made_up(first.id) or is_made_up(second.id)
    return (
        same_id
        and chat_api.tool_name(first.name) == chat_api.tool_name(second.name)
        and (_agree if first.id == second.id else eq)(_arguments(first), _arguments(second))
    )


def _agree(first: object, second: object) -> bool:
    """A client that checks arguments against a schema fills in defaults, and drops unknown keys."""
    if isinstance(first, dict) and isinstance(second, dict):
        is_nested = first.keys() <= second.keys() or second.keys() <= first.keys()
        return is_nested and all(_agree(first[key], second[key]) for key in first.keys() & second.keys())
    return first == second


def _arguments(call: ToolCall) -> object:
    if isinstance(call.arguments, str):
        with suppress(ValueError, RecursionError):
            return json.loads(call.arguments or "{}")
    return call.arguments
