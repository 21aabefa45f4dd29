"""What a learner is given, and what it gives back."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import date, datetime, timedelta
from typing import Any

from pgmemory.errors import PgMemoryError
from pgmemory.models.message import Message
from pgmemory.models.results import Fact


@dataclass(frozen=True, kw_only=True)
class Batch:
    """One owner's unlearned turns of one thread, oldest first. Times are in the thread's zone, or else in UTC.

    Attributes:
        space_id: In a space, `user_id` is None, and each turn has its own author.
        earlier: A few turns before them, as context only.
        facts: The owner's current facts that may bear on them; all of them, up to 30.
        summary: The thread's summary so far.
        needs_facts: False while a summary is rebuilt from turns whose facts were taken before.
        needs_summary: False for a guest's turns and for those that expire, which a summary leaves out.
        error: Why the last attempt at this batch failed.
    """

    user_id: str | None
    space_id: str | None = None
    thread_id: str
    messages: list[Message]
    earlier: list[Message] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)
    summary: str | None = None
    needs_facts: bool = True
    needs_summary: bool = True
    error: str | None = None
    # For LLMLearner, by id: the ttl of each fact that has one. `expires_at` may be its source's instead.
    _ttls: Mapping[str, timedelta | None] = field(default_factory=dict, repr=False, compare=False)


@dataclass(frozen=True)
class NewFact:
    """A fact, with the arguments of `facts.remember`. Its `source` is one message of the batch, or several."""

    content: str
    source: Message | Sequence[Message]
    _: KW_ONLY
    key: str | None = None
    replaces: str | None = None
    valid_from: datetime | date | str | None = None
    metadata: Mapping[str, Any] | None = None
    ttl: float | timedelta | None = None
    pinned: bool | None = None


@dataclass(frozen=True)
class Ended:
    """One of the batch's facts no longer holds, and nothing takes its place."""

    fact_id: str
    source: Message | Sequence[Message]


@dataclass(frozen=True)
class Learned:
    """A learner's answer. `summary` replaces the thread's, and None keeps it. `usage` is as a message's."""

    facts: Sequence[NewFact] = ()
    ended: Sequence[Ended] = ()
    summary: str | None = None
    model: str | None = None
    usage: Mapping[str, Any] | None = None


class LearnerError(PgMemoryError):
    """A learner's model failed, or its answer is not valid. `spent` has the model and the usage of that call."""

    def __init__(self, message: str, spent: Learned | None = None) -> None:
        super().__init__(message)
        self.spent = spent or Learned()


Learner = Callable[[Batch], Learned | Awaitable[Learned]]
