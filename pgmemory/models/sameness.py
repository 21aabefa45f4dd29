"""Whether two texts say the same words. A model places "buy" and "sell" as near as a paraphrase, so it cannot tell."""

import re
import unicodedata
from collections.abc import Iterator

_TOKEN = re.compile(r"\w+|[^\w\s]")
_LONGEST_PHRASE = 4


def same_words(one: str, other: str) -> bool:
    """In the same order, but for case, spacing, "please", the final stop, and "a game of snake" for "a snake game"."""
    shorter, longer = sorted((_words(one), _words(other)), key=len)
    return shorter == longer or (len(longer) == len(shorter) + 1 and shorter in _without_of(longer, shorter))


def _words(text: str) -> list[str]:
    plain = unicodedata.normalize("NFC", text).casefold().replace("’", "'")
    return _TOKEN.findall(re.sub(r"(?:, ?)?\bplease\b,?", " ", plain).rstrip(".!。！ \t\r\n"))


def _without_of(words: list[str], like: list[str]) -> Iterator[list[str]]:
    """With the phrases on both sides of an "of" exchanged, from where the words first differ."""
    start = next(
        (at for at, pair in enumerate(zip(words, like, strict=False)) if pair[0] != pair[1]), len(like)
    )
    for of in range(start + 1, min(start + 1 + _LONGEST_PHRASE, len(words))):
        for end in range(of + 2, of + 2 + _LONGEST_PHRASE) if words[of] == "of" else ():
            if not any(word.isdigit() for word in words[start:end]):  # "2 of 3" is not "3 2"
                yield [*words[:start], *words[of + 1 : end], *words[start:of], *words[end:]]
