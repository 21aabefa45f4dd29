"""What a provider has recalled, kept until the reply is stored, by whichever writer."""

from collections.abc import Sequence
from dataclasses import dataclass

from pgmemory.agents.latest import Latest
from pgmemory.models.message import Message
from pgmemory.models.references import References


@dataclass
class Pending:
    references: References | None
    is_stored: bool = False


class Reminders:
    """A recall is known by its thread and its request."""

    def __init__(self) -> None:
        self._pending: Latest[Pending] = Latest(3_000)

    def put(
        self, thread_id: str | None, request: int | None, references: References, *, is_named: bool
    ) -> None:
        """Unless its caller named the thread, that is a guess, and the reply may be stored in another."""
        pending = Pending(references)
        if thread_id is not None:
            self._pending.put((thread_id, request), pending)
        if is_named:  # for a writer that has not seen the request
            self._pending.put((thread_id, None), pending)
        else:  # two conversations can be waiting with the same words, and neither may get the other's
            other = self._pending.get((None, request))
            is_rival = other is not None and not other.is_stored and other.references != references
            self._pending.put((None, request), Pending(None) if is_rival else pending)

    def get(self, thread_id: str, request: int | None) -> Pending | None:
        return self._pending.get((thread_id, request)) or self._pending.get((None, request))

    def drop(self, thread_id: str, request: int | None) -> None:
        for key in (thread_id, request), (None, request), (thread_id, None):
            self._pending.pop(key)


def latest_request(messages: Sequence[Message]) -> int | None:
    """A hash of its text."""
    return next((hash(each.content) for each in reversed(messages) if each.role == "user"), None)
