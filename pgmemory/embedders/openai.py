"""Embeddings from OpenAI, or from any server with the same `/embeddings` endpoint."""

import os
import time
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import tenacity
from numpy.typing import NDArray

from pgmemory.embedders.batching import Batcher, Limits
from pgmemory.embedders.endpoint import Answer, Endpoint
from pgmemory.embedders.failures import Transient
from pgmemory.embedders.naming import model_name
from pgmemory.errors import EmbeddingError, InvalidInput

_OPENAI_URL = "https://api.openai.com/v1"
_MAX_INPUTS = 2_048
_FIRST_BACKOFF = 0.5
# Of the vectors that failed calls had received. It covers a backfill's batch: 128 texts of 50 chunks.
_MAX_KEPT = 8_192


class OpenAIEmbedder:
    """A model behind an OpenAI-compatible endpoint.

    `base_url` defaults to OPENAI_BASE_URL, or else OpenAI. `api_key` defaults to OPENAI_API_KEY for those two
    servers, and no other is sent that key. `dimensions` asks for shorter vectors.
    `timeout` is the seconds that one request may take, less what the call has lost to failures and waits.
    The prefixes are for models that expect them, such as nomic-embed-text's "search_query: ".
    `name` replaces "openai:MODEL", for servers that give one name to different models.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        query_prefix: str = "",
        document_prefix: str = "",
        dimensions: int | None = None,
        batch_size: int = 256,
        timeout: float = 30.0,
        max_retries: int = 3,
        name: str | None = None,
    ) -> None:
        if not isinstance(model, str) or not model.strip():
            raise InvalidInput("Name the model, as in 'openai:text-embedding-3-small'.")
        if not isinstance(query_prefix, str) or not isinstance(document_prefix, str):
            raise InvalidInput("query_prefix and document_prefix must be strings.")
        if dimensions is not None and (not isinstance(dimensions, int) or dimensions < 1):
            raise InvalidInput("dimensions must be a positive whole number, or None for the model's own.")
        if not isinstance(batch_size, int) or not 1 <= batch_size <= _MAX_INPUTS:
            raise InvalidInput(f"batch_size must be a whole number from 1 to {_MAX_INPUTS}.")
        if not isinstance(timeout, int | float) or not 0 < timeout < float("inf"):
            raise InvalidInput("timeout must be a positive number of seconds.")
        if not isinstance(max_retries, int) or max_retries < 0:
            raise InvalidInput("max_retries must be a whole number, 0 or more.")
        usual = (os.environ.get("OPENAI_BASE_URL") or _OPENAI_URL).strip()
        try:
            url = urlsplit(str(base_url or usual).strip())
            is_usual = url[:2] in (urlsplit(usual)[:2], urlsplit(_OPENAI_URL)[:2])
            valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise InvalidInput(f"base_url (or OPENAI_BASE_URL) must be a URL such as {_OPENAI_URL}.")
        usual_key = os.environ.get("OPENAI_API_KEY", "") if is_usual else ""
        key = usual_key if api_key is None else api_key
        if not isinstance(key, str) or not (key.isascii() and key.strip().isprintable()):
            raise InvalidInput("api_key (or OPENAI_API_KEY) must be one line of ASCII text. Copy it again.")
        if not key.strip() and url.hostname == urlsplit(_OPENAI_URL).hostname:
            raise InvalidInput("OpenAI needs a key. Set OPENAI_API_KEY, or pass api_key or another base_url.")

        self.name = name or model_name(f"openai:{model}", prefix=document_prefix)
        self._endpoint = Endpoint(url, key.strip(), model, dimensions)
        self._query_prefix = query_prefix
        self._document_prefix = document_prefix
        self._limits = Limits(batch_size)
        self._timeout = timeout
        self._max_retries = max_retries
        self._down = False
        # By prefixed text. It is replaced and never changed, so threads need no lock.
        self._kept: dict[str, NDArray[np.float64]] = {}

    def __repr__(self) -> str:
        return f"<OpenAIEmbedder {self.name} at {self._endpoint.host}>"

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_kept": {}}

    def embed(self, texts: list[str]) -> list[list[float] | None]:
        """A vector for each text; None for a blank one, which the API would refuse."""
        if isinstance(texts, str):
            raise InvalidInput("embed() takes a list of texts. Put the text in a list.")
        return self._embed(texts, self._document_prefix)

    def embed_query(self, text: str) -> list[float] | None:
        """Like `embed`, for one text and with the query prefix."""
        return self.embed_queries([text])[0]

    def embed_queries(self, texts: list[str]) -> list[list[float] | None]:
        """Like `embed`, with the query prefix. The chunks of a long query share one request and one timeout."""
        return self._embed(texts, self._query_prefix)

    def is_paid_for(self, text: str) -> bool:
        """Whether a call that failed had received this text's vector, so that `embed` needs no request for it."""
        return self._document_prefix + text in self._kept

    def _embed(self, texts: list[str], prefix: str) -> list[list[float] | None]:
        found = dict(self._kept)
        try:
            self._fill(found, [text for text in texts if text.strip()], prefix)
        except EmbeddingError:
            self._kept = dict(list((self._kept | found).items())[-_MAX_KEPT:])
            raise
        used = {prefix + text for text in texts}
        self._kept = {text: vector for text, vector in self._kept.items() if text not in used}
        return [found[prefix + text].tolist() if text.strip() else None for text in texts]

    def _fill(self, found: dict[str, NDArray[np.float64]], texts: list[str], prefix: str) -> None:
        deadline, failures = time.monotonic() + self._timeout, 0

        def post(batch: list[str]) -> Answer:
            nonlocal deadline, failures
            began = time.monotonic()
            try:
                answer = self._endpoint.post(batch, deadline)
            except Transient:
                failures += 1
                raise
            deadline, failures, self._down = deadline + time.monotonic() - began, 0, False
            return answer

        def wait(state: tenacity.RetryCallState) -> float:
            failure = state.outcome and state.outcome.exception()
            asked = failure.wait if isinstance(failure, Transient) else None
            return backoff(state) if asked is None else asked

        def stop(state: tenacity.RetryCallState) -> bool:
            # During an outage each write makes one attempt, instead of sitting through every backoff.
            return self._down or failures > self._max_retries or time.monotonic() + wait(state) >= deadline

        backoff = tenacity.wait_exponential(_FIRST_BACKOFF / 2) + tenacity.wait_random(0, _FIRST_BACKOFF / 2)
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Transient),
            stop=stop,
            wait=wait,
            sleep=time.sleep,
            reraise=True,
        )
        try:
            retrying(Batcher(post, self._limits, prefix, found).embed, texts)
        except Transient:
            self._down = True
            raise
