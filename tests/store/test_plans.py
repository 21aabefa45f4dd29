"""The cost of an operation must not grow with its thread. Rows are counted; nothing is timed."""

import re
from functools import partial

import psycopg
import pytest

import pgmemory
from tests.support import PAST, TableEmbedder, WordEmbedder, contents, explained

SIZE = 5000


def rows_read(plan):
    returned = re.findall(r"Scan .*?actual rows=([\d.]+) loops=(\d+)", plan)
    dropped = re.findall(r"Rows Removed by [\w ]+: (\d+)", plan)
    return sum(float(rows) * int(loops) for rows, loops in returned) + sum(map(int, dropped))


@pytest.mark.parametrize("statistics", ["none", "from when it was tiny", "of other tenants", "current"])
def test_reads_and_writes_touch_only_their_own_rows(empty_url, statistics):
    with (
        pgmemory.connect(empty_url, embedder=TableEmbedder({"": [1, 0]})) as opened,
        psycopg.connect(empty_url, autocommit=True) as admin,
        explained(empty_url, opened) as (store, plan_of),
    ):
        admin.execute("ALTER TABLE pgmemory.messages SET (autovacuum_enabled = false)")
        if statistics != "none":
            for number in range(100 if statistics == "of other tenants" else 1):
                opened.with_namespace(f"other {number}").thread(f"t{number}").add_many(["x"] * 10)
            admin.execute("ANALYZE")
        thread = store.thread("long", user_id="ana")
        # Often enough that every statement, and every foreign-key check, has its plan fixed while small.
        for _ in range(12):
            thread.get(thread.add("early").id)
            thread.add_many(["early", "early"])
            thread.messages(last=5)
            thread.remove(thread.pop().id)
            store.thread("long").add("early", user_id="guest")
            store.similar("x", user_id="guest")
        opened.thread("long").add_many(["x"] * SIZE)
        if statistics == "current":
            admin.execute("ANALYZE")

        message = thread.messages(last=1)[0]
        # After a manual ANALYZE of a tiny table, a read by thread or by id keeps its plan until the next one.
        stale = statistics == "from when it was tiny"
        by_key = [
            lambda: thread.get(message.id),
            lambda: thread.add("x"),
            lambda: thread.messages(last=5),
            lambda: thread.messages(after=SIZE // 2, limit=5),
        ]
        for operation in (
            *([] if stale else by_key),
            lambda: store.messages(last=5),
            lambda: thread.window(last=5),
            *([lambda: store.similar("x", user_id="guest")] if statistics == "current" else []),
            lambda: thread.add_many([message, "x", "y"]),
            lambda: thread.update(message.id, content="y"),
            lambda: thread.remove(message.id),
            thread.pop,
        ):
            plan = plan_of(operation)
            # It may scan the hundred rows of `threads`.
            assert 0 < rows_read(plan) < 200, plan


@pytest.mark.parametrize(
    "filters",
    [{"role": "tool"}, {"metadata": {"order": 7}}, {"metadata": {"order": {"$in": [7, "x"]}}}],
    ids=str,
)
def test_a_rare_role_or_metadata_value_is_found_without_reading_the_namespace(empty_url, filters):
    with (
        pgmemory.connect(empty_url, embedder=WordEmbedder(dimensions=8)) as opened,
        explained(empty_url, opened) as (store, plan_of),
    ):
        opened.thread("t").add_many(
            pgmemory.Message(f"note {n}", role="tool" if n == 7 else "user", metadata={"order": n})
            for n in range(SIZE)
        )
        opened.with_namespace("other").thread("t").add_many(
            pgmemory.Message("x", role="tool", metadata={"order": 7}) for _ in range(500)
        )
        opened.maintain()
        assert contents(store.similar("note", **filters)) == contents(store.messages(**filters)) == ["note 7"]
        for operation in (store.messages, store.count, partial(store.similar, "note")):
            for _ in range(12):
                plan = plan_of(partial(operation, **filters))
                # The planner may also match the namespace's keys in a bitmap, which reads no message.
                assert 0 < rows_read(re.sub(".*Bitmap Index Scan.*", "", plan)) < 100, plan


def test_upkeep_of_a_tenant_that_the_statistics_lack_is_not_quadratic(empty_url):
    with (
        pgmemory.connect(empty_url, embedder=None) as opened,
        explained(empty_url, opened) as (store, plan_of),
    ):
        opened.with_namespace("known").thread("t").add_many(["x"] * 1000)
        with psycopg.connect(empty_url) as admin:
            admin.execute("ANALYZE")
        opened.thread("t").add_many(
            ["x"] * 1000 + [pgmemory.Message("x", expires_at=PAST) for _ in range(500)]
        )
        assert 500 < rows_read(plan_of(store.maintain)) < 20 * 1500
