"""One request to an OpenAI-compatible `/embeddings` endpoint, and what its answer means."""

import json
import os
import re
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import SplitResult, unquote

import numpy as np
from numpy.typing import NDArray

from pgmemory.embedders.failures import RateLimited, Refused, Transient, retry_after
from pgmemory.errors import EmbeddingError

if TYPE_CHECKING:
    import httpx

_CONNECT_TIMEOUT = 5.0
_ADVICE = {
    401: "Check api_key. OPENAI_API_KEY is sent only to OpenAI and to OPENAI_BASE_URL.",
    403: "Check that the key may use this model.",
    404: "Check the model's name, and that base_url ends with the API's prefix, such as /v1.",
    429: "Check the account's quota, or try again later.",
}
# Most servers refuse an oversized request with one of these, whatever their words.
_REFUSALS = (400, 413, 422)
# llama.cpp and Ollama may answer 500 instead, and OpenAI 429 if the request exceeds a minute's tokens.
_TOO_LARGE = re.compile(
    r"too (large|long)|context (length|size|window)|batch size|input length", re.IGNORECASE
)


@dataclass(frozen=True)
class Answer:
    vectors: list[NDArray[np.float64]]
    # How many tokens the server read, or 0 if it does not say.
    tokens: int


class Endpoint:
    def __init__(self, url: SplitResult, key: str, model: str, dimensions: int | None) -> None:
        self.host = url.netloc.rpartition("@")[2]
        self._url = url._replace(path=url.path.rstrip("/") + "/embeddings").geturl()
        self._key = key
        self._model = model
        self._dimensions = dimensions
        self._secrets = [each for each in (key, unquote(url.password or ""), url.query) if each]
        self._client: tuple[int, httpx.Client] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_client": None}

    def __del__(self) -> None:
        if (client := getattr(self, "_client", None)) and client[0] == os.getpid():
            client[1].close()

    def post(self, texts: list[str], deadline: float) -> Answer:
        """One attempt, which ends by `deadline` on the monotonic clock."""
        body: dict[str, Any] = {"model": self._model, "input": texts}
        if self._dimensions:
            body["dimensions"] = self._dimensions
        response, content = self._exchange(json.dumps(body, ensure_ascii=False), deadline)
        if not response.is_success:
            raise self._failure(response, content)
        return self._answer(content, len(texts))

    def _exchange(self, body: str, deadline: float) -> tuple["httpx.Response", bytes]:
        import httpx

        headers = {"Content-Type": "application/json"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        left = max(deadline - time.monotonic(), 0.001)
        timeout = httpx.Timeout(left, connect=min(left, _CONNECT_TIMEOUT))
        content = bytearray()
        try:
            # A forked child must not share its parent's connections.
            if self._client is None or self._client[0] != os.getpid():
                self._client = (os.getpid(), httpx.Client())
            request = self._client[1].stream(
                "POST", self._url, content=body.encode(errors="replace"), headers=headers, timeout=timeout
            )
            with request as response:
                # The client's timeout is for each read, so a trickle would outlast it.
                for part in response.iter_bytes():
                    content += part
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("timed out")
        except httpx.TimeoutException:
            raise Transient(self._says("timed out. Check the server, or raise timeout.")) from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause = self._redacted(str(error))
            raise Transient(
                self._says(f"could not be reached ({cause}). Check base_url and the server.")
            ) from None
        return response, bytes(content)

    def _failure(self, response: "httpx.Response", content: bytes) -> EmbeddingError:
        status, words, wait = response.status_code, self._explanation(content), retry_after(response.headers)
        advice = _ADVICE.get(
            status, "Try again later." if status >= 500 else "Check the embedder's settings."
        )
        message = self._says(f"answered {status} ({words}). {advice}")
        if status in _REFUSALS or (status in (429, 500) and _TOO_LARGE.search(words)):
            return Refused(message)
        if status == 429:
            out_of_credit = wait is None and b"insufficient_quota" in content
            return EmbeddingError(message) if out_of_credit else RateLimited(message, wait)
        return Transient(message, wait) if status == 408 or status >= 500 else EmbeddingError(message)

    def _answer(self, content: bytes, count: int) -> Answer:
        try:
            answer = json.loads(content)
            # Some servers leave out an index of 0, or every index.
            by_index = {item.get("index", at): item["embedding"] for at, item in enumerate(answer["data"])}
            vectors = np.array([by_index[at] for at in range(count)], np.float64)
            complete = len(answer["data"]) == count and vectors.ndim == 2
        except (ValueError, LookupError, TypeError, AttributeError):
            complete = False
        if not complete:
            raise EmbeddingError(self._says("did not answer with one embedding per text. Check base_url."))
        if self._dimensions and vectors.shape[1] != self._dimensions:
            raise EmbeddingError(
                self._says(f"ignored dimensions={self._dimensions}. Leave it out for this model.")
            )
        usage = answer.get("usage")
        tokens = usage.get("prompt_tokens") if isinstance(usage, dict) else None
        return Answer(list(vectors), tokens if isinstance(tokens, int) else 0)

    def _explanation(self, content: bytes) -> str:
        """The server's own words, on one short line."""
        try:
            text = str(json.loads(content)["error"]["message"])
        except (ValueError, LookupError, TypeError):
            text = content.decode(errors="replace")
        # Redact before cutting, or half a key could remain.
        text = " ".join(self._redacted(text).split())[:300]
        return "".join(filter(str.isprintable, text)) or "no explanation"

    def _redacted(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text

    def _says(self, what: str) -> str:
        return f"The embeddings endpoint at {self.host} for {self._model!r} {what}"
