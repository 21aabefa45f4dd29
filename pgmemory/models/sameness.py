"""Whether two texts say the same words. A model places "buy" and "sell" as near as a paraphrase, so it cannot tell."""

import re
import unicodedata
from collections.abc import Iterator

# In several lines, indentation and line breaks count: they may be a program's.
_TOKEN = re.compile(r"\n[ \t]*|\S+")
_PLEASE = re.compile(r"(?i)(?:, ?)?(?<![^\s,])please(?=[,.!]?(?:\s|$)),?")
_FINAL_STOP = re.compile(r"(?<=\w)(?:[.。]|[!！]+)$")
_WORD = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)?[,.:;?!]?")
# "A game of snake" is "a snake game", but "a glass of wine" is no "wine glass".
_NAMED_BY_SUBJECT = re.compile(
    "analysis|chart|demo|description|diagram|game|list|map|overview|photo|review|summary"
)
_LONGEST_PHRASE = 4


def same_words(one: str, other: str) -> bool:
    """In the same order, but for plain words' case, "please", the final stop, and "a Y X" for "an X of Y"."""
    shorter, longer = sorted((_words(one), _words(other)), key=len)
    return shorter == longer or (len(longer) == len(shorter) + 1 and shorter in _without_of(longer, shorter))


def _words(text: str) -> list[str]:
    plain = _PLEASE.sub(" ", unicodedata.normalize("NFC", text).replace("’", "'"))
    tokens = _TOKEN.findall(_FINAL_STOP.sub("", plain.strip()))
    return [token.casefold() if _is_plain(token, place) else token for place, token in enumerate(tokens)]


def _is_plain(token: str, place: int) -> bool:
    """Its case means nothing, unlike that of "Mb", "-R" or a password."""
    usual = token.isupper() or token[1:] == token[1:].lower()
    return usual and bool(_WORD.fullmatch(token)) and (len(token) != 2 or place == 0)


def _without_of(words: list[str], like: list[str]) -> Iterator[list[str]]:
    """With the phrases on both sides of an "of" exchanged, from where the words first differ."""
    start = next(
        (at for at, pair in enumerate(zip(words, like, strict=False)) if pair[0] != pair[1]), len(like)
    )
    for of in range(start + 1, min(start + 1 + _LONGEST_PHRASE, len(words))):
        if words[of] == "of" and _NAMED_BY_SUBJECT.fullmatch(words[of - 1]):
            for end in range(of + 2, of + 2 + _LONGEST_PHRASE):
                yield [*words[:start], *words[of + 1 : end], *words[start:of], *words[end:]]
