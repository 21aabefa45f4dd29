"""The nearest 10 in one tenant's messages, with recall beside every time."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from benchmarks.speed import peers
from benchmarks.speed.bench import Bench
from benchmarks.speed.contenders.base import Contender
from benchmarks.speed.contenders.floor import Floor
from benchmarks.speed.contenders.pgmemory_store import PgMemory
from benchmarks.speed.data import THREAD_LENGTH, Query, Row, corpus, namespace_name, nearest, queries
from benchmarks.speed.databases import warmed
from benchmarks.speed.results import Bar, Result, Target, faster, number, table
from benchmarks.speed.timing import interleave

_OURS = (PgMemory.label, Floor.label)
_FILTERS = {"user": {"user": "user-1"}, "role": {"role": "tool"}, "metadata": {"project": "project-7"}}
_WARM_UP = 12  # Past the point where the driver prepares a statement and the server may fix its plan.


@dataclass(frozen=True)
class Score:
    ms: float
    p95_ms: float
    recall: float
    short: int  # searches that gave fewer rows than there were to give

    def __str__(self) -> str:
        return f"{number(self.ms)} ({self.recall:.3f}{'†' if self.short else ''})"


Scores = dict[str, dict[str, Score]]  # by case, then by contender


def loaded(bench: Bench) -> str:
    """The name of the database that holds the corpus for pgmemory."""

    def load(url: str) -> None:
        with PgMemory(url, bench.lookup) as store:
            for rows in bench.threads:
                store.add_many(rows)
            store.build_index()

    bench.databases.kept(PgMemory.key, load)
    return PgMemory.key


def score(
    contenders: Mapping[str, Contender], asked: Sequence[Query], truth: list[set[str]]
) -> dict[str, Score]:
    """Run the queries, of which the first few only warm up. `truth` has the right answer to each."""
    others = [name for name in contenders if name not in _OURS]
    samples = interleave(contenders, lambda store: store.similar, asked, warm_up=_WARM_UP, may_stop=others)
    scores = {}
    for name, sample in samples.items():
        pairs = list(zip(sample.results, truth[_WARM_UP:], strict=False))
        recall = sum(len(true.intersection(found)) for found, true in pairs) / sum(len(t) for _, t in pairs)
        short = sum(len(found) < len(true) for found, true in pairs)
        scores[name] = Score(sample.ms(), sample.ms(95), recall, short)
    return scores


def ask(
    bench: Bench, namespace: str, where: Mapping[str, str] | None = None, *, on_topic: bool = True
) -> list[Query]:
    asked = queries(namespace, _WARM_UP + bench.scale.queries, where, on_topic=on_topic)
    bench.lookup.learn(asked)
    return asked


def _run(bench: Bench, cases: Mapping[str, list[Query]]) -> Scores:
    with ExitStack() as stack:
        # All are loaded first: a database cannot be copied while a contender is connected to it.
        theirs = [
            (f"{peer.label}, {setting.name}", peer, peers.loaded(bench, peer, setting))
            for peer in peers.vector_peers(bench)
            for setting in peers.SETTINGS
        ]
        url = warmed(bench.databases.url(loaded(bench)))
        contenders: dict[str, Contender] = {
            kind.label: stack.enter_context(kind(url, bench.lookup)) for kind in (PgMemory, Floor)
        }
        for label, peer, name in theirs:
            contenders[label] = stack.enter_context(peer(warmed(bench.databases.url(name)), bench.lookup))
        return {case: score(contenders, asked, nearest(bench.rows, asked)) for case, asked in cases.items()}


def _table(scores: Scores) -> str:
    names = next(iter(scores.values()))
    rows = [[name, *(str(case[name]) for case in scores.values())] for name in names]
    rows.insert(1, ["pgmemory, p95", *(number(case[PgMemory.label].p95_ms) for case in scores.values())])
    return table(["p50 ms (recall)", *scores], rows)


def recall_target(what: str, scores: Scores) -> Target:
    ours = [case[PgMemory.label] for case in scores.values()]
    lowest, short = min(s.recall for s in ours), sum(s.short for s in ours)
    return Target(
        goal=f"Recall 0.99 and never short, {what}",
        measured=f"{lowest:.3f} at lowest, {short} short",
        met=lowest >= 0.99 and not short,
    )


def _accurate_peers(case: Mapping[str, Score]) -> dict[str, float]:
    return {name: s.ms for name, s in case.items() if name not in _OURS and s.recall >= 0.95}


def _bars(case: Mapping[str, Score]) -> list[Bar]:
    """Ours, and for each peer its default and its fastest setting that finds the rows."""
    accurate = _accurate_peers(case)
    best = {name.split(",")[0]: name for name in sorted(accurate, key=accurate.__getitem__, reverse=True)}
    shown = [n for n in case if n in _OURS or n.endswith(peers.DEFAULT.name) or n in best.values()]
    return [Bar(label=name, ms=case[name].ms, recall=case[name].recall) for name in shown]


def by_size(bench: Bench) -> Result:
    sizes = {f"{size:,}": ask(bench, namespace_name(size)) for size in bench.scale.layout}
    scores = _run(bench, sizes)
    targets = [recall_target("at every size", scores)]
    for size, case in scores.items():
        goal = f"Top 10 of {size}, against peers with recall 0.95"
        targets += faster(goal, 2, case[PgMemory.label].ms, _accurate_peers(case))
    return Result(
        title="Top 10 by namespace size",
        blocks=[
            f"Columns are the messages in the namespace searched, among {len(bench.rows):,} in the table. "
            "† marks searches that came back short.",
            _table(scores),
        ],
        targets=targets,
        panels={f"Top 10 of {size} messages": _bars(case) for size, case in scores.items()},
    )


def filtered(bench: Bench) -> Result:
    cases = {
        f"{size:,}, {name}": ask(bench, namespace_name(size), where)
        for size in list(bench.scale.layout)[-2:]
        for name, where in _FILTERS.items()
    }
    scores = _run(bench, cases)
    return Result(
        title="Top 10 with a filter",
        blocks=[
            "The user has 500 of the namespace's messages, the role 10%, and the metadata value 2%.",
            _table(scores),
        ],
        targets=[recall_target("with a filter", scores)],
    )


def off_topic(bench: Bench) -> Result:
    sizes = list(bench.scale.layout)[-2:]
    scores = _run(bench, {f"{size:,}": ask(bench, namespace_name(size), on_topic=False) for size in sizes})
    return Result(
        title="Off-topic queries",
        blocks=["These queries lie near no cluster, which is the hardest case for HNSW.", _table(scores)],
        targets=[recall_target("off topic", scores)],
    )


def grown(bench: Bench) -> Result:
    before, after = bench.scale.grown
    threads = list(corpus({after: 1}))
    rows: list[Row] = [row for thread in threads for row in thread]
    bench.lookup.learn(rows)

    def load(url: str) -> None:
        with PgMemory(url, bench.lookup) as store:
            for count, thread in enumerate(threads, 1):
                store.add_many(thread)
                if count * THREAD_LENGTH == before:
                    store.build_index()

    url = warmed(bench.databases.kept(f"{PgMemory.key}_grown", load))
    namespace = namespace_name(after)
    cases = {"no filter": ask(bench, namespace)}
    cases |= {name: ask(bench, namespace, where) for name, where in _FILTERS.items()}
    cases["off topic"] = ask(bench, namespace, on_topic=False)
    with PgMemory(url, bench.lookup) as store:
        scores = {
            case: score({store.label: store}, asked, nearest(rows, asked)) for case, asked in cases.items()
        }
    return Result(
        title="An index grown by appends",
        blocks=[
            f"`maintain()` ran at {before:,} messages, and not again on the way to {after:,}.",
            _table(scores),
        ],
        targets=[recall_target("in a grown index", scores)],
    )
