"""Durable writes. Each contender writes to a copy of its loaded database, or to a new one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from statistics import median
from time import perf_counter

from benchmarks.speed import peers, searching
from benchmarks.speed.bench import Bench
from benchmarks.speed.contenders.base import Contender, VectorPeer
from benchmarks.speed.contenders.floor import Floor
from benchmarks.speed.contenders.pgmemory_store import PgMemory
from benchmarks.speed.data import Row, namespace_name, thread_rows
from benchmarks.speed.databases import warmed
from benchmarks.speed.results import Bar, Result, Target, faster, number, table
from benchmarks.speed.timing import Sample, interleave

_WRITERS = 8
_ROUNDS = 3
_FLAT = 1.25  # the most that the last tenth of the batches may cost, against the first


@dataclass(frozen=True)
class _Entry:
    kind: type[Contender]
    url: str
    rival: bool = False  # a peer with HNSW, which the targets are set against


def _rows(bench: Bench, namespace: str, thread: str, count: int, part: int = 0) -> list[Row]:
    rows = thread_rows(namespace, thread, count, part=part)
    bench.lookup.learn(rows)
    return rows


@contextmanager
def _copies(bench: Bench) -> Iterator[dict[str, _Entry]]:
    with ExitStack() as stack:
        entries: dict[str, _Entry] = {}

        def enter(label: str, kind: type[Contender], source: str | None, *, rival: bool = False) -> None:
            url = stack.enter_context(bench.databases.scratch(str(len(entries)), copy_of=source))
            entries[label] = _Entry(kind, warmed(url), rival)

        for ours in (PgMemory, Floor):
            enter(ours.label, ours, searching.loaded(bench, bench.synthetic))
        for peer in peers.vector_peers(bench):
            enter(peer.label, peer, peers.loaded(bench, bench.synthetic, peer, peers.DEFAULT), rival=True)
        for peer in peers.vector_peers(bench):
            enter(f"{peer.label}, exact", peer, peers.loaded(bench, bench.synthetic, peer, peers.EXACT))
        for session in peers.history_peers(bench)[:1]:
            enter(f"{session.label}, no vectors", session, None)
        yield entries


def _open(stack: ExitStack, bench: Bench, entries: Mapping[str, _Entry]) -> dict[str, Contender]:
    return {name: stack.enter_context(entry.kind(entry.url, bench.lookup)) for name, entry in entries.items()}


def _summary(
    title: str, goal: str, factor: float, entries: Mapping[str, _Entry], samples: Mapping[str, Sample]
) -> Result:
    rivals = {name: samples[name].ms() for name, entry in entries.items() if entry.rival}
    shown = [PgMemory.label, Floor.label, *rivals]
    return Result(
        title=title,
        blocks=[],
        targets=faster(f"{goal}, against peers with HNSW", factor, samples[PgMemory.label].ms(), rivals),
        panels={goal: [Bar(label=name, ms=samples[name].ms()) for name in shown]},
    )


def appends(bench: Bench) -> Result:
    sizes = list(bench.scale.layout)
    with _copies(bench) as entries, ExitStack() as stack:
        contenders = _open(stack, bench, entries)
        small, large = (
            interleave(
                contenders,
                lambda store: store.add,
                _rows(bench, namespace_name(size), "appended", 20 + bench.scale.appends),
                warm_up=20,
            )
            for size in (sizes[1], sizes[-1])
        )
    result = _summary("How fast is an append?", "Append with a vector", 3, entries, small)
    header = ["ms", f"{sizes[1]:,}: p50", "p95", f"{sizes[-1]:,}: p50", "p95"]
    rows = [[name, *(number(s[name].ms(p)) for s in (small, large) for p in (50, 95))] for name in entries]
    result.blocks = [
        "One message and its vector, committed. Columns are the namespace's size.",
        table(header, rows),
    ]
    return result


def batches(bench: Bench) -> Result:
    size, count = bench.scale.batch, bench.scale.batches
    parts = [_rows(bench, "imported", "thread", size if part else 100, part) for part in range(count + 1)]
    with _copies(bench) as entries, ExitStack() as stack:
        samples = interleave(
            _open(stack, bench, entries), lambda store: store.add_many, parts, turn=1, warm_up=1
        )
    result = _summary("How fast is a batch?", f"Batch of {size:,}", 10, entries, samples)
    rows = [[name, number(s.ms()), number(size / s.ms() * 1000)] for name, s in samples.items()]
    result.blocks = [
        f"{count} batches of {size:,} messages with vectors, into a new namespace of the loaded table.",
        table(["", "p50 ms", "messages/s"], rows),
    ]
    return result


def _write_at_once(stores: Sequence[Contender], threads: Sequence[Sequence[Row]]) -> float:
    """Messages a second, with each store writing one thread's messages one by one."""

    def write(store: Contender, rows: Sequence[Row]) -> None:
        for row in rows:
            store.add(row)

    with ThreadPoolExecutor(len(stores)) as pool:
        start = perf_counter()
        list(pool.map(write, stores, threads))
        return sum(map(len, threads)) / (perf_counter() - start)


