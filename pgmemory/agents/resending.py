"""Finding where a resent transcript ends and its new messages begin."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Gist:
    """What a message is compared by. A role or an id that is not known is None, and matches any."""

    role: str | None
    id: str | None
    contents: Sequence[Any]

    def matches(self, other: "Gist") -> bool:
        pairs = ((self.id, other.id), (self.role, other.role))
        return all(None in pair or pair[0] == pair[1] for pair in pairs) and self.contents == other.contents


def common_run(stored: Sequence[Gist], incoming: Sequence[Gist], start: int, skipped: int = 0) -> int:
    """How many messages match, from `start` in the stored ones and `skipped` in the incoming."""
    size, most = 0, min(len(stored) - start, len(incoming) - skipped)
    while size < most and stored[start + size].matches(incoming[skipped + size]):
        size += 1
    return size


def resent(stored: Sequence[Gist], incoming: Sequence[Gist]) -> tuple[int, int]:
    """How many of the first incoming messages repeat the conversation, and the stored place of the first.

    That place is negative if the transcript begins before what is stored.
    """

    def is_evidence(start: int, size: int) -> bool:
        """Users repeat themselves; only a client repeats a reply or an id."""
        return any(
            (theirs.role or (size > 1 and ours.role)) in ("assistant", "tool")
            or ours.id == theirs.id is not None
            for ours, theirs in zip(stored[start : start + size], incoming, strict=False)
        )

    best = (0, 0)
    for start in range(len(stored)):
        size = common_run(stored, incoming, start)
        to_the_end = start + size == len(stored)
        # From the beginning, it may stop early: the client edited a message, or asks for another reply.
        anchored = to_the_end or start == 0 or (size > 0 and stored[start].id == incoming[0].id is not None)
        if size > best[0] and anchored and (is_evidence(start, size) or (to_the_end and size > 1)):
            best = (size, start)
    if len(stored) > 1:
        for skipped in range(1, len(incoming) - len(stored) + 1):
            if common_run(stored, incoming, 0, skipped) == len(stored):
                return max(best, (skipped + len(stored), -skipped))
    return best
