"""The senders that a query names."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import pairwise

# Senders that are also everyday words count only where the query clearly means a speaker.
_ROLES = frozenset({"user", "assistant", "system", "tool", "human", "agent", "bot"})
_EVERYDAY = frozenset({"will", "may", "mark", "bill", "pat", "sue", "rob", "max", "hope", "me", "you", "it"})
_UNSPACED = "\u3041-\u30ff\u3400-\u9fff\uac00-\ud7a3"  # Kana, Han and Hangul: each character is a token.
_TOKEN = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_POSSESSIVE = re.compile(r"['’]s\b")


def named_senders(query: str, senders: Iterable[str]) -> tuple[list[list[str]], str]:
    """Those of `senders` that `query` names, and the query without their names.

    Senders come in the order of their mention; those that share a mention ("Ana", "ana") share a list.
    A message seldom holds its own sender's name, so the name only misleads an embedding of the query.
    """
    query = unicodedata.normalize("NFC", query)
    tokens = list(_TOKEN.finditer(query))
    folded = [_fold(token[0]) for token in tokens]
    mentions: dict[int, dict[int, list[str]]] = {}  # By first token, then by length in tokens.
    for sender in senders:
        name = [_fold(part) for part in _TOKEN.findall(unicodedata.normalize("NFC", sender))]
        if len("".join(name)) < 2 or "".join(name).isdigit():
            continue
        for at in (at for at, word in enumerate(folded) if word == name[0]):
            capital = tokens[at][0][0].isupper()
            if folded[at : at + len(name)] != name:
                length = int(capital and " " in sender and sender.istitle())  # A first name alone.
            elif len(name) == 1 and name[0] in _ROLES:
                length = int(folded[at - 1 : at] == ["the"])
            elif len(name) == 1 and name[0] in _EVERYDAY:
                length = int(capital)
            else:
                length = len(name)
            if length:
                mentions.setdefault(at, {}).setdefault(length, []).append(sender)

    named: list[list[str]] = []
    kept, position = [], 0
    for at in sorted(mentions):
        if tokens[at].start() < position:
            continue
        length = max(mentions[at])
        if mentions[at][length] not in named:
            named.append(mentions[at][length])
        if folded[at] not in _ROLES:
            kept.append(query[position : tokens[at].start()])
            position = tokens[at + length - 1].end()
            if possessive := _POSSESSIVE.match(query, position):
                position = possessive.end()
    rest = " ".join(" ".join([*kept, query[position:]]).split())
    return named, rest if kept and _TOKEN.search(rest) else query


def possible_names(query: str) -> list[str]:
    """Spellings to look up one by one, where a namespace has too many senders to list."""
    words = re.findall(r"\w+(?:[-.@]\w+)*", query)[:50]
    phrases = words + [f"{first} {second}" for first, second in pairwise(words)]
    return sorted({spelling for phrase in phrases for spelling in (phrase, phrase.lower(), phrase.title())})


def _fold(word: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", word.casefold()) if not unicodedata.combining(c))
