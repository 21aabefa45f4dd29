"""What every data set is read as."""

from dataclasses import dataclass, field

from pgmemory import Message


@dataclass(frozen=True)
class Question:
    text: str
    kind: str
    evidence: frozenset[str]
    """The ids of the messages that hold the answer, or of threads in which any will do, or the texts of facts."""


@dataclass(frozen=True)
class Conversation:
    """One user's whole history, and the questions about it."""

    name: str
    threads: dict[str, list[Message]]
    questions: list[Question]
    facts: list[str] = field(default_factory=list)
    unrelated: list[str] = field(default_factory=list)
    """Other people's real requests."""

    @property
    def messages(self) -> list[Message]:
        return [message for messages in self.threads.values() for message in messages]


DataSets = dict[str, list[Conversation]]
