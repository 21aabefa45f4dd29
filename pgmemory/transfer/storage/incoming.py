"""What an import hands over to be stored, already checked, and what it learns in return."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, NamedTuple, Self, TypeVar

from pgmemory.db.session import HalfVec
from pgmemory.models.checks import MIB
from pgmemory.models.message import Message
from pgmemory.models.references import References
from pgmemory.models.results import Fact
from pgmemory.queries.base import rows

T = TypeVar("T")

# A batch ends when it reaches either limit. Sizes are roughly bytes.
BATCH_ROWS = 2000
BATCH_SIZE = 4 * MIB


class Vector(NamedTuple):
    model: str
    dimensions: int
    chunk: int
    embedding: HalfVec | None


class Cursor(NamedTuple):
    consumer: str
    seq: int
    updated_at: datetime


class Delivery(NamedTuple):
    consumer: str
    enqueued_at: datetime
    attempts: int
    is_last: bool
    lease_until: datetime | None
    error: str | None


class Learning(NamedTuple):
    learned_through: int
    edited: list[int]
    is_rebuilding: bool


class StoredSummary(NamedTuple):
    content: str
    from_seq: int
    through_seq: int
    updated_at: datetime


class Assertion(NamedTuple):
    id: str
    said_at: datetime
    lasts_until: datetime | None
    source_thread_id: str | None
    source_message_id: str | None
    source_seq: int | None
    source_user_id: str | None
    source_expires_at: datetime | None
    created_at: datetime
    ends: bool
    author_id: str | None
    metadata: str | None


class Spent(NamedTuple):
    """A row of past_usage."""

    digest: bytes
    day: date
    user_id: str | None
    space_id: str | None
    agent: str | None
    model: str | None
    input_tokens: int
    output_tokens: int
    cached_tokens: int

    @property
    def size(self) -> int:
        return 500


@dataclass(frozen=True)
class Entry:
    message: Message
    values: dict[str, Any]
    vectors: Sequence[Vector]
    # The id was made from the text, so a stored message that has it is this one, even if edited since.
    id_is_digest: bool
    size: int
    deliveries: Sequence[Delivery] = ()
    acknowledged: Sequence[str] = ()
    recalled: References | None = None

    @classmethod
    def of(cls, message: Message, *, vectors: Sequence[Vector] = (), id_is_digest: bool = False) -> Self:
        values = rows.message_values(message)
        # A message with no text at all takes about 2 kB of memory.
        size = 2000 + sum(len(value) for value in values.values() if isinstance(value, str))
        return cls(message, values, vectors, id_is_digest, size + _size(vectors))


@dataclass(kw_only=True)
class IncomingThread:
    id: str
    user_id: str | None  # in a space, who began it
    space_id: str | None
    is_visitor: bool = False
    timezone: str | None = None
    agent_id: str | None
    application_id: str | None
    title: str | None
    metadata: str
    created_at: datetime
    updated_at: datetime
    last_seq: int
    # It must be iterable more than once, since a transaction can be retried.
    entries: Iterable[Entry]
    size: int
    cursors: Sequence[Cursor] = ()
    learn_from: int | None = 1
    rewound_through: int = 0
    learning: Learning | None = None
    summary: StoredSummary | None = None
    # It is from a pgmemory export, whose messages have their own seq and owners.
    exact: bool = False
    # It is a coding agent's log, which is written while it replies, and is copied when a session is forked.
    is_log: bool = False


@dataclass(frozen=True)
class IncomingFact:
    fact: Fact
    metadata: str
    vectors: Sequence[Vector] = ()
    chain_id: str | None = None
    assertions: Sequence[Assertion] = ()
    by_operator: bool = False

    @property
    def size(self) -> int:
        return len(self.fact.content) + len(self.metadata) + _size(self.vectors)


@dataclass(frozen=True, kw_only=True)
class IncomingContext:
    user_id: str
    space_id: str
    agent_id: str
    name: str
    version: int
    value: str
    created_at: datetime

    @property
    def size(self) -> int:
        return len(self.value)


@dataclass
class Outcome:
    """Rows added and found, by kind; how clashes were settled; and the threads that are another user's."""

    counts: Counter[str] = field(default_factory=Counter)
    clashes: Counter[str] = field(default_factory=Counter)
    refused: set[str] = field(default_factory=set)


def variant(name: str, *content: object) -> str:
    """A name with a suffix, for when other content has taken the name. Equal content always gets the same suffix."""
    suffix = hashlib.blake2b(ascii(content).encode(), digest_size=5).hexdigest()
    return f"{name.encode()[:500].decode(errors='ignore')}~{suffix}"


def batches(sized: Iterable[tuple[T, int]]) -> Iterator[list[T]]:
    batch, total = [], 0
    for item, size in sized:
        batch.append(item)
        total += size
        if len(batch) >= BATCH_ROWS or total >= BATCH_SIZE:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def _size(vectors: Sequence[Vector]) -> int:
    return sum(2 * vector.dimensions for vector in vectors)
