"""What a call costs in round trips, connections and imports. No time is asserted."""

import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import psycopg
import pytest

import pgmemory
from benchmarks.speed import agent
from benchmarks.speed.relay import Relay
from pgmemory import Conflict, Message
from pgmemory.db.shares import AT_ONCE
from tests.support import contents, wait_until, with_settings

WAITING = (
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
)


@pytest.mark.parametrize(
    ("padding", "passages", "owner"),
    [
        ("", 0, lambda store: store.for_user("ana")),
        (" and so on" * 300, 1, lambda store: store.for_user("ana")),
        ("", 0, lambda store: store.for_user("ana", spaces=["handbook", "apollo"])),
        ("", 0, lambda store: store.space("apollo").for_user("ana")),
    ],
    ids=["user", "long turns", "user with spaces", "member"],
)
def test_round_trips(url, namespace, embedder, padding, passages, owner):
    with (
        closing(Relay(url)) as relay,
        pgmemory.connect(relay.url, namespace=namespace, embedder=embedder) as store,
        asyncio.Runner() as runner,
    ):
        ana, trips = owner(store), {}
        store.space("handbook").thread().add("Buy a kiwi at the market")
        store.space("handbook").facts.remember("A kiwi costs a euro")
        ana.facts.remember("Likes kiwi")
        ana.thread().add(f"I ate a kiwi{padding}")
        for name, call in agent.calls(ana, runner).items():
            for _ in range(20):  # until its statements are prepared
                before = relay.round_trips
                call(f"Where did I buy the kiwi{padding}?")
            trips[name] = relay.round_trips - before
    # Long turns also overflow the prompt, which then looks for the summary.
    assert list(trips.values()) == [7 + 2 * passages, 3 + passages, 2 + passages, 1], trips


def hold(store, url, stack, *threads):
    holder = stack.enter_context(psycopg.connect(url))
    for thread in threads:
        store.using(holder).thread(thread).add("held")
    return holder


@pytest.mark.parametrize(("threads", "waiting"), [(["t"], AT_ONCE), (list("abcdefghij"), 6)])
def test_writers_that_wait_for_held_threads_leave_connections_to_others(url, db, embedder, threads, waiting):
    with (
        pgmemory.connect(url, embedder=embedder) as store,
        ThreadPoolExecutor(30) as pool,
        ExitStack() as stack,
    ):
        holder = hold(store, url, stack, *threads)
        writes = [pool.submit(store.thread(threads[n % len(threads)]).add, "more") for n in range(30)]
        wait_until(lambda: db.execute(WAITING).fetchone()[0] == waiting)
        assert store.with_namespace("other").count() == 0
        assert not any(write.done() for write in writes)
        holder.commit()
        assert len({write.result().id for write in writes}) == 30


def test_tasks_that_wait_for_a_held_thread_leave_workers_to_others_and_to_its_holder(url, db, embedder):
    async def main(store, holder):
        writes = [asyncio.create_task(store.thread("t").add("more")) for _ in range(50)]
        await asyncio.to_thread(wait_until, lambda: db.execute(WAITING).fetchone()[0] == AT_ONCE)
        await store.with_namespace("other").thread("t").add("free")
        await store.using(holder).thread("t").add("still held")
        assert not any(write.done() for write in writes)
        holder.commit()
        return await asyncio.gather(*writes)

    with pgmemory.connect(url, embedder=embedder) as store, ExitStack() as stack:
        assert len(asyncio.run(main(store.aio, hold(store, url, stack, "t")))) == 50


def test_queued_writers_give_up_with_those_ahead_of_them(url, embedder):
    impatient = with_settings(url, options="-c lock_timeout=1s")
    with (
        pgmemory.connect(impatient, embedder=embedder) as store,
        ThreadPoolExecutor(10) as pool,
        ExitStack() as stack,
    ):
        holder = hold(store, url, stack, "t")
        errors = [
            write.exception() for write in [pool.submit(store.thread("t").add, "more") for _ in range(10)]
        ]
        assert all(isinstance(error, Conflict) and "lock timeout" in str(error) for error in errors)
        assert any(error.__cause__ is None for error in errors)  # it never reached the server
        holder.commit()
        assert store.thread("t").add("after").seq == 2


def test_a_batch_that_loses_an_id_while_it_waits_writes_nothing(url, db, embedder):
    with (
        pgmemory.connect(url, embedder=embedder) as store,
        ThreadPoolExecutor() as pool,
        ExitStack() as stack,
    ):
        holder = hold(store, url, stack, "t")
        store.using(holder).thread("t").add("theirs", id="x")
        write = pool.submit(store.thread("t").add_many, ["first", Message("ours", id="x")])
        wait_until(lambda: db.execute(WAITING).fetchone()[0])
        holder.commit()
        assert "already has a message" in str(write.exception())
        assert contents(store.thread("t").messages()) == ["held", "theirs"]


def test_the_version_loads_no_driver_and_every_public_name_still_loads():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "pgmemory", "--version"], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in loaded
    assert loaded.isdisjoint({"psycopg", "sqlalchemy", "pydantic", "numpy", "rich"})
    code = "from pgmemory import *; import pgmemory; pgmemory.agents.Context, pgmemory.tables.messages"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert not any(hasattr(pgmemory, name) for name in ("nothing", "__main__", "a.b"))
