"""What the workloads share: the scale, the data, and the loaded databases."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchmarks.speed.data import Lookup, Row, corpus
from benchmarks.speed.databases import Databases


@dataclass(frozen=True)
class Scale:
    """How much each workload does. The defaults are the full run."""

    name: str
    layout: Mapping[int, int]  # messages in a namespace: number of such namespaces
    queries: int = 100
    real: tuple[int, int] = (5_000, 50_000)
    alone: int = 11_000
    large: int = 200_000
    appends: int = 300
    batch: int = 1_000
    batches: int = 3
    first_load: int = 10_000
    long_thread: int = 100_000
    histories: tuple[int, int] = (10_000, 100_000)
    reads: int = 300
    facts: tuple[int, int] = (2_000, 20_000)
    growth: tuple[int, int] = (100_000, 1_000_000)
    finished: int = 1_000_000
    task_seconds: float = 0.5
    idle: tuple[int, int] = (10_000, 1_000_000)


FULL = Scale("full", {50: 100, 1_000: 25, 5_000: 4, 50_000: 1})
QUICK = Scale(
    "quick",
    {50: 20, 1_000: 3, 6_000: 1},
    queries=20,
    real=(2_500, 5_000),
    alone=7_000,
    large=20_000,
    appends=40,
    batch=200,
    batches=2,
    first_load=1_000,
    long_thread=4_000,
    histories=(1_000, 4_000),
    reads=40,
    facts=(200, 2_000),
    growth=(5_000, 20_000),
    finished=5_000,
    task_seconds=0.05,
    idle=(1_000, 10_000),
)


@dataclass(frozen=True)
class Corpus:
    """The threads that every store is loaded with, and a name for their databases."""

    name: str
    threads: list[list[Row]]

    @cached_property
    def rows(self) -> list[Row]:
        return [row for rows in self.threads for row in rows]


class Bench:
    def __init__(
        self, server_url: str, scale: Scale, folder: Path, *, peers: bool, talk: Path | None
    ) -> None:
        self.databases = Databases(server_url, f"bench_{scale.name}_")
        self.scale = scale
        self.folder = folder
        self.peers = peers
        self.talk = talk
        self.lookup = Lookup()

    @cached_property
    def synthetic(self) -> Corpus:
        found = Corpus("synthetic", list(corpus(self.scale.layout)))
        self.lookup.learn(found.rows)
        return found
