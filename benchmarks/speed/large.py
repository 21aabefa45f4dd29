"""pgmemory alone, in one large namespace: what a user's search costs there, and what the index costs a writer."""

from dataclasses import replace

from benchmarks.speed.bench import Bench
from benchmarks.speed.contenders.pgmemory_store import PgMemory, PgMemorySearch
from benchmarks.speed.data import corpus, namespace_name, thread_rows
from benchmarks.speed.databases import execute, warmed
from benchmarks.speed.results import Result, Target, number, table
from benchmarks.speed.searching import WARM_UP, ask
from benchmarks.speed.timing import interleave
from pgmemory import SearchWeights

_USERS = 20
_SIZE = "SELECT pg_database_size(current_database())"


class _WholeSearch(PgMemorySearch):
    weights = SearchWeights()


def _within_twice(goal: str, ours: float, base: float) -> Target:
    return Target(goal=f"{goal}: within 2x", measured=f"{ours / base:.2f}x", met=ours <= 2 * base)


def one_namespace(bench: Bench) -> Result:
    size, name = bench.scale.large, f"{PgMemory.key}_large"
    namespace = namespace_name(size)

    def load(url: str) -> None:
        with PgMemory(url, bench.lookup) as store:
            for rows in corpus({size: 1}, rows_per_user=size // _USERS):
                bench.lookup.learn(rows)
                store.add_many(rows)
            store.build_index()

    url = warmed(bench.databases.kept(name, load))
    near = ask(bench, namespace)
    # Eight words, as frequent as those of the messages.
    words = [" ".join(row.text.split()[:8]) for row in thread_rows(namespace, "queries", len(near))]
    asked = [replace(query, text=text) for query, text in zip(near, words, strict=True)]
    bench.lookup.learn(asked)
    with PgMemory(url, bench.lookup) as similar, _WholeSearch(url, bench.lookup) as search:
        everyone, one_user = (
            interleave(
                {"`similar`": similar, "`search`": search},
                lambda store: store.similar,
                [replace(query, where=where) for query in asked],
                warm_up=WARM_UP,
            )
            for where in ({}, {"user": "user-1"})
        )

    appended = thread_rows(namespace, "appended", 20 + bench.scale.appends)
    bench.lookup.learn(appended)
    with (
        bench.databases.scratch("indexed", copy_of=name) as indexed,
        bench.databases.scratch("bare", copy_of=name) as bare,
    ):
        execute(bare, "DROP INDEX pgmemory.embeddings_by_signature")
        with PgMemory(warmed(indexed), bench.lookup) as one, PgMemory(warmed(bare), bench.lookup) as other:
            appends = interleave(
                {"with": one, "without": other}, lambda store: store.add, appended, warm_up=20
            )
        disk = execute(indexed, _SIZE)[0][0] / execute(bare, _SIZE)[0][0] - 1

    rows = [[call, number(everyone[call].ms()), number(one_user[call].ms())] for call in everyone]
    with_index, without = appends["with"].ms(), appends["without"].ms()
    return Result(
        title=f"One namespace of {size:,}",
        blocks=[
            table(["p50 ms", "unfiltered", f"a user with {size // _USERS:,}"], rows),
            f"An append takes {number(with_index)} ms, and {number(without)} ms without the index of signatures, "
            f"which adds {disk:.0%} to the database's size.",
        ],
        targets=[
            _within_twice(
                f"`search` for a user with {size // _USERS:,} of {size:,}, against an unfiltered one",
                one_user["`search`"].ms(),
                everyone["`search`"].ms(),
            ),
            _within_twice(f"Append among {size:,}, against one with no index", with_index, without),
        ],
    )
