"""Keeping a thread equal to a list of live MetaGPT messages, which anyone may change at any time."""

import contextlib
import copy
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from metagpt.schema import Message as MetaGPTMessage

from pgmemory.errors import NotFound
from pgmemory.models.message import STANDING, Message, differences, new_id
from pgmemory.models.metagpt.codec import from_message, is_remnant, to_message
from pgmemory.repositories.thread import Thread


@dataclass
class _Saved:
    """A live message, its row as last written, and its fields then."""

    message: MetaGPTMessage
    row: Message
    fields: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        # Comparing fields is far cheaper than encoding. What cannot be copied is encoded every time.
        with contextlib.suppress(TypeError):
            self.fields = copy.deepcopy(vars(self.message))

    def may_be_edited(self) -> bool:
        try:
            return bool(vars(self.message) != self.fields)
        except ValueError:  # arrays do not compare to one truth value
            return True


class Journal:
    """What has been written to a thread. Each step records its success, so a failed `save` can be repeated."""

    def __init__(self, thread: Thread) -> None:
        self.thread = thread
        self._saved: list[_Saved] = []
        self._cleared = False

    def load(self, live: list[MetaGPTMessage]) -> list[MetaGPTMessage]:
        """The thread's messages, followed by the live ones that it lacks."""
        rows = self.thread.messages(metadata=STANDING)
        messages = [from_message(row) for row in rows]
        unmatched: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        for position, message in enumerate(messages):
            unmatched[message.id, message.content].append(position)

        inexact = []
        for message in live:
            row, twins = to_message(message), unmatched[message.id, message.content]
            same = next((position for position in twins if not differences(rows[position], row)), None)
            if same is None:
                inexact.append(message)
            else:
                twins.remove(same)
                messages[same] = message  # other roles may hold this very object
        lacking = []
        for message in inexact:
            twins = unmatched[message.id, message.content]
            whole = next((position for position in twins if is_remnant(message, messages[position])), None)
            if whole is None:
                lacking.append(message)
            else:
                twins.remove(whole)

        self._saved = [
            _Saved(message, to_message(message, row.id)) for message, row in zip(messages, rows, strict=True)
        ]
        return messages + lacking

    def clear(self) -> None:
        """Have the next `save` empty the thread first, of other writers' rows too."""
        self._saved, self._cleared = [], True

    def save(self, live: list[MetaGPTMessage]) -> None:
        """Write what has changed. If nothing has, the database is not asked."""
        if self._cleared:
            self.thread.clear()
            self._cleared = False
        self._save_order(live)
        for position, saved in enumerate(self._saved):
            if saved.may_be_edited():
                row = to_message(saved.message, saved.row.id)
                if changes := {field: getattr(row, field) for field in differences(saved.row, row)}:
                    # A row that was erased or has expired stays gone.
                    with contextlib.suppress(NotFound):
                        self.thread.update(row.id, **changes)
                self._saved[position] = _Saved(saved.message, row)

    def _save_order(self, live: list[MetaGPTMessage]) -> None:
        """Rows can only be appended, so those after an insertion or a move are written again."""
        kept: list[_Saved] = []
        gone: list[str] = []
        for saved in self._saved:
            if len(kept) < len(live) and live[len(kept)] is saved.message:
                kept.append(saved)
            else:
                gone.append(saved.row.id)
        if not gone and len(kept) == len(live):
            return

        taken = {saved.row.id for saved in kept}
        added = []
        for message in live[len(kept) :]:
            row = to_message(message)
            if row.id in taken:  # by a message that said this until it was edited
                row = to_message(message, f"{row.id.rpartition(':')[0]}:{new_id()[-16:]}")
            taken.add(row.id)
            added.append(_Saved(message, row))

        self.thread.add_many([saved.row for saved in added], replacing=gone, enqueue=False)
        self._saved = kept + added
