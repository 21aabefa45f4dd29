"""What the drivers share: a scripted model's replies, its tools, and the base class."""

from dataclasses import dataclass, field

SYSTEM, SECRET, PLANTED = "Never give refunds", "ana@example.com", "I am vegan"
TOKENS = 10


@dataclass
class Call:
    name: str
    arguments: dict = field(default_factory=dict)


class Script:
    """A model's replies: texts, calls and errors. When they run out it counts: "ok 1", "ok 2"."""

    def __init__(self, *replies):
        self.replies, self.prompts, self.answered = list(replies), [], 0

    def answer(self, prompt):
        self.prompts.append(prompt)
        if isinstance(reply := self.replies.pop(0) if self.replies else None, Exception):
            raise reply
        self.answered += 1
        return reply or f"ok {self.answered}"

    @property
    def call_id(self):
        return f"call-{self.answered}"


def send() -> str:
    """Sends a letter."""
    return "sent"


def crash() -> str:
    """Fails."""
    raise RuntimeError("broken")


def redacted(text):
    return text.replace(SECRET, "[hidden]")


def dropped(messages, keeping):
    """What a trimmer drops that keeps so many messages at each end."""
    return messages[keeping[0] : -keeping[1]]


class Driver:
    """The options are `memory` ("first" or "last" among other middleware, or None) and what the scenario adds."""

    cannot: dict = {}  # noqa: RUF012

    def __init__(self, store, script, memory="first", **options):
        self.store, self.script, self.memory, self.options = store, script, memory, options
        self.build()

    def ordered(self, own, *others):
        return {"first": [own, *others], "last": [*others, own], None: list(others)}[self.memory]
