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


def _split(text: str, first_try: int, measure: Callable[[str], int], budget: int) -> list[str]:
    chunks = []
    while text:
        chunk = _head(text, first_try)
        while len(chunk) > 1 and (size := measure(chunk)) > budget:
            chunk = _head(text, max(1, len(chunk) * budget // size))
        chunks.append(chunk)
        text = text[len(chunk) :]
    return chunks


def _head(text: str, limit: int) -> str:
    """The start of `text`, up to the best boundary in the second half of `limit` characters."""
    if len(text) <= limit:
        return text
    # Leave the last chunk some context: a few stray words would match unrelated queries.
    limit = min(limit, len(text) - limit // 4)
    for marks in _BOUNDARIES:
        ends = [at + len(mark) for mark in marks if (at := text.rfind(mark, limit // 2, limit)) >= 0]
        if ends:
            return text[: max(ends)]
    return text[:limit]
