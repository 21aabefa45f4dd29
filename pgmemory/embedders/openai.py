"""Embeddings from OpenAI, or from any server with the same `/embeddings` endpoint."""

import json
import os
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

import tenacity

from pgmemory.embedders.naming import model_name
from pgmemory.errors import EmbeddingError, InvalidInput

if TYPE_CHECKING:
    import httpx

_OPENAI_URL = "https://api.openai.com/v1"
# OpenAI takes 2,048 inputs and 300,000 tokens in a request. A token is at least one byte.
_MAX_INPUTS = 2_048
_MAX_BYTES = 250_000
_CONNECT_TIMEOUT = 5.0
_FIRST_BACKOFF = 0.5
_ADVICE = {
    401: "Check api_key or OPENAI_API_KEY.",
    403: "Check that the key may use this model.",
    404: "Check the model's name, and that base_url ends with the API's prefix, such as /v1.",
    413: "Lower batch_size.",
    429: "Check the account's quota, or try again later.",
}


class _Transient(Exception):
    """A failure that another attempt may not meet."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


class OpenAIEmbedder:
    """A model behind an OpenAI-compatible endpoint.

    `base_url` and `api_key` default to OPENAI_BASE_URL and OPENAI_API_KEY. `dimensions` asks for shorter
    vectors. `timeout` is the seconds that one batch may take, with its retries and the waits between them.
    `name` replaces "openai:MODEL", for servers that give one name to different models.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        dimensions: int | None = None,
        batch_size: int = 256,
        timeout: float = 30.0,
        max_retries: int = 3,
        name: str | None = None,
    ) -> None:
        if not isinstance(model, str) or not model.strip():
            raise InvalidInput("Name the model, as in 'openai:text-embedding-3-small'.")
        if dimensions is not None and (not isinstance(dimensions, int) or dimensions < 1):
            raise InvalidInput("dimensions must be a positive whole number, or None for the model's own.")
        if not isinstance(batch_size, int) or not 1 <= batch_size <= _MAX_INPUTS:
            raise InvalidInput(f"batch_size must be a whole number from 1 to {_MAX_INPUTS}.")
        if not isinstance(timeout, int | float) or not 0 < timeout < float("inf"):
            raise InvalidInput("timeout must be a positive number of seconds.")
        if not isinstance(max_retries, int) or max_retries < 0:
            raise InvalidInput("max_retries must be a whole number, 0 or more.")
        try:
            url = urlsplit(str(base_url or os.environ.get("OPENAI_BASE_URL") or _OPENAI_URL).strip())
            valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise InvalidInput(f"base_url (or OPENAI_BASE_URL) must be a URL such as {_OPENAI_URL}.")
        key = os.environ.get("OPENAI_API_KEY", "") if api_key is None else api_key
        if not isinstance(key, str) or not (key.isascii() and key.strip().isprintable()):
            raise InvalidInput("api_key (or OPENAI_API_KEY) must be one line of ASCII text. Copy it again.")
        self._key = key.strip()
        if not self._key and url.hostname == urlsplit(_OPENAI_URL).hostname:
            raise InvalidInput("OpenAI needs a key. Set OPENAI_API_KEY, or pass api_key or another base_url.")

        self.name = name or model_name(f"openai:{model}")
        self._model = model
        self._dimensions = dimensions
        self._batch_size = batch_size
        self._timeout = timeout
        self._max_retries = max_retries
        self._url = url._replace(path=url.path.rstrip("/") + "/embeddings").geturl()
        self._host = url.netloc.rpartition("@")[2]
        self._secrets = [each for each in (self._key, unquote(url.password or ""), url.query) if each]
        self._client: tuple[int, httpx.Client] | None = None
        self._down = False

    def __repr__(self) -> str:
        return f"<OpenAIEmbedder {self.name} at {self._host}>"

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_client": None}

    def __del__(self) -> None:
        if (client := getattr(self, "_client", None)) and client[0] == os.getpid():
            client[1].close()

    def embed(self, texts: list[str]) -> list[list[float] | None]:
        """A vector for each text; None for a blank one, which the API would refuse."""
        if isinstance(texts, str):
            raise InvalidInput("embed() takes a list of texts. Put the text in a list.")
        vectors: list[list[float] | None] = [None] * len(texts)
        for batch in self._batches(texts):
            for at, vector in zip(batch, self._request([texts[at] for at in batch]), strict=True):
                vectors[at] = vector
        return vectors

    def _batches(self, texts: list[str]) -> Iterator[list[int]]:
        batch: list[int] = []
        total = 0
        for at, text in enumerate(texts):
            if not text.strip():
                continue
            size = len(text.encode(errors="replace"))
            if batch and (len(batch) == self._batch_size or total + size > _MAX_BYTES):
                yield batch
                batch, total = [], 0
            batch.append(at)
            total += size
        if batch:
            yield batch

    def _request(self, texts: list[str]) -> list[list[float]]:
        body: dict[str, Any] = {"model": self._model, "input": texts, "encoding_format": "float"}
        if self._dimensions:
            body["dimensions"] = self._dimensions
        content = json.dumps(body, ensure_ascii=False).encode(errors="replace")
        deadline = time.monotonic() + self._timeout
        # During an outage each write makes one attempt, instead of sitting through every backoff.
        retries = 0 if self._down else self._max_retries
        backoff = tenacity.wait_exponential(_FIRST_BACKOFF / 2) + tenacity.wait_random(0, _FIRST_BACKOFF / 2)

        def wait(state: tenacity.RetryCallState) -> float:
            failure = state.outcome and state.outcome.exception()
            asked = failure.wait if isinstance(failure, _Transient) else None
            return backoff(state) if asked is None else asked

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_Transient),
            stop=lambda state: state.attempt_number > retries or time.monotonic() + wait(state) >= deadline,
            wait=wait,
            sleep=time.sleep,
            reraise=True,
        )
        try:
            answer = retrying(self._post, content, deadline)
        except _Transient as failure:
            self._down = True
            raise self._error(str(failure)) from None
        self._down = False
        return self._vectors(answer, len(texts))

    def _post(self, content: bytes, deadline: float) -> bytes:
        import httpx

        headers = {"Content-Type": "application/json"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        left = max(deadline - time.monotonic(), 0.001)
        timeout = httpx.Timeout(left, connect=min(left, _CONNECT_TIMEOUT))
        answer = bytearray()
        try:
            # A forked child must not share its parent's connections.
            if self._client is None or self._client[0] != os.getpid():
                self._client = (os.getpid(), httpx.Client())
            request = self._client[1].stream(
                "POST", self._url, content=content, headers=headers, timeout=timeout
            )
            with request as response:
                # The client's timeout is for each read, so a trickle would outlast it.
                for part in response.iter_bytes():
                    answer += part
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("timed out")
        except httpx.TimeoutException:
            raise _Transient("timed out. Check the server, or raise timeout.") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise _Transient(
                f"could not be reached ({self._redacted(str(error))}). Check base_url and the server."
            ) from None

        status = response.status_code
        if response.is_success:
            return bytes(answer)
        advice = _ADVICE.get(
            status, "Try again later." if status >= 500 else "Check the embedder's settings."
        )
        message = f"answered {status} ({self._explanation(answer)}). {advice}"
        if status in (408, 429) or status >= 500:
            raise _Transient(message, _retry_after(response.headers.get("retry-after", "")))
        raise self._error(message)

    def _vectors(self, answer: bytes, count: int) -> list[list[float]]:
        try:
            data = json.loads(answer)["data"]
            # Some servers leave out an index of 0, or every index.
            by_index = {item.get("index", at): item["embedding"] for at, item in enumerate(data)}
            vectors = [by_index[at] for at in range(count)]
            complete = len(data) == count and all(isinstance(vector, list) for vector in vectors)
        except (ValueError, LookupError, TypeError, AttributeError):
            complete = False
        if not complete:
            raise self._error("did not answer with one embedding per text. Check base_url.")
        if self._dimensions and any(len(vector) != self._dimensions for vector in vectors):
            raise self._error(f"ignored dimensions={self._dimensions}. Leave it out for this model.")
        return vectors

    def _explanation(self, answer: bytearray) -> str:
        """The server's own words, on one short line."""
        try:
            text = str(json.loads(answer)["error"]["message"])
        except (ValueError, LookupError, TypeError):
            text = answer.decode(errors="replace")
        # Redact before cutting, or half a key could remain.
        text = " ".join(self._redacted(text).split())[:300]
        return "".join(filter(str.isprintable, text)) or "no explanation"

    def _redacted(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text

    def _error(self, what: str) -> EmbeddingError:
        return EmbeddingError(f"The embeddings endpoint at {self._host} for {self._model!r} {what}")


def _retry_after(value: str) -> float | None:
    """The seconds that a Retry-After header asks for, given as a number or a date."""
    try:
        return max(0.0, float(value))
    except ValueError:
        pass
    try:
        return max(0.0, (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds())
    except (ValueError, TypeError):
        return None
