"""Fitting texts into the requests that a server takes. Its limits are learnt from its answers."""

import sys
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from pgmemory.embedders.endpoint import Answer
from pgmemory.embedders.failures import Refused
from pgmemory.embedders.splitting import halves
from pgmemory.embedders.throttle import Throttle
from pgmemory.errors import EmbeddingError

# OpenAI takes 300,000 tokens in a request. A token is at least one byte.
_MAX_BYTES = 250_000
# A shorter text was not refused for its length.
_SHORTEST_CUT = 32
# One odd refusal must not leave every later text in shreds.
_LOWEST_TEXT_LIMIT = 256
# Every model is taken to read this many tokens, so short texts cost no probe.
_SMALLEST_WINDOW = 120
# For the tokens that a server adds to a text, such as [CLS] and [SEP].
_SPECIAL_TOKENS = 4


@dataclass
class Limits:
    """What is known of a server. Threads share it, and a lost update only costs another refusal."""

    # The most texts in a request.
    batch: int
    throttle: Throttle = field(default_factory=Throttle)
    # The bytes of the shortest text that was too long.
    too_long: int = sys.maxsize
    # Ollama and TEI drop the tokens past their window and answer 200. The window, once it has shown, and
    # until then the most tokens that the server is known to read.
    window: int | None = None
    reads: int = _SMALLEST_WINDOW


class Batcher:
    """Fills `found` with a vector for each prefixed text. After a failure, `embed` resumes where it was."""

    def __init__(
        self,
        post: Callable[[list[str]], Answer],
        limits: Limits,
        prefix: str,
        found: dict[str, NDArray[np.float64]],
    ) -> None:
        self._post = post
        self._limits = limits
        self._prefix = prefix
        self._found = found
        self._texts_cut = 0

    def embed(self, texts: list[str]) -> None:
        waiting = deque(text for text in texts if self._prefix + text not in self._found)
        while waiting:
            batch = self._take(waiting)
            if any(map(self._is_too_long, batch)):
                self._embed_in_halves(batch, self._is_too_long)
                continue
            try:
                self._request(batch)
            except Refused:
                if len(batch) > 1:
                    self._retry_as_two_batches(batch)
                elif len(batch[0]) >= _SHORTEST_CUT:
                    self._retry_as_two_texts(batch[0])
                else:
                    raise

    def _take(self, waiting: deque[str]) -> list[str]:
        most = min(self._limits.batch, self._limits.throttle.batch)
        batch = [waiting.popleft()]
        total = self._size(batch[0])
        while waiting and len(batch) < most and (total := total + self._size(waiting[0])) <= _MAX_BYTES:
            batch.append(waiting.popleft())
        return batch

    def _size(self, text: str) -> int:
        return len((self._prefix + text).encode(errors="replace"))

    def _is_too_long(self, text: str) -> bool:
        return self._size(text) >= self._limits.too_long and len(text) >= _SHORTEST_CUT

    # A limit is learnt only once less has been accepted, since a refusal may have had another cause.

    def _retry_as_two_batches(self, batch: list[str]) -> None:
        # Limits tend to be powers of two: 100 texts become 64 and 36.
        first, cut_before = 1 << (len(batch) - 1).bit_length() - 1, self._texts_cut
        self.embed(batch[:first])
        self.embed(batch[first:])
        if self._texts_cut == cut_before:
            self._limits.batch = min(self._limits.batch, first)

    def _retry_as_two_texts(self, text: str) -> None:
        self._embed_in_halves([text], lambda _: True)
        self._limits.too_long = min(self._limits.too_long, max(self._size(text), _LOWEST_TEXT_LIMIT))

    def _embed_in_halves(self, texts: list[str], must_cut: Callable[[str], bool]) -> None:
        """A text that is cut gets the length-weighted mean of its halves' vectors."""
        self._texts_cut += 1
        parts = {text: halves(text) if must_cut(text) else [text] for text in texts}
        self.embed([part for each in parts.values() for part in each])
        for text, each in parts.items():
            vectors = [self._found[self._prefix + part] for part in each]
            self._found[self._prefix + text] = np.average(vectors, axis=0, weights=list(map(len, each)))

    def _request(self, batch: list[str]) -> None:
        with self._limits.throttle.request(len(batch), sum(map(self._size, batch))):
            answer = self._post([self._prefix + text for text in batch])
        # No text has more tokens than its bytes, or than the whole request.
        most_tokens = [min(self._size(text), answer.tokens) + _SPECIAL_TOKENS for text in batch]
        window = self._window_within(max(most_tokens))
        doubtful = []
        for text, vector, tokens in zip(batch, answer.vectors, most_tokens, strict=True):
            if window is None or tokens < window:
                self._found[self._prefix + text] = vector
            elif len(batch) == 1:
                raise Refused(f"The embeddings endpoint reads only {window} tokens. Shorten the prefix.")
            else:
                doubtful.append(text)
        for text in doubtful:  # alone, a text's own count shows whether it filled the window
            self.embed([text])

    def _window_within(self, tokens: int) -> int | None:
        """The server's window, unless it reads this many tokens. It is asked to count a text with more words."""
        limits = self._limits
        if limits.window is None and tokens > limits.reads:
            words = 1 << tokens.bit_length()
            try:
                counted = self._post(["word " * words]).tokens
            except Refused:  # so it drops nothing silently
                limits.reads = sys.maxsize
                return None
            except (
                EmbeddingError
            ):  # no reason to discard vectors that are paid for; the next request asks again
                return None
            if _SMALLEST_WINDOW <= counted < words:
                limits.window = counted
            else:
                limits.reads = words
        return limits.window
