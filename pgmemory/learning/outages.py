"""Telling a model's outage from a batch's own failure, and how long to wait for the model."""

import socket
import threading
import time
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from pgmemory.embedders.failures import retry_after
from pgmemory.errors import Unavailable

_DOWN = (429, 503, 529)
# With these, and the other server errors, the key or the server is usually at fault, but the batch may be.
_UNCLEAR = (401, 402, 403, 404, 408)
# After so many unclear failures in a row, all batches wait.
_UNCLEAR_STREAK = 5
_LONGEST_BACKOFF, _LONGEST_WAIT = 60.0, 86_400.0


class Trouble(NamedTuple):
    """A failure that may be the model's. `asked` is the seconds of its Retry-After."""

    is_outage: bool
    asked: float | None = None


def trouble_in(error: BaseException) -> Trouble | None:
    """By the HTTP status or the kind of the error or its causes, as clients of any library raise them."""
    for cause in causes(error):
        response = getattr(cause, "response", None)
        places = [(cause, "status_code"), (response, "status_code"), (cause, "status"), (cause, "code")]
        statuses = [getattr(holder, name, None) for holder, name in places]
        if isinstance(response, dict):  # botocore's
            statuses.append(response.get("ResponseMetadata", {}).get("HTTPStatusCode"))
        if status := next((each for each in statuses if isinstance(each, int) and 400 <= each < 600), None):
            if status < 500 and status not in (*_DOWN, *_UNCLEAR):
                return None
            headers = getattr(cause, "headers", None) or getattr(response, "headers", None) or {}
            asked = getattr(cause, "retry_after", None)
            asked = asked if isinstance(asked, int | float) else retry_after(headers)
            return Trouble(status in _DOWN or asked is not None, asked)
        kinds = " ".join(kind.__name__ for kind in type(cause).__mro__)
        if "Timeout" in kinds:
            return Trouble(is_outage=False)
        if (
            "Connect" in kinds
            or "TransportError" in kinds
            or isinstance(cause, socket.gaierror | Unavailable)
        ):
            return Trouble(is_outage=True)
    return None


def causes(error: object, depth: int = 10) -> Iterator[BaseException]:
    """The error, then those that it groups or that led to it."""
    if isinstance(error, BaseException) and depth:
        yield error
        led = error.__cause__ or getattr(error, "reason", None) or error.__context__
        for each in error.exceptions if isinstance(error, BaseExceptionGroup) else [led]:
            yield from causes(each, depth - 1)


class Outages:
    """What one learner's calls have met lately. Its workers share it."""

    def __init__(self, backoff: float) -> None:
        self._backoff, self._lock = backoff, threading.Lock()
        self._not_before = 0.0
        # Since the last answer: the failures that did not come during a pause, and the pauses.
        self._streak = self.waits = 0
        self._answers = 0
        # By thread: `_answers` at its last unclear failure.
        self._unclear: dict[Hashable, int] = {}

    @property
    def pause(self) -> float:
        """The seconds until the learner may be called again."""
        return max(self._not_before - time.monotonic(), 0)

    def answered(self, thread: Hashable) -> None:
        with self._lock:
            self._answers, self._streak, self.waits = self._answers + 1, 0, 0
            self._unclear.pop(thread, None)

    def wait_for(self, thread: Hashable, trouble: Trouble) -> float | None:
        """The seconds to put the batch off. None if it is at fault: it failed again while others were answered."""
        with self._lock:
            if not trouble.is_outage:
                before, self._unclear[thread] = self._unclear.get(thread, self._answers), self._answers
                if before < self._answers:
                    return None
            self._streak += not self.pause
            backoff = min(self._backoff * 2 ** min(max(self._streak - 1, 0), 30), _LONGEST_BACKOFF)
            return float(min(trouble.asked or backoff, _LONGEST_WAIT))

    def hold_off(self, trouble: Trouble, seconds: float) -> None:
        """Have every batch wait, if this is an outage or looks like one."""
        with self._lock:
            if trouble.is_outage or self._streak >= _UNCLEAR_STREAK:
                self.waits += not self.pause
                self._not_before = max(self._not_before, time.monotonic() + seconds)
