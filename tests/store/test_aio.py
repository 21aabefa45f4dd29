import asyncio
import inspect
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing

import psycopg
import pytest

import pgmemory
from pgmemory import NotFound
from tests.support import WordEmbedder, contents, wait_until

HANDLES = {
    "store": lambda store: store,
    "thread": lambda store: store.thread("t"),
    "facts": lambda store: store.facts,
    "contexts": lambda store: store.contexts,
}
NOT_AWAITED = {
    "for_user",
    "ownerless",
    "space",
    "narrowed",
    "thread",
    "with_namespace",
    "using",
    "claim",
    "transaction",
    "consume",
    "follow",
}


@pytest.mark.parametrize("handle", HANDLES.values(), ids=HANDLES)
def test_every_method_has_its_mirror(store, handle):
    blocking, mirrored = handle(store), handle(store.aio)
    for name in [name for name in dir(blocking) if name[0] != "_" and name != "aio"]:
        original, mirror = getattr(blocking, name), getattr(mirrored, name)
        if callable(original):
            if name != "using":  # which takes async connections too
                assert inspect.signature(mirror).parameters == inspect.signature(original).parameters, name
            assert inspect.iscoroutinefunction(mirror) == (name not in NOT_AWAITED), name


def test_it_works_on_several_loops_at_once(store):
    async def write(name):
        thread = store.aio.thread(name)
        await asyncio.gather(*(thread.add(str(i)) for i in range(20)))
        with pytest.raises(NotFound):
            await thread.get("missing")
        return await thread.count()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda name: asyncio.run(write(name)), "abc")) == [20] * 3
    assert sorted(thread.id for thread in asyncio.run(store.aio.threads())) == list("abc")


def test_consuming_and_following(store, thread):
    thread.add_many(["a", "b", "c"])

    async def read():
        mirror = store.aio.thread("t")
        with pytest.raises(ZeroDivisionError):
            async with mirror.consume("worker"):
                raise ZeroDivisionError
        async with mirror.consume("worker", limit=1) as batch:
            assert contents(batch) == ["a"]
        async with aclosing(mirror.follow("worker")) as arriving:
            assert (await anext(arriving)).content == "b"
        return [message.content async for message in mirror.follow("worker", timeout=0.05)]

    assert asyncio.run(read()) == ["b", "c"]


@pytest.mark.parametrize("joined", [False, True], ids=["pooled", "using"])
@pytest.mark.parametrize("batch", [["late"], ["late", "later"]], ids=["one", "many"])
@pytest.mark.usefixtures("one_server")
def test_cancelling_a_call_cancels_its_query(store, url, db, batch, joined):
    with psycopg.connect(url) as holder, psycopg.connect(url) as callers:
        store.using(holder).thread("t").add("held")
        blocked = f"SELECT FROM pg_stat_activity WHERE {holder.info.backend_pid} = ANY(pg_blocking_pids(pid))"

        async def cancel():
            task = asyncio.create_task(
                (store.using(callers) if joined else store).aio.thread("t").add_many(batch)
            )
            await asyncio.to_thread(wait_until, lambda: db.execute(blocked).fetchall())
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task

        asyncio.run(cancel())
        wait_until(lambda: not db.execute(blocked).fetchall(), seconds=5)
        holder.commit()
        store.using(callers).thread("t").add("next")
    assert contents(store.messages()) == ["held", "next"]


def test_a_call_cancelled_while_embedding_writes_nothing(url, namespace):
    started, go_on = threading.Event(), threading.Event()

    class Slow(WordEmbedder):
        def embed(self, texts):
            self.worker = threading.current_thread()
            started.set()
            go_on.wait(60)
            return super().embed(texts)

    async def cancel(store):
        task = asyncio.create_task(store.aio.thread("t").add("late"))
        await asyncio.to_thread(started.wait, 60)
        task.cancel()
        await asyncio.wait([task])

    with pgmemory.connect(url, namespace=namespace, embedder=(model := Slow())) as store:
        asyncio.run(cancel(store))
        go_on.set()
        store._scope.pool.workers.close()
        model.worker.join(60)
        assert store.count() == 0
