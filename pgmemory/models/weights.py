"""The numbers that rank a hybrid search."""

import math
from dataclasses import dataclass, fields

from pgmemory.errors import InvalidInput


@dataclass(frozen=True, slots=True, kw_only=True)
class SearchWeights:
    """How `search` ranks: `score = (keyword + vector + context) * boost`.

    The best match by words and the best by meaning each count 1 before they are weighted, and the
    100th counts 0. A message's *base* is its keyword part plus its vector part.
    """

    keyword: float = 0.55
    """Weight of the BM25 score. A broad query moves part of it to `vector`. 0 searches by meaning alone."""
    vector: float = 0.45
    """Weight of the cosine similarity. 0 searches by words alone, and embeds nothing."""

    # Context: the share of a match's base that goes to other messages of its thread.
    next: float = 0.2
    """To the next message."""
    answer: float = 0.6
    """To the next message instead, when the match asks a question."""
    previous: float = 0.3
    """To the previous message."""
    two_away: float = 0.1
    """To the messages two before and two after."""
    thread: float = 0.25
    """From the thread's best match to everything found in that thread."""

    # Boosts: factors, so 1 switches one off.
    sender: float = 2.0
    """The query names the sender. Senders named after the first get half the gain."""
    date: float = 4.0
    """The query names the message's date. A day before and a week after get two thirds of the gain."""
    question: float = 0.6
    """The message is short and ends in a question: it more likely asks for a fact than holds it."""
    short: float = 0.5
    """The message has no stems. It rises to 1 at six, and spares an answer and what holds all of the query."""
    same_thread: float = 0.3
    """The message is not its thread's best, and the query has no stems. It rises to 1 at six."""
    assistant: float = 0.25
    """The message is the assistant's, where its replies are longer than the user's turns and would crowd them out.

    It also scales what the message passes to its neighbours. The best match of all is exempt.
    """
    about_assistant: float = 1.5
    """In place of `assistant`, when the query asks what the assistant said, or for a summary (English only)."""

    rerank: float = 0.2
    """A reranker's share, from 0 to 1, of the blended score."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < math.inf:
                raise InvalidInput(
                    f"The weight {field.name} must be a finite number, 0 or more, not {value!r}."
                )
        if self.keyword == self.vector == 0:
            raise InvalidInput("The weights keyword and vector are both 0, so nothing can match. Raise one.")
        if self.rerank > 1:
            raise InvalidInput(f"The weight rerank is a share and must be from 0 to 1, not {self.rerank!r}.")
