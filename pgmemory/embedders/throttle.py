"""Smaller requests after a 429, since a request may itself exceed what the rate limit allows."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from pgmemory.embedders.failures import RateLimited

# Limits are by the minute.
_PERIOD = 70.0


class Throttle:
    """429s in a row take a batch of 128 texts to 64, 16 and 2, and each success doubles it.

    For one period it stays as large as a request that has passed. Otherwise a limit on the number of
    requests would be met with ever smaller ones.
    """

    def __init__(self) -> None:
        self.batch = sys.maxsize
        self._failures = 0
        self._failing_since = 0.0
        # The texts and bytes of the largest request that has passed.
        self._passed = (0, 0)

    @contextmanager
    def request(self, texts: int, size: int) -> Iterator[None]:
        try:
            yield
        except RateLimited:
            if not self._failures:
                self._failing_since = time.monotonic()
            elif time.monotonic() - self._failing_since > _PERIOD:
                self._passed = (0, 0)
            self._failures += 1
            known_to_fit = min(self._passed[0], texts * self._passed[1] // size)
            self.batch = max(1, texts >> self._failures, known_to_fit)
            raise
        self._failures = 0
        self._passed = max(self._passed, (texts, size))
        self.batch = min(2 * self.batch, sys.maxsize)