def writers(bench: Bench) -> Result:
    namespace, each = namespace_name(list(bench.scale.layout)[1]), bench.scale.appends // 10
    cases = {"a thread each": [f"writer-{n}" for n in range(_WRITERS)], "one thread": ["shared"] * _WRITERS}
    rates: dict[tuple[str, str], list[float]] = defaultdict(list)
    with _copies(bench) as entries:
        for part in range(_ROUNDS):
            for name, entry in entries.items():
                # One contender's connections at a time, to stay within the server's limit.
                with ExitStack() as stack:
                    stores = [
                        stack.enter_context(entry.kind(entry.url, bench.lookup)) for _ in range(_WRITERS)
                    ]
                    for case, threads in cases.items():
                        work = [
                            _rows(bench, namespace, thread, 10 + each, part * _WRITERS + n)
                            for n, thread in enumerate(threads)
                        ]
                        _write_at_once(stores, [rows[:10] for rows in work])
                        rates[name, case].append(_write_at_once(stores, [rows[10:] for rows in work]))
    rows = [[name, *(number(median(rates[name, case])) for case in cases)] for name in entries]
    return Result(
        title="Eight writers",
        blocks=[
            "Eight Python threads append, each through a client of its own. On one conversation thread, "
            "pgmemory's writers take turns, which is what makes `seq` order the commit order.",
            table(["messages/s", *cases], rows),
        ],
    )


def first_load(bench: Bench) -> Result:
    size, total = bench.scale.batch, bench.scale.first_load
    parts = [_rows(bench, "imported", f"thread-{n}", size) for n in range(total // size)]
    with ExitStack() as stack:
        contenders: dict[str, Contender] = {}
        kinds: list[type[Contender]] = [PgMemory, *peers.vector_peers(bench)]
        for kind in kinds:
            url = stack.enter_context(bench.databases.scratch(kind.key))
            contenders[kind.label] = store = stack.enter_context(kind(url, bench.lookup))
            if isinstance(store, VectorPeer):
                store.drop_index()
        samples = interleave(contenders, lambda store: store.add_many, parts, turn=1, warm_up=0)
        rows = []
        for name, store in contenders.items():
            load, index = sum(samples[name].seconds), store.timed(store.build_index)[0]
            rows.append([name, *map(number, (load, index, load + index))])
    return Result(
        title="Bulk load with the index build",
        blocks=[
            f"{total:,} messages into a new database, and then `maintain()` for pgmemory. "
            "The peers' HNSW index is dropped for the load and built after it, which is their fastest way.",
            table(["seconds", "load", "index", "total"], rows),
        ],
    )


def long_thread(bench: Bench) -> Result:
    size, total = bench.scale.batch, bench.scale.long_thread
    parts = [_rows(bench, "imported", "long", size, part) for part in range(total // size)]
    with ExitStack() as stack:
        entries = {
            kind.label: _Entry(kind, stack.enter_context(bench.databases.scratch(f"long_{n}")))
            for n, kind in enumerate((PgMemory, Floor))
        }
        samples = interleave(
            _open(stack, bench, entries), lambda store: store.add_many, parts, turn=1, warm_up=0
        )
    tenth = len(parts) // 10
    tenths = {
        name: [median(sample.seconds[n * tenth : (n + 1) * tenth]) * 1000 for n in (0, 2, 4, 6, 9)]
        for name, sample in samples.items()
    }
    growth = tenths[PgMemory.label][-1] / tenths[PgMemory.label][0]
    return Result(
        title="A growing thread",
        blocks=[
            f"Batches of {size:,} into one thread of a new database. Columns are the thread's length so far.",
            table(
                ["p50 ms a batch", *(f"{total * n // 10:,}" for n in (1, 3, 5, 7, 10))],
                [[name, *map(number, times)] for name, times in tenths.items()],
            ),
        ],
        targets=[
            Target(
                goal=f"Batches stay flat up to {total:,}: last tenth within {_FLAT}x of the first",
                measured=f"{growth:.2f}x",
                met=growth <= _FLAT,
            )
        ],
    )
