"""One large namespace: filtered searches beside a plain table, and hybrid search for one user."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import count, cycle
from random import Random
from zlib import crc32

from benchmarks.speed import real
from benchmarks.speed.bench import Bench
from benchmarks.speed.contenders.pgmemory_store import InSql, PgMemory, PgMemorySearch
from benchmarks.speed.contenders.plain import PlainTable
from benchmarks.speed.data import THREAD_LENGTH, Query, Row, corpus, namespace_name, nearest, thread_rows
from benchmarks.speed.databases import warmed
from benchmarks.speed.results import Result, faster, number, table
from benchmarks.speed.searching import WARM_UP, ask, recall_target, score
from benchmarks.speed.timing import interleave
from pgmemory import SearchWeights

_USERS, _ACTIONS, _FEW = 20, 7, 1_000
_Asking = Callable[[Mapping[str, str]], list[Query]]


class WholeSearch(PgMemorySearch):
    weights = SearchWeights()


def with_words(bench: Bench, asked: list[Query]) -> list[Query]:
    """Each gets eight words, as frequent as those of the messages."""
    words = [" ".join(row.text.split()[:8]) for row in thread_rows(asked[0].namespace, "queries", len(asked))]
    asked = [replace(query, text=text) for query, text in zip(asked, words, strict=True)]
    bench.lookup.learn(asked)
    return asked


def _threads(size: int) -> Iterator[list[Row]]:
    """One user writes in a space, and one more has few messages."""
    numbers = count()
    few = (
        thread_rows(namespace_name(size), f"few-{n}", THREAD_LENGTH, user="few")
        for n in range(_FEW // THREAD_LENGTH)
    )
    for place, rows in enumerate(corpus({size: 1}, rows_per_user=size // _USERS)):
        space = "team" if rows[0].user == "user-2" else None
        yield [replace(row, action=f"action-{next(numbers) % _ACTIONS}", space=space) for row in rows]
        if place % (size // _FEW) == 0:
            yield next(few)


def one_namespace(bench: Bench) -> Result:
    size = bench.scale.large
    asking = partial(ask, bench, namespace_name(size))
    return _compare(
        bench,
        "large",
        f"One namespace of {size:,} synthetic vectors",
        list(_threads(size)),
        asking,
        lambda where: with_words(bench, asking(where)),
    )


def real_namespace(bench: Bench) -> Result:
    """The same, with the talk's texts and vectors."""
    size = bench.scale.real[-1]
    talk, questions = real.talk_of(bench, size)
    vectors = real.embedded(bench, list(dict.fromkeys(talk + questions)))
    said = cycle(text for text in talk if text in vectors)
    threads = [
        [replace(row, text=text, vector=vectors[text]) for row, text in zip(rows, said, strict=False)]
        for rows in _threads(size)
    ]

    def asking(where: Mapping[str, str]) -> list[Query]:
        chosen = Random(0).choices(questions, k=WARM_UP + bench.scale.queries)
        asked = [Query(namespace_name(size), text, vectors[text], where) for text in chosen]
        bench.lookup.learn(asked)
        return asked

    name = f"talk{crc32(ascii(talk).encode()):x}"
    return _compare(bench, name, f"One namespace of {size:,} real embeddings", threads, asking, asking)


def _compare(
    bench: Bench, name: str, title: str, threads: list[list[Row]], asking: _Asking, in_words: _Asking
) -> Result:
    namespace, size = threads[0][0].namespace, sum(map(len, threads)) - _FEW
    many = f"{size // _USERS:,}"
    rows = [row for thread in threads for row in thread]
    bench.lookup.learn(rows)

    def load(url: str) -> None:
        with PgMemory(url, bench.lookup) as store, PlainTable(url, bench.lookup) as plain:
            for thread in threads:
                store.add_many(thread)
                plain.add_many(thread)
            store.build_index()

    url = warmed(bench.databases.kept(f"{PgMemory.key}_{name}", load))
    by_role = asking({"role": "tool"})
    stored = [row for row in rows if row.role == "tool"]
    near = [Query(namespace, row.text, row.vector, {"role": "tool"}, 0.1) for row in stored[: len(by_role)]]
    # Each with how many times as fast as the plain table it should be.
    cases = {
        "A role with 10%": (by_role, 3),
        "The same, within 0.1": (near, 4),
        "An action with 14%": (asking({"action": "action-1"}), 3),
        f"A user with {many}": (asking({"user": "user-1"}), 1.2),
        "That user and a role": (asking({"user": "user-1", "role": "tool"}), 1.2),
        f"A space with {many}": (asking({"space": "team"}), 1.2),
        "No filter": (asking({}), 3),
    }
    scopes = {
        f"A user with {_FEW:,}": {"user": "few"},
        f"A user with {many}": {"user": "user-1"},
        "No filter": {},
    }
    with (
        PgMemory(url, bench.lookup) as ours,
        PlainTable(url, bench.lookup) as plain,
        WholeSearch(url, bench.lookup) as whole,
        InSql(url, bench.lookup) as in_sql,
    ):
        contenders = {PgMemory.label: ours, PlainTable.label: plain}
        scores = {name: score(contenders, asked, nearest(rows, asked)) for name, (asked, _) in cases.items()}
        for case in ("A role with 10%", f"A user with {many}", f"A space with {many}"):
            asked = cases[case][0]
            scores[case] |= score({InSql.label: in_sql}, asked, nearest(rows, asked))
        hybrid = [
            interleave(
                {"": whole},
                lambda store: store.similar,
                in_words(where),
                warm_up=WARM_UP,
            )
            for where in scopes.values()
        ]
    times = {name: (case[PgMemory.label], case[PlainTable.label]) for name, case in scores.items()}
    return Result(
        title=f"How do filters fare in {title.lower()}?",
        blocks=[
            "The plain table has the filters' columns, the text and a `vector(384)`, with "
            "B-trees on the user and the space. It is scanned exactly, through psycopg.",
            table(
                ["Top 10 by `similar`, p50 ms (recall)", "pgmemory", "The plain table", InSql.label],
                [
                    [name, str(ours), number(plain.ms), str(scores[name].get(InSql.label, ""))]
                    for name, (ours, plain) in times.items()
                ],
            ),
        ],
        details=[table(["p50 ms", *scopes], [["`search`", *(number(each[""].ms()) for each in hybrid)]])],
        targets=[
            recall_target(f"in {title.lower()}", scores),
            *(
                target
                for name, (ours, plain) in times.items()
                for target in faster(
                    f"{title}, {name.lower()}, against a plain table",
                    cases[name][1],
                    ours.ms,
                    {"exact": plain.ms},
                )
            ),
        ],
    )
