"""The speed benchmark still works with today's API and tables. No time is asserted."""

from contextlib import ExitStack

import pytest

from benchmarks.speed import report, searching, transcripts
from benchmarks.speed.contenders.floor import Floor
from benchmarks.speed.contenders.pgmemory_store import PgMemory
from benchmarks.speed.data import Lookup, corpus, namespace_name, nearest, queries
from benchmarks.speed.results import Result, faster

NAMESPACE = namespace_name(1000)


@pytest.mark.parametrize("writer", [PgMemory, Floor])
def test_pgmemory_and_the_floor_find_what_either_wrote(empty_url, writer):
    lookup, threads = Lookup(), list(corpus({1000: 1, 50: 2}))
    rows = [row for thread in threads for row in thread]
    lookup.learn(rows)
    with ExitStack() as stack:
        stores = {kind.label: stack.enter_context(kind(empty_url, lookup)) for kind in (PgMemory, Floor)}
        for *older, newest in threads:
            stores[writer.label].add_many(older)
            stores[writer.label].add(newest)

        for where in ({}, {"user": "user-1"}, {"role": "tool"}, {"project": "project-7"}):
            asked = queries(NAMESPACE, 22, where)
            lookup.learn(asked)
            for score in searching.score(stores, asked, nearest(rows, asked)).values():
                assert score.recall >= 0.98
                assert not score.short
        thread = threads[0]
        for store in stores.values():
            assert store.last(thread[0].namespace, thread[0].thread, 3) == [row.text for row in thread[-3:]]


def test_a_target_is_set_against_the_fastest_peer():
    targets = faster("Read", 2, 1.0, {"slow": 9.0, "quick": 1.5})
    printed = report.targets([Result(title="Reading", blocks=[], targets=targets)])
    assert "| Read: 2x | 1.50x (quick) | **missed** |" in printed


def test_a_turn_reads_no_more_of_a_longer_thread(url, one_server):
    short, long = (transcripts.cost_of_a_turn(url, size, turns=3)[0] for size in (200, 1000))
    assert 0 < long < 1.5 * short
