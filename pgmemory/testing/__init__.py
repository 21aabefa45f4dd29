"""For the tests of programs that use pgmemory. The pytest fixtures, in `plugin`, need no import."""

import re
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

__all__ = ["WordEmbedder"]


class WordEmbedder:
    """An embedder that needs no model: texts are near if they share words, and equal texts are at distance 0."""

    def __init__(self, name: str = "words", dimensions: int = 128) -> None:
        self.name = name
        self.dimensions = dimensions

    def embed(self, texts: Sequence[str]) -> list[NDArray[np.float64]]:
        """The sum of a random vector for each word."""
        words = (re.findall(r"\w+", text.lower()) for text in texts)
        return [sum(map(self._word, each), np.zeros(self.dimensions)) for each in words]

    def _word(self, word: str) -> NDArray[np.float64]:
        return np.random.default_rng(zlib.crc32(word.encode())).standard_normal(self.dimensions)
