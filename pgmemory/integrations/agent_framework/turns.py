"""A run's messages as a conversation to record."""

from collections.abc import Mapping, Sequence
from copy import copy
from datetime import UTC, datetime

import agent_framework as af

from pgmemory.integrations.agent_framework.rows import to_storable_rows
from pgmemory.models.message import INSTRUCTION_ROLES, Message, MessageFields
from pgmemory.models.window import is_request
from pgmemory.transcripts.turns import Conversation, Turn


class Transcript:
    """Those from the place `new_from` on have just been said. `noted` has further fields, by a message's `id()`.

    An input keeps its `message_id`. A service's own ids for its replies need not be unique.
    """

    def __init__(
        self, messages: Sequence[af.Message], new_from: int, noted: Mapping[int, MessageFields] | None = None
    ) -> None:
        self._messages, self._new_from, self._noted = messages, new_from, noted or {}
        self._now = datetime.now(UTC)
        self._turns: dict[int, list[Turn]] = {}
        self.conversation = Conversation(range(len(messages)), self._convert)

    def _convert(self, place: int) -> list[Turn]:
        if place not in self._turns:
            message = self._messages[place]
            fields: MessageFields = {"id": message.message_id, "created_at": self._now}
            fields |= self._noted.get(id(message), {})
            rows = to_storable_rows(message, fields)
            has_id = bool(fields["id"])
            is_new = place >= self._new_from
            self._turns[place] = [
                Turn(row, has_id, has_id and is_request(row), is_new, is_renamed=not is_request(row))
                for row in rows
            ]
        return self._turns[place]

    def last(self, stored: Mapping[str, Message]) -> af.Message:
        """The last message. If a row holds it already, perhaps redacted, it gets that row's id."""
        message, row = self._messages[-1], stored.get(self._convert(len(self._messages) - 1)[0].message.id)
        if row is not None and row.id != message.message_id:
            message = copy(message)
            message.message_id = row.id
        return message

    def holding(self, rows: Sequence[Message]) -> list[af.Message]:
        """The messages that these rows were made from."""
        ids = {row.id for row in rows}
        held = (
            place for place, turns in self._turns.items() if any(turn.message.id in ids for turn in turns)
        )
        return [self._messages[place] for place in sorted(held)]


def may_be_resent(incoming: Sequence[af.Message]) -> bool:
    """People repeat their requests and instructions. Only a client repeats a reply or an id."""
    return any(m.role not in ("user", *INSTRUCTION_ROLES) or m.message_id is not None for m in incoming)
