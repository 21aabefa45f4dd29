"""The nearest 10 in one tenant's messages, with recall beside every time."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from benchmarks.speed import peers
from benchmarks.speed.bench import Bench, Corpus
from benchmarks.speed.contenders.base import Contender
from benchmarks.speed.contenders.floor import Floor
from benchmarks.speed.contenders.pgmemory_store import PgMemory, PgMemorySearch
from benchmarks.speed.data import Query, Truth, corpus, namespace_name, nearest, queries
from benchmarks.speed.databases import warmed
from benchmarks.speed.results import Bar, Result, Target, faster, number, table
from benchmarks.speed.timing import interleave

_OURS = (PgMemory.label, PgMemorySearch.label, Floor.label)
FILTERS = {"user": {"user": "user-1"}, "role": {"role": "tool"}, "metadata": {"project": "project-7"}}
WARM_UP = 12  # Past the point where the driver prepares a statement and the server may fix its plan.


@dataclass(frozen=True)
class Score:
    ms: float
    p95_ms: float
    found: int
    wanted: int
    short: int  # searches that gave fewer rows than there were to give

    @property
    def recall(self) -> float:
        return self.found / self.wanted

    def __str__(self) -> str:
        return f"{number(self.ms)} ({self.recall:.3f}{'†' if self.short else ''})"


Scores = dict[str, dict[str, Score]]  # by case, then by contender


def loaded(bench: Bench, corpus: Corpus) -> str:
    """The name of the database that holds the corpus for pgmemory."""

    def load(url: str) -> None:
        with PgMemory(url, bench.lookup) as store:
            for rows in corpus.threads:
                store.add_many(rows)
            store.build_index()

    name = f"{PgMemory.key}_{corpus.name}"
    bench.databases.kept(name, load)
    return name


def score(
    contenders: Mapping[str, Contender], asked: Sequence[Query], truth: list[Truth]
) -> dict[str, Score]:
    """Run the queries, of which the first few only warm up. `truth` has the right answer to each."""
    others = [name for name in contenders if name not in _OURS]
    samples = interleave(contenders, lambda store: store.similar, asked, warm_up=WARM_UP, may_stop=others)
    scores = {}
    for name, sample in samples.items():
        pairs = list(zip(sample.results, truth[WARM_UP:], strict=False))
        found, wanted = (
            sum(true.found_in(texts) for texts, true in pairs),
            sum(true.size for _, true in pairs),
        )
        short = sum(len(texts) < true.size for texts, true in pairs)
        scores[name] = Score(sample.ms(), sample.ms(95), found, wanted, short)
    return scores


def ask(bench: Bench, namespace: str, where: Mapping[str, str] | None = None) -> list[Query]:
    asked = queries(namespace, WARM_UP + bench.scale.queries, where)
    bench.lookup.learn(asked)
    return asked


def run(
    bench: Bench,
    corpus: Corpus,
    cases: Mapping[str, list[Query]],
    ours: Sequence[type[Contender]] = (PgMemory, Floor),
    settings: Sequence[peers.Setting] = peers.SETTINGS,
) -> Scores:
    with ExitStack() as stack:
        # All are loaded first: a database cannot be copied while a contender is connected to it.
        theirs = [
            (f"{peer.label}, {setting.name}", peer, peers.loaded(bench, corpus, peer, setting))
            for peer in peers.vector_peers(bench)
            for setting in settings
        ]
        url = warmed(bench.databases.url(loaded(bench, corpus)))
        contenders: dict[str, Contender] = {
            kind.label: stack.enter_context(kind(url, bench.lookup)) for kind in ours
        }
        for label, peer, name in theirs:
            contenders[label] = stack.enter_context(peer(warmed(bench.databases.url(name)), bench.lookup))
        return {case: score(contenders, asked, nearest(corpus.rows, asked)) for case, asked in cases.items()}


def times_table(scores: Scores) -> str:
    names = next(iter(scores.values()))
    rows = [[name, *(str(case[name]) for case in scores.values())] for name in names]
    rows.insert(1, ["pgmemory, p95", *(number(case[PgMemory.label].p95_ms) for case in scores.values())])
    return table(["p50 ms (recall)", *scores], rows)


def best_table(scores: Scores, heading: str) -> str:
    """A row for each case, with the fastest peer setting that finds the rows, and the peers' defaults."""
    rows = []
    for name, case in scores.items():
        accurate = _accurate_peers(case)
        best = min(accurate, key=accurate.__getitem__, default=None)
        usual = defaults(case)
        rows.append(
            [
                name,
                str(case[PgMemory.label]),
                f"{number(accurate[best])}: {best}" if best else "",
                spread([each.ms for each in usual], number),
                spread([each.recall for each in usual], "{:.3f}".format),
            ]
        )
    header = [
        heading,
        "pgmemory, ms (recall)",
        "Best peer setting, ms",
        "Peers' defaults, ms",
        "Their recall",
    ]
    return table(header, rows)


