"""What a provider has recalled, kept until the reply is stored, by whichever writer."""

from collections.abc import Sequence
from dataclasses import dataclass

from pgmemory.agents.latest import Latest
from pgmemory.models.message import Message
from pgmemory.models.references import References


@dataclass
class Pending:
    references: References
    is_stored: bool = False


class Reminders:
    """A recall is known by its thread, if its caller named that, and by its request."""

    def __init__(self) -> None:
        self._pending: Latest[Pending] = Latest(2_000)

    def put(self, thread_id: str | None, request: int | None, references: References) -> None:
        self._pending.put((thread_id, request), pending := Pending(references))
        if thread_id is not None:  # for a writer that has not seen the request
            self._pending.put((thread_id, None), pending)

    def get(self, thread_id: str, request: int | None) -> Pending | None:
        return self._pending.get((thread_id, request)) or self._pending.get((None, request))

    def pop(self, thread_id: str, request: int | None) -> Pending | None:
        pending = self.get(thread_id, request)
        for key in (thread_id, request), (None, request), (thread_id, None):
            self._pending.pop(key)
        return pending


def latest_request(messages: Sequence[Message]) -> int | None:
    """A hash of its text."""
    return next((hash(each.content) for each in reversed(messages) if each.role == "user"), None)
