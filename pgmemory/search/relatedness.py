"""Telling what bears on a query from what is merely its best match."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

from pgmemory.embedders.encoder import Encoder
from pgmemory.search.bm25 import Holds

# A model's own threshold suits MANY texts, of which one will be near any query by chance. Among FEW it is wider.
FEW, MANY = 16, 256
# The other distances, as multiples of that threshold. For the default model they are 0.74, 0.80 and 0.75.
AMONG_FEW, WIDEST, LATER = 1.12, 1.21, 1.14

# A code, or a number of three digits or more.
_CODE = re.compile(r"\w*(?:[^\W\d]\d|\d[^\W\d]{3}|\d{3})\w*")
# A capitalised word that does not begin a sentence.
_NAME = re.compile(r"(?<=[\w,;:] )[A-ZÀ-ÞА-Я]\w+")


class RareWords(NamedTuple):
    """Words of a query, as texts."""

    rare: str
    codes: str

    @classmethod
    def of(cls, query: str, encoder: Encoder | None) -> "RareWords":
        codes = _CODE.findall(query)
        uncommon = encoder.rare_words(query) if encoder else []
        return cls(" ".join([*codes, *_NAME.findall(query), *uncommon]), " ".join(codes))


class Limits(NamedTuple):
    """What a text has to meet. No vector is within a distance below 0."""

    farthest: float | None  # any text within it passes
    widest: float = -1.0  # for what a user told, and what holds much of the query
    later_within: float = -1.0  # see `later_turns`
    sure: int = Holds.MUCH  # a text that holds this much passes at any distance


@dataclass(frozen=True)
class Relatedness:
    """A caller's distance, or else the model's own. Under a model that has none, any shared word is enough."""

    given: float | None
    models: float | None

    def limits(self, texts: int) -> Limits:
        """For a scope of so many texts."""
        if self.models is None:
            return Limits(-1.0 if self.given is None else self.given, sure=Holds.SOME)
        if self.given is not None:
            return Limits(self.given)
        fewness = math.log(MANY / min(max(texts, FEW), MANY), MANY / FEW)
        own = self.models
        return Limits(own * (1 + (AMONG_FEW - 1) * fewness), own * WIDEST, own * LATER, Holds.ALL)
