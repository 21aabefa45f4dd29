"""The stretch of a message to show for a hit, with what matched marked."""

import re
from itertools import groupby

from pgmemory.models.results import elided
from pgmemory.web.dashboard.visit import Visit

CHARACTERS = 400

# Letters and digits with their marks, which `\w` leaves out. Where words have no spaces, each character is one.
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_UNSPACED = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30ff\u3400-\u9fff\uac00-\ud7a3"
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[{_MARKS}])+(?:#|\+\+)?")
_RUN = re.compile(f"[{_UNSPACED}]+")

_LANGUAGE = "coalesce((SELECT language FROM pgmemory.namespaces WHERE namespace = :namespace), 'english')"
# The index's own stemming decides, so "hotels" is marked for "hotel", and "the" never is.
_MATCHING = f"""
SELECT word FROM unnest(:words::text[]) word
WHERE tsvector_to_array(pgmemory.lexemes(word, {_LANGUAGE}))
   && (SELECT tsvector_to_array(pgmemory.lexemes(:query, {_LANGUAGE})))"""

# Pieces of text, and whether each matches.
Marked = list[tuple[str, bool]]


def around(text: str, exact: str | None) -> str:
    """The text from a little before `exact`, or its opening."""
    start = max(text.find(exact or "") - CHARACTERS // 4, 0)
    return elided(text[start : start + CHARACTERS + len(exact or "")], text)


def marked(visit: Visit, texts: list[str], query: str | None, exact: str | None) -> list[Marked]:
    query = (query or "").replace("\x00", " ")
    words = list({word for text in texts for word in _WORD.findall(text) if not _RUN.match(word)})
    matching = {row["word"] for row in visit.query(_MATCHING, words=words, query=query)} if query else set()
    # Scripts with no spaces are indexed by pairs of characters.
    literals = {run[at : at + 2] for run in _RUN.findall(query) for at in range(max(len(run) - 1, 1))}
    return [_marked(text, matching, literals | ({exact} if exact else set())) for text in texts]


def _marked(text: str, words: set[str], literals: set[str]) -> Marked:
    spans = [found.span() for found in _WORD.finditer(text) if found[0] in words]
    spans += [
        found.span() for each in literals if each in text for found in re.finditer(re.escape(each), text)
    ]
    places = {place for span in spans for place in range(*span)}
    runs = groupby(range(len(text)), places.__contains__)
    return [("".join(text[place] for place in run), matches) for matches, run in runs]
