"""Changes of mind: what a user said, what they said weeks later, and a request. A model wrote them."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import fmean

from benchmarks.recall.conversations import Conversation, Question
from benchmarks.recall.measure import Answers
from pgmemory import Message

CASES = [line.split(" | ") for line in Path(__file__).with_suffix(".txt").read_text("utf-8").splitlines()]
NAME = "Changes of mind"
# So many cases go to one user.
TOGETHER = 8


def conversations(filler: dict[str, list[Message]]) -> list[Conversation]:
    """A question's evidence is the later statement. The earlier one has "old" for "new" in its id."""
    first, users = datetime(2025, 1, 2, tzinfo=UTC), []
    for start in range(0, len(CASES), TOGETHER):
        threads, questions = dict(filler), []
        for number, (old, new, question) in enumerate(CASES[start : start + TOGETHER]):
            for name, text, days in (f"old {number}", old, number), (f"new {number}", new, 14 + number):
                threads[name] = [Message(text, id=name, created_at=first + timedelta(days=days))]
            questions.append(Question(question, "change", frozenset([f"new {number}"])))
        users.append(Conversation(f"changes {start}", threads, questions))
    return users


def only_stale(blocks: Answers) -> float:
    """The percentage of blocks that have the earlier statement and lack the later."""
    return 100 * fmean(
        new not in (names := set().union(*found)) and new.replace("new", "old") in names
        for question, found in blocks
        for new in question.evidence
    )
