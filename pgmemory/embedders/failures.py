"""The failures of an embedding service that have a remedy: waiting, or sending less."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from pgmemory.errors import EmbeddingError


class Refused(EmbeddingError):
    """The server would not take the request, and may take a smaller one."""


class Transient(EmbeddingError):
    """Another attempt may succeed. `wait` is the seconds that the server asked for, if it did."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


class RateLimited(Transient):
    """The server answered 429."""


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a response asks the client to wait. OpenAI and Azure also give them in milliseconds."""
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(ValueError):
            return max(0.0, float(headers.get(name, "")) / per_second)
    try:
        until = parsedate_to_datetime(headers.get("retry-after", ""))
    except ValueError:
        return None
    return max(0.0, (until.replace(tzinfo=until.tzinfo or UTC) - datetime.now(UTC)).total_seconds())


def from_library(error: Exception, message: str) -> EmbeddingError:
    """For another library's exception. Those of openai, httpx and requests carry the HTTP response."""
    response = getattr(error, "response", None)
    status = getattr(response, "status_code", getattr(error, "status_code", None))
    if status == 429 and getattr(error, "code", None) != "insufficient_quota":
        return RateLimited(message, retry_after(getattr(response, "headers", {})))
    return EmbeddingError(message)
