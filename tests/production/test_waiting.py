"""The store never waits for itself, and one tenant's locks cost no other."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psycopg
import pytest
import sqlalchemy

import pgmemory
from benchmarks.speed.relay import Relay
from pgmemory import Message
from pgmemory.db import semaphore
from pgmemory.integrations.langgraph import PgStore
from pgmemory.learning import Learned
from tests.production.test_costs import WAITING
from tests.support import WordEmbedder, finish, start_python, wait_until


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(semaphore, "WAIT_SECONDS", 5)


@contextmanager
def on_engine(url, size):
    engine = sqlalchemy.create_engine(
        "postgresql+psycopg://",
        creator=lambda: psycopg.connect(url),
        pool_size=size,
        max_overflow=0,
        pool_timeout=5,
    )
    with pgmemory.connect(engine, embedder=None) as store:
        yield store
    engine.dispose()


def test_many_async_transactions_commit_although_each_calls_the_store_itself(store):
    async def one(number):
        async with store.aio.transaction() as atomic:
            await atomic.thread(f"in{number}").add("Inside")
            await store.aio.thread(f"out{number}").add("Outside")
            await store.aio.count()

    async def main():
        await asyncio.gather(*map(one, range(120)))

    asyncio.run(main())
    assert store.count() == 240


def test_cancelled_transactions_give_their_connections_back(store):
    async def one():
        async with store.aio.transaction() as atomic:
            await atomic.thread().add("Never")
            await asyncio.sleep(60)

    async def main():
        kept = []
        for delay in (0, 0.001, 0.003, 0.01, 0.1):
            kept += [asyncio.create_task(one()) for _ in range(20)]
            await asyncio.sleep(delay)
            for task in kept:
                task.cancel()
            await asyncio.wait(kept)
        async with store.aio.transaction() as atomic:
            return await atomic.count()

    assert asyncio.run(main()) == 0


def test_workers_that_hold_every_connection_of_an_engine_can_claim_and_fail(url):
    together = threading.Barrier(3)

    def work(number):
        with store.engine.begin() as connection:
            together.wait(30)
            with pytest.raises(ZeroDivisionError), store.using(connection).claim("w", retry_after=0):
                _ = 1 / 0
            together.wait(30)
            with store.using(connection).claim("w") as task:
                return task.content

    with on_engine(url, 3) as store, ThreadPoolExecutor(3) as pool:
        store.thread().add_many(Message(str(n), send_to="w") for n in range(3))
        assert sorted(pool.map(work, range(3))) == ["0", "1", "2"]


def test_one_timer_renews_leases_while_every_connection_is_taken(url):
    with on_engine(url, 1) as store, pgmemory.connect(url, embedder=None) as other:
        store.thread("a").add("Claimed", send_to="w")
        store.thread("b").add("Consumed", send_to="w")
        before = set(threading.enumerate())
        with store.claim("w", lease=1.5, retry_after=0), store.thread("b").consume("w", lease=1.5):
            assert [each.name for each in set(threading.enumerate()) - before] == ["pgmemory-leases"]
            with store.engine.connect(), other.claim("w", wait=3) as stolen:
                assert stolen is None


@pytest.mark.parametrize("joined", [False, True])
def test_a_claim_whose_reply_is_lost_costs_no_attempt(url, joined):
    with closing(Relay(url)) as relay, pgmemory.connect(relay.url, embedder=None) as store:
        store.thread().add_many([Message("First task", send_to="w"), Message("Second", send_to="w")])
        relay.lose = b"First task"
        with store.transaction() as atomic, (atomic if joined else store).claim("w", max_attempts=1) as task:
            assert (task.content, relay.lose) == ("First task", None)
        assert store.sql("SELECT attempts FROM pgmemory.deliveries") == [{"attempts": 0}]


def test_an_acknowledgement_whose_reply_is_lost_succeeds(url):
    with closing(Relay(url)) as relay, pgmemory.connect(relay.url, embedder=None) as store:
        store.thread().add("Task", send_to="w")
        with store.claim("w"):
            relay.lose = b"SELECT 1"
        assert (relay.lose, store.sql("SELECT FROM pgmemory.deliveries")) == (None, [])


WRITES = {
    "one fact": lambda store, n: store.for_user("ana").facts.remember(f"Is at {n}", key="place"),
    "many facts": lambda store, n: store.for_user(f"user{n}").facts.remember(f"Is at {n}", key="place"),
    "threads": lambda store, n: store.thread(f"t{n}").add("More"),
    "a context": lambda store, n: store.contexts.save("plan", n),
    "an item": lambda store, n: store.items.put(("notes",), "key", {"n": n}),
}


@pytest.mark.parametrize("kind", WRITES)
@pytest.mark.parametrize("is_async", [False, True])
def test_writes_that_wait_for_a_lock_stall_no_other_tenant_and_no_reader(url, kind, is_async):
    write, count = WRITES[kind], 120 if is_async else 25

    async def main(store, holder, pool):
        loop = asyncio.get_running_loop()
        writes = [
            asyncio.ensure_future(
                write(store.aio, n) if is_async else loop.run_in_executor(pool, write, store, n)
            )
            for n in range(count)
        ]
        await asyncio.to_thread(wait_until, lambda: store.sql(WAITING)[0]["count"] >= 2)
        await asyncio.sleep(0.2)
        await write(store.aio.with_namespace("other"), 0)
        assert await store.aio.search("anything") == []
        assert not any(each.done() for each in writes)
        holder.commit()
        await asyncio.gather(*writes)

    with (
        pgmemory.connect(url, embedder=None) as store,
        ThreadPoolExecutor(count) as pool,
        psycopg.connect(url) as holder,
    ):
        for n in range(count):
            write(store.using(holder), n)
        asyncio.run(main(store, holder, pool))


def test_one_users_waiting_writes_leave_connections_to_the_tenants_other_users(url):
    with (
        pgmemory.connect(url, embedder=None) as store,
        ThreadPoolExecutor(12) as pool,
        psycopg.connect(url) as holder,
    ):
        ana = store.for_user("ana")
        for n in range(12):
            ana.using(holder).thread(str(n)).add("Held")
        writes = [pool.submit(ana.thread(str(n)).add, "More") for n in range(12)]
        wait_until(lambda: store.sql(WAITING)[0]["count"] == 4)
        store.for_user("bob").thread().add("Free")
        assert not any(each.done() for each in writes)
        holder.commit()


@pytest.mark.parametrize("users", [1, 30])
def test_learning_takes_namespaces_in_turn(url, users):
    calls, begun, submitted = [], threading.Event(), threading.Event()

    def learner(batch):
        calls.append(batch.user_id)
        begun.set()
        submitted.wait(30)
        return Learned()

    with pgmemory.connect(url, embedder=None) as store:
        for n in range(30):
            store.for_user(f"user{n % users}").thread().add("An imported chat")
        (small := store.with_namespace("small").for_user("small").thread()).set(title="Chat")
        maintainer = pgmemory.Maintainer(store, learner, all_namespaces=True, pause=0, workers=1)
        maintainer.round()
        begun.wait(30)
        small.add("I am vegan")
        maintainer.round()
        submitted.set()
        wait_until(lambda: len(calls) == 31)
        maintainer.stop()
    assert calls.index("small") <= 2


def test_an_async_handle_sets_its_language_in_its_first_call(url):
    with on_engine(url, 2) as store:
        borrowers = []
        sqlalchemy.event.listen(
            store.engine, "checkout", lambda *_: borrowers.append(threading.current_thread())
        )
        chat = store.aio.with_namespace("es", language="spanish").for_user("ana").thread()
        asyncio.run(chat.add("Estaba corriendo"))
        assert threading.current_thread() not in borrowers
        assert store.with_namespace("es").search("correr")


def test_an_item_with_very_many_texts_is_found_by_its_last(url):
    with pgmemory.connect(url, embedder=WordEmbedder(dimensions=64)) as store:
        store.items.put(("faq",), "all", {"n": 1}, texts=["question"] * 22_000 + ["zebra"])
        assert store.items.search(query="zebra")[0].score == pytest.approx(1, abs=0.01)


def test_a_maintainer_that_runs_in_the_parent_can_be_started_in_a_forked_child(url):
    code = """
        import faulthandler, os, sys, threading, pgmemory
        from pgmemory.learning import Learned
        from tests.support import wait_until

        store, rounds = pgmemory.connect(sys.argv[1], embedder=None), []
        hang = lambda batch: Learned(summary="Said") if os.getpid() != parent else threading.Event().wait()
        parent = os.getpid()
        store.for_user("ana").thread().add("The parent's only worker has this")
        maintainer = pgmemory.Maintainer(store, hang, every=0.05, pause=0, workers=1).start()
        wait_until(lambda: store.sql("SELECT FROM pgmemory.leases"))
        store.for_user("bob").thread("b").add("Hello")
        wait_until(lambda: maintainer._runner._unstarted)
        if os.fork() == 0:
            faulthandler.dump_traceback_later(60, exit=True)
            with maintainer:
                wait_until(store.thread("b").summary)
            print(store.sql("SELECT user_id FROM pgmemory.leases WHERE user_id = 'ana'"), flush=True)
            os._exit(0)
        os.wait()
        maintainer.stop()
    """
    assert finish(start_python(code, url)).strip() == "[{'user_id': 'ana'}]"


def test_a_batch_whose_commit_is_lost_is_given(url):
    with closing(Relay(url)) as relay, pgmemory.connect(relay.url, embedder=None) as store:
        store.thread("t").add("Task", send_to="w")
        relay.lose = b"COMMIT"
        with store.thread("t").consume("w") as unread:
            assert (len(unread), relay.lose) == (1, None)


def test_blocks_write_outside_their_transactions_while_others_wait_for_them(url):
    together = threading.Barrier(8)

    def block(number):
        with store.transaction() as atomic:
            atomic.thread(str(number)).add("Held")
            together.wait(30)
            wait_until(
                lambda: waiting.done() or store.sql(WAITING)[0]["count"] or store.thread("log").count()
            )
            store.thread("log").add("Outside")

    def outsider():
        together.wait(30)
        return store.thread("0").add("Waited")

    with pgmemory.connect(url, embedder=None) as store, ThreadPoolExecutor(8) as pool:
        waiting = pool.submit(outsider)
        list(pool.map(block, range(7)))
        assert waiting.result().seq == 2


def test_an_adapters_waiting_writes_stall_neither_the_loops_threads_nor_another_tenant(url):
    async def main():
        writes = [asyncio.ensure_future(PgStore(store).aput(("notes",), "key", {"n": n})) for n in range(40)]
        await asyncio.to_thread(wait_until, lambda: store.sql(WAITING)[0]["count"] == 2)
        await PgStore(store.with_namespace("other")).aput(("notes",), "key", {})
        assert await PgStore(store).aget(("notes",), "key") is None
        assert not any(each.done() for each in writes)
        holder.commit()
        await asyncio.gather(*writes)

    with pgmemory.connect(url, embedder=None) as store, psycopg.connect(url) as holder:
        store.using(holder).items.put(("notes",), "key", {})
        asyncio.run(main())
