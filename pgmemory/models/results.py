"""What the store hands back besides messages."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, TypeVar

from pgmemory.models.message import Message, searched_text, short_repr

T = TypeVar("T")


@dataclass(frozen=True, slots=True, kw_only=True)
class ScoreParts:
    """Why a hit of `search` ranked: its score is `(keyword + vector + context) * boost`, before reranking.

    `boosts` has the factors of `boost` that are not 1, by their names in `SearchWeights`.
    """

    keyword: float
    vector: float
    context: float
    boost: float
    boosts: dict[str, float] = field(default_factory=dict, compare=False)
    rerank: float | None = None


@dataclass(frozen=True, slots=True)
class Hit:
    """A message that a search found. A higher score is better; scores compare only within one query.

    `passage` is the stretch of its text and tool calls that matched: all of a short message.
    In a recall, `outdated` says that a fact from it has been superseded, or has ended.
    """

    message: Message
    score: float
    distance: float | None
    why: ScoreParts | None = None
    passage: str = ""
    outdated: bool = False

    def __post_init__(self) -> None:
        if not self.passage:
            object.__setattr__(self, "passage", searched_text(self.message))

    @property
    def excerpt(self) -> str:
        """The passage, with an ellipsis where text is left out."""
        return elided(self.passage, searched_text(self.message))

    def __repr__(self) -> str:
        return f"Hit({self.message!r}, score={self.score:.3f})"


def elided(passage: str, text: str) -> str:
    if passage == text:
        return text
    return (
        ("" if text.lstrip().startswith(passage) else "…")
        + passage
        + ("" if text.rstrip().endswith(passage) else "…")
    )


@dataclass(frozen=True, slots=True, kw_only=True)
class Considered:
    """A fact or a message that a recall weighed, and why it is in the block or is not.

    `text` is empty for what this recall may not give, such as another agent's message.
    """

    text: str
    included: bool
    reason: str
    distance: float | None
    fact_id: str | None = None
    thread_id: str | None = None
    seq: int | None = None


@dataclass(frozen=True, slots=True)
class Recalled:
    """What `store.recall` found. `text` is the block for a prompt, or "" if there is nothing.

    With `explain=True`, `considered` has what is in the block, and then the best of what is not.
    """

    facts: list["Fact"]
    hits: list[Hit]
    text: str
    considered: list[Considered] = field(default_factory=list, compare=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class ThreadInfo:
    """A thread's own row, and how many live messages it holds."""

    id: str
    kind: str
    user_id: str | None
    agent_id: str | None
    application_id: str | None = None
    title: str | None
    metadata: dict[str, Any]
    last_seq: int
    created_at: datetime
    updated_at: datetime
    message_count: int
    space_id: str | None = None
    is_visitor: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Fact:
    """Something known of a user, a space or an agent, true from `valid_from` until `valid_to` (None: still)."""

    id: str
    content: str
    key: str | None
    user_id: str | None
    agent_id: str | None
    application_id: str | None = None
    metadata: dict[str, Any]
    source_thread_id: str | None
    source_message_id: str | None
    source_user_id: str | None
    valid_from: datetime
    valid_to: datetime | None
    created_at: datetime
    expires_at: datetime | None
    pinned: bool = False
    space_id: str | None = None
    visitor_thread_id: str | None = None

    def __repr__(self) -> str:
        return short_repr(self, ("key", "user_id", "space_id", "agent_id", "valid_to", "pinned"))


@dataclass(frozen=True, slots=True, kw_only=True)
class Source:
    """A message in which a fact was said or, with `ends`, was said to have ended. `message` is None if it is gone."""

    fact_id: str
    thread_id: str
    message_id: str
    said_at: datetime
    ends: bool
    message: Message | None


@dataclass(frozen=True, slots=True, kw_only=True)
class DeadLetter:
    """A message at which a consumer has failed too often. `error` is why the last attempt did."""

    message: Message
    consumer: str
    attempts: int
    error: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Item:
    """One of `store.items`. `score` is its cosine similarity to a search's query."""

    path: tuple[str, ...]
    key: str
    value: dict[str, Any]
    created_at: datetime
    updated_at: datetime
    score: float | None = None


@dataclass(frozen=True, slots=True)
class Summary:
    """A thread's turns up to `through_seq`, as a learner summed them up."""

    text: str
    through_seq: int


@dataclass(frozen=True, kw_only=True)
class SavedContext(Generic[T]):
    """One version of a named document."""

    name: str
    user_id: str | None
    agent_id: str | None = None
    space_id: str | None = None
    version: int
    value: T
    created_at: datetime
