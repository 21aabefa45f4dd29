"""Local sentence models on ONNX Runtime, the default among them."""

import os
import re
from pathlib import Path

from pgmemory.embedders import hub, runtime
from pgmemory.embedders.naming import folder_name, model_name
from pgmemory.embedders.splitting import split_by_tokens
from pgmemory.embedders.vectors import Floats, marked, unit_rows
from pgmemory.errors import EmbeddingError, InvalidInput, logger

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

# The length that sentence-transformers gives the default model; its ONNX export does not record it.
_DEFAULT_MODEL_LENGTH = 256
_BATCH = 8
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)

# Where there are no spaces, a run of letters is not one word.
_LONG_WORD = re.compile(r"[^\W\d_\u0e00-\U0003ffff]{3,}")

_warned: set[str] = set()


class OnnxEmbedder:
    """A sentence model in ONNX format, from the Hugging Face hub or a folder. It loads on first use.

    `pooling` and `max_length` (tokens in a chunk) default to the model's own configuration.
    The prefixes are for models that expect them, such as E5's "query: " and "passage: ".
    `name` replaces the derived name, to declare that a copy is the same model as its original.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        *,
        query_prefix: str = "",
        document_prefix: str = "",
        pooling: str | None = None,
        max_length: int | None = None,
        name: str | None = None,
    ) -> None:
        if pooling is not None and pooling not in runtime.POOLINGS.values():
            raise InvalidInput(f"pooling must be one of {', '.join(runtime.POOLINGS.values())}.")
        if max_length is not None and (not isinstance(max_length, int) or max_length < 8):
            raise InvalidInput("max_length must be a whole number of tokens, at least 8.")
        if not isinstance(query_prefix, str) or not isinstance(document_prefix, str):
            raise InvalidInput("query_prefix and document_prefix must be strings.")
        self._source, self._key = _locate(model)
        self._query_prefix = query_prefix
        self._document_prefix = document_prefix
        self._pooling = pooling
        self._max_length = max_length or (_DEFAULT_MODEL_LENGTH if model == DEFAULT_MODEL else None)
        self.name = name or model_name(self._key, pooling=pooling, prefix=document_prefix)

    def __repr__(self) -> str:
        return f"<OnnxEmbedder {self.name}>"

    def embed(self, texts: list[str]) -> list[Floats | None]:
        """A unit vector for each text, cut at the model's length; None if it is mostly unreadable."""
        if isinstance(texts, str):
            raise InvalidInput("embed() takes a list of texts. Put the text in a list.")
        return self._embed(texts, self._document_prefix)

    def embed_query(self, text: str) -> Floats | None:
        """Like `embed`, for one text and with the query prefix."""
        return self._embed([text], self._query_prefix)[0]

    def split(self, text: str) -> list[str]:
        """Chunks that each fit the model."""
        model = runtime.load(self._key, self._source)
        tokenizer = model.tokenizer
        prefix = max(len(tokenizer.ids(each)) for each in (self._query_prefix, self._document_prefix))
        budget = max(1, self._room(model) - prefix)
        return split_by_tokens(_encodable(text), lambda chunk: len(tokenizer.ids(chunk)), budget)

    def rare_words(self, text: str) -> list[str]:
        """The words that have no token of their own, or a late one: a vocabulary is in order of frequency."""
        tokenizer = runtime.load(self._key, self._source).tokenizer
        return [word for word in _LONG_WORD.findall(_encodable(text)) if not tokenizer.is_common(word)]

    def _room(self, model: runtime.Model) -> int:
        special = len(model.tokenizer.opening) + len(model.tokenizer.closing)
        return (self._max_length or model.max_length) - special

    def _embed(self, texts: list[str], prefix: str) -> list[Floats | None]:
        model = runtime.load(self._key, self._source)
        tokenizer, room = model.tokenizer, self._room(model)
        # A prefix's last space belongs to the first word of the text.
        prefix_ids = tokenizer.ids(prefix.rstrip(" ")) if prefix else []
        gap = " " if prefix.endswith(" ") else ""
        skip = 0 if model.pools_prefix or not prefix else len(tokenizer.opening) + len(prefix_ids)
        pooling = [self._pooling] if self._pooling else model.pooling

        readings = [tokenizer.read(gap + _encodable(text)) for text in texts]
        if any(reading.mostly_unread for reading in readings):
            self._warn_once()
        # Texts of like length share a batch, so that little of it is padding.
        order = sorted(
            (at for at, reading in enumerate(readings) if reading.ids and not reading.mostly_unread),
            key=lambda at: len(readings[at].ids),
        )
        vectors: list[Floats | None] = [None] * len(readings)
        for start in range(0, len(order), _BATCH):
            batch = order[start : start + _BATCH]
            tokens = [
                tokenizer.opening + (prefix_ids + readings[at].ids)[:room] + tokenizer.closing for at in batch
            ]
            try:
                rows, usable = unit_rows(model.run(tokens, pooling, skip))
            except Exception as error:
                raise EmbeddingError(
                    f"The embedding model {self.name} failed: {error}. "
                    "Check that it is a sentence model, and that max_length is within its limit."
                ) from error
            for at, row, ok in zip(batch, rows, usable, strict=True):
                if ok:
                    vectors[at] = marked(row, readings[at].unread) if readings[at].unread else row
        return vectors

    def _warn_once(self) -> None:
        if self._key not in _warned:
            _warned.add(self._key)
            logger.warning(
                "The embedding model %s cannot read most of a text, so such texts get no vector and are "
                "found by keyword only. For languages other than English, use embedder='multilingual'.",
                self.name,
            )


def _encodable(text: str) -> str:
    """Without lone surrogates, which the tokenizer refuses."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _locate(model: object) -> tuple[str | Path, str]:
    """The hub name or folder that `model` means, and the name of the model there."""
    if not isinstance(model, str | os.PathLike):
        raise InvalidInput(f"The model must be a hub name or a folder, not a {type(model).__name__}.")
    is_hub_name = isinstance(model, str) and _HUB_NAME.fullmatch(model)
    try:
        folder = Path(model).expanduser().resolve()
        # A built-in name must mean the same model whatever the working folder holds.
        if model not in (DEFAULT_MODEL, MULTILINGUAL_MODEL) and (graph := hub.graph_in(folder)):
            return folder, folder_name(folder, graph.parent.glob(f"{graph.name}*"))
    except (OSError, ValueError, RuntimeError) as error:
        raise InvalidInput(
            f"The model's folder cannot be read ({type(error).__name__}). Check it."
        ) from error
    if is_hub_name:
        return str(model), str(model)
    shown = "A URL" if "://" in str(model) else repr(str(model))
    raise InvalidInput(
        f"{shown} is not an embedding model. Give a hub name such as {DEFAULT_MODEL!r}, or a folder with "
        "tokenizer.json and model.onnx or onnx/model.onnx; embedder= also takes 'default', 'multilingual', 'none' "
        "and 'openai:MODEL'."
    )
