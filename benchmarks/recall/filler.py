"""Any number of natural-looking messages, to bury real conversations in."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator

_EDGE = ""  # Stands before a message's first word and after its last.


def filler(texts: Iterable[str], seed: int = 0) -> Iterator[str]:
    """Endless random walks over the word pairs of `texts`.

    They have the word frequencies and mean length of `texts`, so a word that is
    in 1% of the real messages is in about 1% of these: no word stays rare for free.
    """
    followers: dict[str, list[str]] = defaultdict(list)
    for text in texts:
        words = text.split()
        for word, following in zip([_EDGE, *words], [*words, _EDGE], strict=True):
            followers[word].append(following)
    rng = random.Random(seed)
    while True:
        words = []
        while word := rng.choice(followers[words[-1] if words else _EDGE]):
            words.append(word)
        if words:
            yield " ".join(words)
