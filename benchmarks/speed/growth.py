"""pgmemory alone at two sizes, ten times apart, each in a new process so that its memory can be read."""

import resource
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median

from benchmarks.speed.agent import time_ms
from benchmarks.speed.bench import Bench
from benchmarks.speed.contenders.pgmemory_store import PgMemory
from benchmarks.speed.data import Lookup, Query, corpus, namespace_name, nearest, thread_rows
from benchmarks.speed.databases import execute
from benchmarks.speed.large import with_words
from benchmarks.speed.results import Result, Target, number, table
from benchmarks.speed.searching import WARM_UP, Scores, ask, recall_target, score

_BATCH = 1_000
_MEMORY = "Client's peak memory, MB"
_LOAD = "Load, s"
_MAINTAIN = "`maintain()`, s"


def _layout(total: int) -> dict[int, int]:
    """A fifth in one namespace, a tenth in namespaces of 10,000, and the rest in namespaces of 1,000."""
    largest, middling = total // 5, total // 100_000
    layout = {largest: 1, 10_000: middling}
    layout[_BATCH] = layout.get(_BATCH, 0) + (total - largest - middling * 10_000) // _BATCH
    return layout


def _peak_megabytes() -> float:
    # On Linux, getrusage would give the peak of the process that started this one.
    with suppress(FileNotFoundError):
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024**2


def _work(url: str, total: int, asked: list[Query]) -> dict[str, float]:
    lookup = Lookup()
    with PgMemory(url, lookup) as store:
        load = 0.0
        for rows in corpus(_layout(total), _BATCH):
            lookup.forget()
            lookup.learn(rows)
            load += store.timed(store.add_many, rows)[0]
        figures = {_LOAD: load, _MAINTAIN: store.timed(store.build_index)[0]}
        figures["`maintain()` with nothing to do, s"] = store.timed(store.build_index)[0]
        lookup.learn(asked)
        for query in asked:
            store.similar(query)
        last = partial(store.last, namespace_name(total // 5), "thread-0")
        figures["Last 20, p50 ms"] = median(store.timed(last, 20)[0] for _ in range(100)) * 1000
        rows = thread_rows("appended", "thread", 100)
        lookup.learn(rows)
        figures["Append, p50 ms"] = median(store.timed(store.add, row)[0] for row in rows) * 1000
    return figures | {_MEMORY: _peak_megabytes()}


def _measure(bench: Bench, url: str, total: int) -> tuple[dict[str, float], Scores]:
    cases = {
        "Top 10 of 1,000": ask(bench, namespace_name(_BATCH)),
        "Top 10 in the largest namespace": ask(bench, namespace_name(total // 5)),
        "The same, for one user": ask(bench, namespace_name(total // 5), {"user": "user-0"}),
    }
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        figures = pool.submit(_work, url, total, [q for asked in cases.values() for q in asked]).result()
    figures["Database, MB"] = execute(url, "SELECT pg_database_size(current_database())")[0][0] / 1024**2
    searched = {asked[0].namespace for asked in cases.values()}
    rows = [row for rows in corpus(_layout(total), _BATCH) if rows[0].namespace in searched for row in rows]
    with PgMemory(url, bench.lookup) as store:
        return figures, {
            case: score({store.label: store}, asked, nearest(rows, asked)) for case, asked in cases.items()
        }


def _for_one_user(bench: Bench, urls: Mapping[int, str]) -> dict[str, list[float]]:
    """The median at each size. They take turns."""
    asked = with_words(bench, ask(bench, namespace_name(_BATCH)))
    with ExitStack() as stack:
        users = [
            stack.enter_context(PgMemory(url, bench.lookup))
            .store.with_namespace(namespace_name(total // 5))
            .for_user("user-0")
            for total, url in urls.items()
        ]
        times = {
            f"That user's `{name}`, p50 ms": [
                [time_ms(partial(getattr(user, name), query.text)) for user in users] for query in asked
            ]
            for name in ("search", "recall")
        }
    return {name: list(map(median, zip(*each[WARM_UP:], strict=True))) for name, each in times.items()}


def tenfold(bench: Bench) -> Result:
    fewer, more = bench.scale.growth
    with bench.databases.scratch("fewer") as few, bench.databases.scratch("more") as many:
        (small, small_scores), (large, large_scores) = (
            _measure(bench, few, fewer),
            _measure(bench, many, more),
        )
        hybrid = _for_one_user(bench, {fewer: few, more: many})
    ratios = {name: large[name] / small[name] for name in small}
    rows = [[name, number(small[name]), number(large[name]), f"{ratios[name]:.1f}x"] for name in small]
    for case in small_scores:
        cells = [str(scores[case][PgMemory.label]) for scores in (small_scores, large_scores)]
        rows.append([f"{case}, p50 ms (recall)", *cells, ""])
    rows += [[name, number(a), number(b), f"{b / a:.1f}x"] for name, (a, b) in hybrid.items()]
    slowest = max(b / a for a, b in hybrid.values())
    # Writing to a B-tree is n log n, so time may grow somewhat faster than the rows.
    allowed = 1.5 * more / fewer
    time = (large[_LOAD] + large[_MAINTAIN]) / (small[_LOAD] + small[_MAINTAIN])
    span = f"From {fewer:,} to {more:,} rows"
    return Result(
        title=f"What changes at {more:,} messages?",
        blocks=[
            "pgmemory alone, loaded in batches of 1,000. A fifth of the messages are in one namespace, "
            "a tenth in namespaces of 10,000, and the rest in namespaces of 1,000. "
            "The user has 1,000. The two sizes run one after the other, but take turns for `search` and `recall`.",
            table(["", f"{fewer:,}", f"{more:,}", "growth"], rows),
        ],
        targets=[
            recall_target(f"among {more:,} rows", large_scores),
            Target(
                goal=f"{span}, load and index time within {allowed:g}x",
                measured=f"{time:.1f}x",
                met=time <= allowed,
            ),
            Target(
                goal=f"{span}, a user's search and recall within 1.3x",
                measured=f"{slowest:.2f}x",
                met=slowest <= 1.3,
            ),
            Target(
                goal=f"{span}, client memory within 1.25x",
                measured=f"{ratios[_MEMORY]:.2f}x",
                met=ratios[_MEMORY] <= 1.25,
            ),
        ],
    )
