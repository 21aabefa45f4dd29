"""What every data set is read as."""

from dataclasses import dataclass

from pgmemory import Message


@dataclass(frozen=True)
class Question:
    text: str
    kind: str
    evidence: frozenset[str]
    """The ids of the messages that hold the answer."""


@dataclass(frozen=True)
class Conversation:
    """One user's whole history, and the questions about it."""

    name: str
    threads: dict[str, list[Message]]
    questions: list[Question]

    @property
    def messages(self) -> list[Message]:
        return [message for messages in self.threads.values() for message in messages]


DataSets = dict[str, list[Conversation]]