def defaults(case: Mapping[str, Score]) -> list[Score]:
    return [each for name, each in case.items() if name.endswith(peers.DEFAULT.name)]


def spread(values: Sequence[float], printed: Callable[[float], str]) -> str:
    return " to ".join(dict.fromkeys(printed(end(values)) for end in (min, max))) if values else ""


def recall_target(what: str, scores: Scores) -> Target:
    ours = [case[PgMemory.label] for case in scores.values()]
    lowest, short = min(s.recall for s in ours), sum(s.short for s in ours)
    return Target(
        goal=f"Recall 0.99 and never short, {what}",
        measured=f"{lowest:.3f} at lowest, {short} short",
        met=lowest >= 0.99 and not short,
    )


def speed_targets(what: str, factor: float, scores: Scores) -> list[Target]:
    return [
        target
        for name, case in scores.items()
        for target in faster(
            f"{what} {name}, against peers with recall 0.99",
            factor,
            case[PgMemory.label].ms,
            _accurate_peers(case),
        )
    ]


def _accurate_peers(case: Mapping[str, Score]) -> dict[str, float]:
    return {name: s.ms for name, s in case.items() if name not in _OURS and s.recall >= 0.99}


def bars(case: Mapping[str, Score]) -> list[Bar]:
    """Ours, and for each peer its default and its fastest setting that finds the rows."""
    accurate = _accurate_peers(case)
    best = {name.split(",")[0]: name for name in sorted(accurate, key=accurate.__getitem__, reverse=True)}
    shown = [n for n in case if n in _OURS or n.endswith(peers.DEFAULT.name) or n in best.values()]
    return [Bar(label=name, ms=case[name].ms, recall=case[name].recall) for name in shown]


def by_size(bench: Bench) -> Result:
    sizes = {f"{size:,}": ask(bench, namespace_name(size)) for size in bench.scale.layout}
    scores = run(bench, bench.synthetic, sizes)
    return Result(
        title="And on well-separated clusters?",
        blocks=[
            f"Synthetic vectors, which are HNSW's best case, among {len(bench.synthetic.rows):,} in the table.",
            best_table(scores, "The tenant's messages"),
        ],
        details=[times_table(scores)],
        targets=[
            recall_target("on synthetic clusters", scores),
            *speed_targets("Synthetic, top 10 of", 2, scores),
        ],
        panels={f"Top 10 of {size} synthetic vectors": bars(scores[size]) for size in list(scores)[1::2]},
    )


def one_tenant(bench: Bench) -> Result:
    """With no other tenant in its graph, HNSW is at its best."""
    size = bench.scale.alone
    alone = Corpus("alone", list(corpus({size: 1})))
    bench.lookup.learn(alone.rows)
    scores = run(bench, alone, {f"{size:,}": ask(bench, namespace_name(size))}, (PgMemory,), [peers.DEFAULT])
    [case] = scores.values()
    theirs = {name: each.ms for name, each in case.items() if name.startswith("LangGraph")}
    return Result(
        title="And for a table's only tenant?",
        blocks=[
            "The same kind of vectors. The peers have their default settings.",
            best_table(scores, "Messages"),
        ],
        details=[times_table(scores)],
        targets=faster(
            f"Top 10 of {size:,}, against LangGraph's default", 1, case[PgMemory.label].ms, theirs
        ),
    )


def filtered(bench: Bench) -> Result:
    cases = {
        f"{size:,}, {name}": ask(bench, namespace_name(size), where)
        for size in list(bench.scale.layout)[-2:]
        for name, where in FILTERS.items()
    }
    scores = run(bench, bench.synthetic, cases)
    return Result(
        title="Synthetic clusters: top 10 with a filter",
        blocks=[
            "The user has 500 of the namespace's messages, the role 10%, and the metadata value 2%.",
            times_table(scores),
        ],
        targets=[
            recall_target("on synthetic clusters with a filter", scores),
            *speed_targets("Synthetic,", 1, dict(list(scores.items())[-2:])),
        ],
    )
