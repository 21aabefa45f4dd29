"""Telling what bears on a query from what is merely its best match."""

import math
import re
from dataclasses import dataclass

from pgmemory.embedders.encoder import Encoder

# A text that holds this much of the query's words, weighted by their rarity, is related to it.
SHARE_OF_QUERY = 0.5
# A model's own threshold suits MANY texts, of which one will be near any query by chance. Among FEW it is wider.
FEW, MANY, WIDER = 16, 256, 0.08

# A code, a number of three digits or more, or a capitalised word that does not begin a sentence.
_NAME = re.compile(r"\w*(?:[^\W\d]\d|\d[^\W\d]{3}|\d{3})\w*|(?<=[\w,;:] )[A-ZÀ-ÞА-Я]\w+")


@dataclass(frozen=True)
class Relatedness:
    """A text is related if it is within a distance, holds a rare word of the query, or holds much of the query.

    With no distance to go by, any shared word is enough.
    """

    max_distance: float | None
    wider: float
    rare: str

    @classmethod
    def of(cls, query: str, encoder: Encoder | None, max_distance: float | None) -> "Relatedness":
        if encoder is None or encoder.max_distance is None:
            return cls(max_distance, 0, query)
        rare = " ".join([*_NAME.findall(query), *encoder.rare_words(query)])
        return cls(encoder.max_distance, WIDER, rare) if max_distance is None else cls(max_distance, 0, rare)

    def within(self, texts: int) -> float:
        """The distance for a scope of so many texts, or one that no vector is within."""
        if self.max_distance is None:
            return -1.0
        return self.max_distance + self.wider * math.log(MANY / min(max(texts, FEW), MANY), MANY / FEW)
