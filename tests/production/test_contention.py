"""Many callers at once, deadlocks, and a server whose default isolation is strict."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

import pgmemory
from pgmemory import Unavailable
from pgmemory.db import semaphore
from pgmemory.db.target import POOL_SIZE
from tests.production.servers import run_sql
from tests.production.workload import fill, unindex
from tests.support import WordEmbedder, finish, start_python, wait_until, with_settings

CROWD = """
    import json, sys, pgmemory
    from concurrent.futures import ThreadPoolExecutor
    from tests.support import PAST, WordEmbedder

    store = pgmemory.connect(sys.argv[1], embedder=WordEmbedder(dimensions=16))
    print("ready", flush=True)
    sys.stdin.read()

    def write(worker):
        consumed = []
        for turn in range(6):
            name = f"{sys.argv[2]} {worker} {turn}"
            shared, scratch = store.thread("shared"), store.thread("scratch", user_id="passing")
            shared.update(shared.add(name).id, content=f"{name} edited")
            shared.add_many([name, pgmemory.Message("expired", expires_at=PAST)])
            store.facts.remember(name, user_id="ana", key="home")
            store.contexts.save("plan", {"by": name})
            scratch.add_many([name, name])
            [scratch.pop, scratch.clear, scratch.delete, lambda: store.erase(user_id="passing")][(worker + turn) % 4]()
            with shared.consume("workers", limit=3) as unread:
                consumed += [message.seq for message in unread]
        return consumed

    def read(worker):
        for turn in range(6):
            assert store.search("note 7") and store.similar("note 7") and store.threads()
            assert len(store.facts.current(user_id="ana")) <= 1
            order = [message.seq for message in store.thread("shared").messages()]
            assert order == sorted(order)
        return []

    with ThreadPoolExecutor(8) as pool:
        print(json.dumps(sum(pool.map(lambda n: (write if n < 5 else read)(n), range(8)), [])))
"""


def test_32_writers_and_readers_in_4_processes_beside_maintain_get_no_errors(url):
    strict = with_settings(url, options="-c default_transaction_isolation=serializable")
    with pgmemory.connect(url, embedder=WordEmbedder(dimensions=16)) as store:
        fill(store)
        unindex(url)
        crowd = [start_python(CROWD, (url, strict)[number % 2], number, stdin=-1) for number in range(4)]
        for process in crowd:
            process.stdout.readline()
        with ThreadPoolExecutor(4) as pool:
            running = [pool.submit(finish, process) for process in crowd]
            built = store.maintain()["indexes_built"]
            while not all(task.done() for task in running):
                built += store.maintain()["indexes_built"]
        consumed = [seq for task in running for seq in json.loads(task.result())]
        writes = 4 * 5 * 6
        assert built == 1
        assert len(consumed) == len(set(consumed)) > 0
        assert store.thread("shared").count() == 2 * writes
        assert len(store.facts.history(user_id="ana", key="home")) == writes
        assert store.contexts.load("plan").version == writes


@pytest.mark.parametrize("isolation", ["serializable", "repeatable\\ read"])
def test_a_strict_default_isolation_fails_no_append(empty_url, isolation):
    strict = with_settings(empty_url, options=f"-c default_transaction_isolation={isolation}")
    with pgmemory.connect(strict, embedder=None) as store, ThreadPoolExecutor(8) as pool:
        added = pool.map(lambda number: store.thread("t").add(str(number)).seq, range(100))
        assert sorted(added) == list(range(1, 101))


def test_a_call_that_loses_a_deadlock_to_other_sql_is_repeated(store, thread):
    thread.add("text")
    waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    with psycopg.connect(store.url) as other, ThreadPoolExecutor(1) as pool:
        other.execute(
            "SET deadlock_timeout = '1min'"
        )  # so that the store's backend is the one that gives way
        other.execute("SELECT FROM pgmemory.messages FOR UPDATE")
        deleted = pool.submit(thread.delete)
        wait_until(lambda: run_sql(store.url, waiting))
        other.execute("SELECT FROM pgmemory.threads FOR UPDATE")
        other.commit()
        assert deleted.result()
    assert store.count() == 0


def test_more_busy_threads_than_connections_all_get_their_turn(store):
    turns = [0] * 32
    enough = threading.Event()

    def keep_busy(worker):
        while not enough.is_set():
            store.sql("SELECT pg_sleep(0.01)::text")
            turns[worker] += 1
            if turns[worker] == 25:
                enough.set()

    with ThreadPoolExecutor(32) as pool:
        list(pool.map(keep_busy, range(32)))
    assert min(turns) >= 3


def test_a_caller_that_gives_up_waiting_costs_the_pool_no_connection(store, thread, monkeypatch):
    thread.add("text")
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    monkeypatch.setattr(semaphore, "WAIT_SECONDS", 0.5)
    for _ in range(2):
        with ThreadPoolExecutor(POOL_SIZE) as pool, psycopg.connect(store.url) as other:
            other.execute("LOCK pgmemory.messages")
            blocked = [pool.submit(store.with_namespace(str(n)).count) for n in range(POOL_SIZE)]
            wait_until(lambda: run_sql(store.url, waiting) == [(POOL_SIZE,)])
            with pytest.raises(Unavailable, match="stayed busy"):
                store.count()
            with pytest.raises(TimeoutError):
                asyncio.run(asyncio.wait_for(store.aio.count(), 0.05))
        assert [task.result() for task in blocked] == [0] * POOL_SIZE
