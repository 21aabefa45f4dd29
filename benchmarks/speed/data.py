"""Seeded messages, vectors and queries, and the true nearest messages by brute force."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

DIMENSIONS = 384
TOP = 10
THREAD_LENGTH = 50
_TOPICS = 200
_WORDS = 30_000
_ROWS_PER_USER = 500
# Distances that differ by less are a tie. Half precision moves one by about a fifth of it.
_TIE = 1e-4

Vectors = NDArray[np.float32]


@dataclass(frozen=True, slots=True)
class Row:
    """One message. A result is recognised by its text, and rows with the same text count alike."""

    namespace: str
    thread: str
    user: str
    role: str
    project: str
    text: str
    vector: Vectors
    action: str | None = None
    space: str | None = None


@dataclass(frozen=True, slots=True)
class Query:
    """A search in one namespace. The keys of `where` are among user, space, role, action and project."""

    namespace: str
    text: str
    vector: Vectors
    where: Mapping[str, str] = field(default_factory=dict)
    max_distance: float | None = None


class Lookup:
    """The embedder of every contender: it looks vectors up, and gives lists as hosted models do."""

    name = "lookup"

    def __init__(self) -> None:
        self._vectors: dict[str, Vectors] = {}

    def learn(self, items: Iterable[Row | Query]) -> None:
        self._vectors.update((item.text, item.vector) for item in items)

    def forget(self) -> None:
        self._vectors.clear()

    def split(self, text: str) -> list[str]:
        return [text]

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        return [self._vectors[text].tolist() for text in texts]


def _random(seed: str) -> np.random.Generator:
    return np.random.default_rng(crc32(seed.encode()))


def _unit(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), dtype=np.float32)


def _directions(random: np.random.Generator, count: int) -> Vectors:
    # As in a real model, a few directions hold much of the variance.
    spectrum = (np.arange(DIMENSIONS, dtype=np.float32) + 10) ** -0.5
    return _unit(random.standard_normal((count, DIMENSIONS), dtype=np.float32) * spectrum)


@cache
def _topics() -> Vectors:
    return _directions(_random("topics"), _TOPICS)


def _vectors(random: np.random.Generator, count: int) -> Vectors:
    centres = _topics()[random.integers(_TOPICS, size=count)]
    return _unit(centres + np.float32(0.8) * _directions(random, count))


@cache
def _vocabulary() -> tuple[list[str], NDArray[np.float64]]:
    """Words by rank, and their cumulative frequency under Zipf's law."""
    words = ["the", "to", "and", "a", "of", "I", "you", "it", "in", "is", "that", "for", "on", "with", "my"]
    syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
    random = _random("words")
    invented: dict[str, None] = {}
    while len(words) + len(invented) < _WORDS:
        invented[
            "".join(syllables[i] for i in random.integers(len(syllables), size=random.integers(2, 5)))
        ] = None
    weights = np.cumsum(1 / np.arange(1, _WORDS + 1))
    return [*words, *invented], weights / weights[-1]


def thread_rows(namespace: str, thread: str, count: int, *, user: str = "user-0", part: int = 0) -> list[Row]:
    """Messages of one thread: the same for the same arguments, and others for another `part`."""
    random = _random(f"{namespace}/{thread}/{part}")
    words, cumulative = _vocabulary()
    ranks = np.searchsorted(cumulative, random.random((count, 30))).tolist()
    lengths = random.integers(20, 31, size=count)
    roles = random.choice(["user", "assistant", "tool"], size=count, p=[0.45, 0.45, 0.1]).tolist()
    projects = random.integers(50, size=count)
    vectors = _vectors(random, count)
    texts = [" ".join(words[rank] for rank in ranks[i][: lengths[i]]) + "." for i in range(count)]
    return [
        Row(namespace, thread, user, roles[i], f"project-{projects[i]}", texts[i], vectors[i])
        for i in range(count)
    ]


def namespace_name(size: int, number: int = 0) -> str:
    return f"tenant-{size}-{number}"


def corpus(
    layout: Mapping[int, int], thread_length: int = THREAD_LENGTH, rows_per_user: int = _ROWS_PER_USER
) -> Iterator[list[Row]]:
    """The threads of `{size: number of namespaces}`, shuffled so that tenants share the table's pages."""
    threads = [
        (namespace_name(size, number), size, thread)
        for size, namespaces in layout.items()
        for number in range(namespaces)
        for thread in range(size // thread_length)
    ]
    for position in _random("order").permutation(len(threads)):
        namespace, size, thread = threads[position]
        user = f"user-{thread % max(1, size // rows_per_user)}"
        yield thread_rows(namespace, f"thread-{thread}", thread_length, user=user)


def queries(namespace: str, count: int, where: Mapping[str, str] | None = None) -> list[Query]:
    """Queries whose text matches no message's words, so that a hybrid store ranks by the vector alone."""
    seed = f"{namespace}/{where}"
    vectors = _vectors(_random(seed), count)
    return [Query(namespace, f"q{crc32(seed.encode())}n{i}", vectors[i], where or {}) for i in range(count)]


@dataclass(frozen=True)
class Truth:
    """A query's true top 10: the texts that it must hold, and those that tie for its remaining places."""

    certain: Counter[str]
    tied: set[str]
    size: int

    def found_in(self, texts: Sequence[str]) -> int:
        places = self.size - self.certain.total()
        return (self.certain & Counter(texts)).total() + min(places, sum(text in self.tied for text in texts))


def nearest(rows: Iterable[Row], asked: Sequence[Query]) -> list[Truth]:
    """The true answer to each query. The queries share a namespace and a filter."""
    first = asked[0]
    scope = [
        row
        for row in rows
        if row.namespace == first.namespace and all(getattr(row, k) == v for k, v in first.where.items())
    ]
    matrix = np.stack([row.vector for row in scope])

    def truth(query: Query) -> Truth:
        distances = 1 - matrix @ query.vector
        top = np.sort(distances[distances <= (query.max_distance or 2) - _TIE])[:TOP]
        edge = top[-1] if len(top) else -1
        certain = Counter(scope[i].text for i in np.flatnonzero(distances < edge - _TIE))
        return Truth(
            certain, {scope[i].text for i in np.flatnonzero(abs(distances - edge) <= _TIE)}, len(top)
        )

    return list(map(truth, asked))
