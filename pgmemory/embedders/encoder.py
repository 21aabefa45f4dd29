"""The store's view of any embedder: checked, chunked, unit-length vectors."""

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from pgmemory.embedders.failures import from_library
from pgmemory.embedders.protocol import Embedder
from pgmemory.embedders.splitting import split_by_characters
from pgmemory.embedders.vectors import MAX_DIMENSIONS, Floats, as_numbers, marked, unit_rows, unit_vector
from pgmemory.errors import EmbeddingError, InvalidInput
from pgmemory.models import checks

__all__ = ["MAX_EMBEDDED_CHARACTERS", "Encoder", "unit_vector"]


# Bounds the time and money that one huge tool output can cost.
MAX_EMBEDDED_CHARACTERS = 100_000
MAX_NAME_BYTES = 512

# By model, whichever library runs it. docs/reference/recall.md says how they are used.
_MAX_DISTANCES = {"all-MiniLM-L6-v2": 0.66, "paraphrase-multilingual-MiniLM-L12-v2": 0.6}

_NO_VECTOR: Floats = np.empty((0, 0), np.float32)
_PROBE = "How wide are these vectors?"


class Encoder:
    """Wraps an embedder. Whatever goes wrong in it is raised as EmbeddingError."""

    def __init__(self, embedder: Embedder) -> None:
        self.embedder = embedder
        self.name = _checked_name(getattr(embedder, "name", None))
        self._split = _method(embedder, "split")
        self._embed_query = _method(embedder, "embed_query")
        self._rare_words = _method(embedder, "rare_words")
        self._is_paid_for = _method(embedder, "is_paid_for")
        self._width: int | None = None
        given = checks.optional_distance(
            getattr(embedder, "max_distance", None), "an embedder's max_distance"
        )
        # Beyond it, texts are unrelated. None if that is not known for this model.
        self.max_distance = _MAX_DISTANCES.get(self.name.rpartition("/")[2]) if given is None else given

    def encode(self, texts: Sequence[str]) -> list[Floats]:
        """For each text, a 2-D array of unit rows.

        Row 0 stands for the whole text. If it has several chunks, their rows follow.
        Shape (0, 0) means that the text has no vector.
        """
        chunked = [self.chunks(text) for text in texts]
        flat = [chunk for chunks in chunked for chunk in chunks]
        rows, usable = self._vectors(self.embedder.embed, flat)
        encoded = []
        start = 0
        for chunks in chunked:
            end = start + len(chunks)
            if len(chunks) == 1:
                encoded.append(rows[start:end] if usable[start] else _NO_VECTOR)
            else:
                encoded.append(_combined(chunks, rows[start:end], usable[start:end]))
            start = end
        return encoded

    def encode_query(self, text: str) -> Floats | None:
        """The unit vector to search with, or None if the text has none."""
        chunks = self.chunks(text)
        rows, usable = self._vectors(self._embed_queries, chunks)
        if len(chunks) == 1:
            return rows[0] if usable[0] else None
        rows = _combined(chunks, rows, usable)
        return rows[0] if len(rows) else None

    @property
    def identity(self) -> str | None:
        """The name and the width, once that is known."""
        return None if self._width is None else f"{self.name} {self._width}"

    def count_paid_for(self, texts: Sequence[str]) -> int:
        """After `encode` has failed, how many of the first texts it can now encode without a request."""
        if (is_paid_for := self._is_paid_for) is None:
            return 0
        return len(list(takewhile(lambda text: all(map(is_paid_for, self.chunks(text))), texts)))

    def rare_words(self, text: str) -> list[str]:
        """The words that the model takes to be uncommon, if it can tell."""
        try:
            return [] if self._rare_words is None else list(self._listed(self._rare_words, text))
        except EmbeddingError:  # it is down, as embedding the text will report
            return []

    def dimensions(self) -> int:
        """The width of the vectors. Embeds a probe unless an earlier call has shown it."""
        if self._width is None:
            self._vectors(self.embedder.embed, [_PROBE])
        if self._width is None:
            raise EmbeddingError(
                f"The width of embedder {self.name!r} is unknown: it gave no vector for {_PROBE!r}. "
                "Make it return one for ordinary text."
            )
        return self._width

    def _embed_queries(self, chunks: list[str]) -> Any:
        if at_once := _method(self.embedder, "embed_queries"):
            return at_once(chunks)
        if self._embed_query is None:
            return self.embedder.embed(chunks)
        return [self._embed_query(chunk) for chunk in chunks]

    def chunks(self, text: str) -> list[str]:
        """The parts of a text that each get a vector."""
        text = text[:MAX_EMBEDDED_CHARACTERS]
        if not text or text.isspace():
            return []
        if self._split is None:
            chunks = split_by_characters(text)
            if len(chunks) == 1:
                return chunks
        else:
            chunks = self._listed(self._split, text)
            if not all(isinstance(chunk, str) for chunk in chunks):
                raise EmbeddingError(f"split() of embedder {self.name!r} must return a list of strings.")
        return [chunk for chunk in chunks if chunk and not chunk.isspace()]

    def _listed(self, method: Callable[[Any], Any], argument: object) -> Any:
        """What one of the embedder's methods returns, as a list or an array."""
        try:
            result = method(argument)
            if isinstance(result, np.ndarray) and result.ndim:
                return result
            if isinstance(result, str) or not hasattr(result, "__iter__"):
                raise TypeError(f"it returned a {type(result).__name__} instead of a list")
            return list(result)
        except EmbeddingError:
            raise
        except Exception as error:
            raise from_library(
                error, f"Embedder {self.name!r} failed: {type(error).__name__}: {error}"
            ) from error

    def _vectors(self, embed: Callable[[list[str]], Any], chunks: list[str]) -> tuple[Floats, list[bool]]:
        """A unit row for each chunk, and whether it is usable."""
        count = len(chunks)
        if not count:
            return _NO_VECTOR, []
        vectors = self._listed(embed, chunks)
        if len(vectors) != count:
            raise EmbeddingError(
                f"Embedder {self.name!r} returned {len(vectors)} vectors for {count} texts. "
                "It must return one per text."
            )
        try:
            if not isinstance(vectors, np.ndarray) or vectors.dtype.kind == "O":
                arrays = [None if vector is None else as_numbers(vector) for vector in vectors]
                shape = next((array.shape for array in arrays if array is not None), None)
                if shape is None:
                    return _NO_VECTOR, [False] * count
                vectors = [np.zeros(shape, np.float32) if array is None else array for array in arrays]
            matrix = as_numbers(vectors)
        except (TypeError, ValueError, OverflowError):
            matrix = None
        if matrix is None or matrix.ndim != 2:
            raise EmbeddingError(
                f"Embedder {self.name!r} must return flat lists of numbers, all of one length, and did not."
            )
        self._check_width(matrix.shape[1])
        rows, usable = unit_rows(matrix)
        if not (all(usable) or np.isfinite(matrix).all()):
            raise EmbeddingError(
                f"Embedder {self.name!r} returned NaN or infinity. Check its weights, or run it at a higher precision."
            )
        return rows, usable

    def _check_width(self, width: int) -> None:
        if not 0 < width <= MAX_DIMENSIONS:
            raise EmbeddingError(
                f"Embedder {self.name!r} returned {width:,} dimensions, but pgvector stores 1 to "
                f"{MAX_DIMENSIONS:,}. Use a model within that range."
            )
        if self._width is None:
            self._width = width
        elif width != self._width:
            raise EmbeddingError(
                f"Embedder {self.name!r} returned {width} dimensions after {self._width}. "
                "If its model has changed, connect again."
            )


def _combined(chunks: list[str], rows: Floats, usable: list[bool]) -> Floats:
    """The length-weighted mean of the usable rows, then those rows."""
    lengths = np.array([len(chunk) for chunk in chunks], np.float32)
    if not any(usable) or lengths[usable].sum() * 2 < lengths.sum():
        return _NO_VECTOR
    rows = rows[usable]
    whole = unit_vector(lengths[usable] @ rows)
    if whole is None:
        return _NO_VECTOR
    if not all(usable):
        whole = marked(whole, "".join(chunk for chunk, ok in zip(chunks, usable, strict=True) if not ok))
    return np.vstack([whole, rows])


def _method(embedder: object, name: str) -> Callable[[Any], Any] | None:
    method = getattr(embedder, name, None)
    return method if callable(method) else None


def _checked_name(name: object) -> str:
    if not isinstance(name, str) or not name.strip():
        raise InvalidInput("An embedder needs a `name`: a non-empty string that identifies its model.")
    if not name.isprintable() or len(name.encode()) > MAX_NAME_BYTES:
        raise InvalidInput(
            f"An embedder's name must be printable text of at most {MAX_NAME_BYTES} bytes: "
            f"change {name[:60]!r}."
        )
    return name
