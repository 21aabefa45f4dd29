"""Finding the stretch of a long text that matches a query, by its words or by its meaning."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

from pgmemory.db.session import HalfVec
from pgmemory.embedders.splitting import ends_of_pieces
from pgmemory.embedders.vectors import Floats
from pgmemory.errors import EmbeddingError
from pgmemory.models.message import Message, searched_text
from pgmemory.models.results import Hit
from pgmemory.models.window import TokenCounter, estimate_tokens
from pgmemory.queries.base import fragments
from pgmemory.queries.base.scope import Scope

PASSAGE_TOKENS = 100
# Words decide where one stretch holds two of the query's, or this share of them by rarity. Else meaning does.
_TELLING_SHARE = 0.25
_PIECES_IN_A_PASSAGE = 4
_MOST_EMBEDDED = 16

# The terms of each piece, as the index sees them; and the distances to each message's chunks.
_MATCHES = f"""
SELECT place, ARRAY(SELECT unnest(terms) INTERSECT SELECT unnest(%(terms)b::text[])), NULL::float8[]
FROM (SELECT place, {fragments.terms("piece")} AS terms
      FROM unnest(%(pieces)b::text[]) WITH ORDINALITY AS pieces (piece, place) OFFSET 0) stemmed
WHERE terms && %(terms)b::text[]
UNION ALL
SELECT place, NULL, ARRAY(
    SELECT e.embedding {{distance}} %(vector)b::{{type}} FROM pgmemory.embeddings e
    WHERE e.namespace = %(namespace)s AND e.thread_id = m.thread_id AND e.seq = m.seq
      AND e.model = %(model)s AND e.dimensions = %(dimensions)s::int AND e.chunk > 0 ORDER BY e.chunk)
