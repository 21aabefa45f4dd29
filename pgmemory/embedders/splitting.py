"""Cutting a long text into chunks at natural boundaries."""

from collections.abc import Callable

CHUNK_CHARACTERS = 2_000

# Best first: paragraphs, lines and sentences, clauses, words.
_BOUNDARIES = (
    ("\n\n", "\n\r\n"),
    ("\n", ". ", "? ", "! ", "。", "？", "！", "। "),
    ("; ", ", ", "；", "，", "、"),
    (" ", "\t"),
)
# More than prose averages, so that the first try at a chunk is too long rather than too short.
_CHARACTERS_PER_TOKEN = 6


def split_by_characters(text: str) -> list[str]:
    """Chunks of at most CHUNK_CHARACTERS, which joined give the text."""
    if len(text) <= CHUNK_CHARACTERS:
        return [text]
    return _split(text, CHUNK_CHARACTERS, len, CHUNK_CHARACTERS)


def split_by_tokens(text: str, count_tokens: Callable[[str], int], budget: int) -> list[str]:
    """Chunks of at most `budget` tokens, which joined give the text."""
    return _split(text, budget * _CHARACTERS_PER_TOKEN, count_tokens, budget)


def halves(text: str) -> list[str]:
    """Two parts of like length, or one if the other is blank."""
    middle = _end(text, 0, len(text) * 2 // 3)
    return [part for part in (text[:middle], text[middle:]) if part.strip()]


def ends_of_pieces(text: str, limit: int) -> list[int]:
    """Where each piece of at most `limit` characters ends."""
    ends = [_end(text, 0, limit)]
    while ends[-1] < len(text):
        ends.append(_end(text, ends[-1], limit))
    return ends


def _split(text: str, first_try: int, measure: Callable[[str], int], budget: int) -> list[str]:
    chunks, start = [], 0
    while start < len(text):
        chunk = text[start : _end(text, start, first_try)]
        while len(chunk) > 1 and (size := measure(chunk)) > budget:
            chunk = text[start : _end(text, start, max(1, len(chunk) * budget // size))]
        chunks.append(chunk)
        start += len(chunk)
    return chunks


def _end(text: str, start: int, limit: int) -> int:
    """The best boundary in the second half of the `limit` characters from `start`."""
    if len(text) - start <= limit:
        return len(text)
    # Leave the last chunk some context: a few stray words would match unrelated queries.
    limit = min(limit, len(text) - start - limit // 4)
    for marks in _BOUNDARIES:
        ends = [
            at + len(mark)
            for mark in marks
            if (at := text.rfind(mark, start + limit // 2, start + limit)) >= 0
        ]
        if ends:
            return max(ends)
    return start + limit
