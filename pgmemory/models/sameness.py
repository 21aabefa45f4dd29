"""Whether two texts say the same words. A model places "buy" and "sell" as near as a paraphrase, so it cannot tell."""

import re
import unicodedata

# In several lines, indentation and line breaks count: they may be a program's.
_TOKEN = re.compile(r"\n[ \t]*|\S+")
_PLEASE = re.compile(r"(?i)(?:, ?)?(?<![^\s,])please(?=[,.!]?(?:\s|$)),?")
_FINAL_STOP = re.compile(r"(?<=\w)(?:[.。]|[!！]+)$")
_WORD = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)?[,.:;?!]?")


def same_words(one: str, other: str) -> bool:
    """In the same order, but for plain words' case, "please" and the final stop."""
    return _words(one) == _words(other)


def _words(text: str) -> list[str]:
    plain = _PLEASE.sub(" ", unicodedata.normalize("NFC", text).replace("’", "'"))
    tokens = _TOKEN.findall(_FINAL_STOP.sub("", plain.strip()))
    return [token.casefold() if _is_plain(token, place) else token for place, token in enumerate(tokens)]


def _is_plain(token: str, place: int) -> bool:
    """Its case means nothing, unlike that of "Mb", "-R" or a password."""
    usual = token.isupper() or token[1:] == token[1:].lower()
    return usual and bool(_WORD.fullmatch(token)) and (len(token) != 2 or place == 0)