FROM unnest(%(threads)b::text[], %(seqs)b::bigint[]) WITH ORDINALITY AS m (thread_id, seq, place)"""


@dataclass(frozen=True)
class EncodedQuery:
    """A query, as a search read it."""

    rarities: Mapping[str, float]  # by term
    vector: Floats | None


@dataclass
class _Long:
    """A text that needs cutting, in pieces of a sentence or so."""

    source: Message | str
    text: str
    width: int
    ends: list[int]
    terms: dict[int, list[str]] = field(default_factory=dict)  # by piece
    distances: list[float] = field(default_factory=list)  # by chunk

    def start(self, piece: int) -> int:
        return self.ends[piece - 1] if piece else 0

    def around(self, first: int, last: int) -> tuple[int, int]:
        """These pieces, and as many on both sides as fit. What follows a match tends to say more."""
        while True:
            before = first, last
            if last + 1 < len(self.ends) and self.ends[last + 1] - self.start(first) <= self.width:
                last += 1
            if first and self.ends[last] - self.start(first - 1) <= self.width:
                first -= 1
            if (first, last) == before:
                return self.start(first), self.ends[last]


def with_passages(scope: Scope, hits: Sequence[Hit], encoded: EncodedQuery) -> list[Hit]:
    found = passages(scope, [hit.message for hit in hits], encoded)
    return [
        hit if hit.passage == each else replace(hit, passage=each)
        for hit, each in zip(hits, found, strict=True)
    ]


def passages(
    scope: Scope,
    sources: Sequence[Message | str],
    encoded: EncodedQuery,
    *,
    max_tokens: int = PASSAGE_TOKENS,
    count_tokens: TokenCounter = estimate_tokens,
    strict: bool = False,
) -> list[str]:
    """All of each short text, and about `max_tokens` of each long one.

    A match by meaning alone is known only to a chunk, which is given whole. With `strict`, the model narrows it down.
    """
    texts = [source if isinstance(source, str) else searched_text(source) for source in sources]
    long = {}
    for place, (source, text) in enumerate(zip(sources, texts, strict=True)):
        sample = text[: 100 * max_tokens]
        if (tokens := count_tokens(sample)) > max_tokens:
            width = max(max_tokens * len(sample) // tokens, 40)
            long[place] = _Long(
                source, text, width, ends_of_pieces(text, max(width // _PIECES_IN_A_PASSAGE, 40))
            )
    if long:
        _find_matches(scope, list(long.values()), encoded)
    for place, each in long.items():
        start, end = _best(scope, each, encoded, strict)
        texts[place] = each.text[start:end].strip()
    return texts


def _find_matches(scope: Scope, long: list[_Long], encoded: EncodedQuery) -> None:
    # Stemming is what costs, and a stem keeps the first letters of its word.
    beginnings = {re.escape(term[: max(len(term) - 2, 2)][:4]) for term in encoded.rarities}
    may_match = re.compile("|".join(["[^\\x00-\\x7f]|[a-z][-_][a-z]|ying", *sorted(beginnings)])).search
    pieces = [
        (each, piece, text)
        for each in (long if encoded.rarities else [])
        for piece, end in enumerate(each.ends)
        if may_match((text := each.text[each.start(piece) : end]).lower())
    ]
    stored = [(each, each.source) for each in long if isinstance(each.source, Message)]
    vector = encoded.vector
    if vector is None:
        stored = []
    params = {
        "namespace": scope.namespace,
        "terms": list(encoded.rarities),
        "pieces": [text for *_, text in pieces],
        "threads": [message.thread_id for _, message in stored],
        "seqs": [message.seq for _, message in stored],
        "model": scope.encoder and scope.encoder.name,
        "dimensions": None if vector is None else len(vector),
        "vector": None if vector is None else HalfVec.of(vector),
    }
    db = scope.unrestricted.db  # the search that found these messages went by their owner
    statement = _MATCHES.format(distance=db.vector.distance, type=db.vector.type)
    for place, terms, distances in db.read(statement, params) if pieces or stored else []:
        if terms is None:
            stored[place - 1][0].distances = distances
        else:
            each, piece, _ = pieces[place - 1]
            each.terms[piece] = terms


def _best(scope: Scope, long: _Long, encoded: EncodedQuery, strict: bool) -> tuple[int, int]:
    stretches = list(_stretches(long, encoded.rarities))
    telling = [each for each in stretches if each.terms > 1 or each.share >= _TELLING_SHARE]
    # The words of one stretch may outweigh any difference in meaning, which spares cutting the text into chunks.
    shares = sorted({each.share for each in stretches} | {0.0}, reverse=True)
    spread = max(long.distances, default=0) - min(long.distances, default=0)
    if (
        telling
        and (best := max(stretches, key=lambda each: each.share)) in telling
        and best.share - shares[1] > spread
    ):
        return long.around(best.first, best.last)

    ends, distances = _chunks(scope, long)

    def score(stretch: _Stretch) -> float:
        return stretch.share - distances[min(bisect_right(ends, long.start(stretch.first)), len(ends) - 1)]

    nearest = distances.index(min(distances))
    if stretches and score(best := max(stretches, key=score)) >= -distances[nearest]:
        if best in telling or encoded.vector is None:
            return long.around(best.first, best.last)
        nearest = min(bisect_right(ends, long.start(best.first)), len(ends) - 1)
    if encoded.vector is None:
        return long.around(0, 0)
    start, end = ends[nearest - 1] if nearest else 0, ends[nearest]
    if strict or end - start > 8 * long.width:
        return _narrowed(scope, long, start, end, encoded.vector, stretches)
    return start, end


@dataclass(frozen=True)
class _Stretch:
    first: int
    last: int
    share: float
    terms: int


def _stretches(long: _Long, rarities: Mapping[str, float]) -> Iterator[_Stretch]:
    """From each piece that holds a term, as far as fits and adds another."""
    # A word that is all over this text says little about where to look in it.
    spread = Counter(term for terms in long.terms.values() for term in terms)
    whole = sum(rarities.values()) or 1
    weights = {
        term: rarities[term] / whole * (1 - (count - 1) / len(long.ends)) for term, count in spread.items()
    }
    for first in sorted(long.terms):
        held, last, piece = set(long.terms[first]), first, first + 1
        while piece < len(long.ends) and long.ends[piece] - long.start(first) <= long.width:
            if not held.issuperset(terms := long.terms.get(piece, ())):
                held, last = held.union(terms), piece
            piece += 1
        yield _Stretch(first, last, sum(weights[term] for term in sorted(held)), len(held))


def _chunks(scope: Scope, long: _Long) -> tuple[list[int], list[float]]:
    """Where each chunk that has a vector ends, and its distance. Failing that, the text as one chunk."""
    if long.distances and isinstance(long.source, Message):
        try:
            chunks = scope.require_encoder().chunks(long.source.content)
        except EmbeddingError:
            chunks = []
        if len(chunks) == len(long.distances):
            return list(accumulate(map(len, chunks))), long.distances
    return [len(long.text)], [0.0]


def _narrowed(
    scope: Scope, long: _Long, start: int, end: int, vector: Floats, stretches: list[_Stretch]
) -> tuple[int, int]:
    """Embed the pieces between two places, two or more at a time, and take the nearest."""
    first, last = bisect_right(long.ends, start), bisect_right(long.ends, end - 1)
    step = max(2, -(-(last - first + 1) // _MOST_EMBEDDED))
    parts = [(at, min(at + step - 1, last)) for at in range(first, last + 1, step)]
    try:
        found = scope.require_encoder().encode([long.text[long.start(a) : long.ends[b]] for a, b in parts])
    except EmbeddingError:
        return long.around(first, first)

    def score(place: int) -> float:
        shares = (each.share for each in stretches if parts[place][0] <= each.first <= parts[place][1])
        return max(shares, default=0) + (float(found[place][0] @ vector) if len(found[place]) else -1)

    first, last = parts[max(range(len(parts)), key=score)]
    if last - first > 1:
        return _narrowed(scope, long, long.start(first), long.ends[last], vector, stretches)
    return long.around(first, last)
