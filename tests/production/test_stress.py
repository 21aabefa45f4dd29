"""200 callers, sync and async, on one pool. PGMEMORY_TEST_SECONDS makes it longer, and then adds kills."""

import asyncio
import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import pytest

import pgmemory
from pgmemory import Conflict, Message, NotFound, PgMemoryError, Unavailable
from pgmemory.learning import Learned
from tests.production.servers import run_sql
from tests.support import WordEmbedder, start_python

SECONDS = float(os.environ.get("PGMEMORY_TEST_SECONDS", 0))
CLAIM = {"lease": 4, "retry_after": 0, "max_attempts": 1000}
CONNECTIONS = "FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'pgmemory%'"
KILL_ONE = f"SELECT pg_terminate_backend(pid) FROM (SELECT pid {CONNECTIONS} ORDER BY random() LIMIT 1) one"
DOOMED_WORKER = f"""
    import sys, time, pgmemory
    store = pgmemory.connect(sys.argv[1] + "&application_name=doomed", embedder=None)
    while True:
        with store.transaction() as atomic, atomic.claim("worker", wait=1, **{CLAIM}) as task:
            if task:
                atomic.thread("done " + task.id).add(task.content)
                time.sleep(0.5)
"""


class Caller:
    """Each step is written once, and is awaited on an async store."""

    def __init__(self, store, number):
        self.store, self.random, self.names = store, random.Random(number), (f"{number}-{n}" for n in count())
        self.sent, self.steps, self.errors = [], Counter(), []

    def step(self):
        """Yields each call, and is sent its result."""
        pick, name = self.random.choice, next(self.names)
        user = self.store.for_user(user_id := f"user{pick(range(12))}")
        chat = user.thread(f"{user_id} {pick(range(3))}")
        kind = pick(
            [
                *["add", "job", "work", "read"] * 3,
                "edit",
                "fact",
                "context",
                "item",
                "record",
                "consume",
                "atomic",
                "delete",
            ]
        )
        kind = "erase" if self.random.random() < 0.02 else kind
        self.steps[kind] += 1
        match kind:
            case "add":
                yield chat.add_many([f"Said {name}"] * pick([1, 2, 12]))
            case "job":
                yield self.store.thread(f"jobs {pick(range(5))}").add(name, send_to="worker")
                self.sent.append(name)
            case "read":
                yield user.recall("What was said?")
            case "edit":
                said = yield chat.add(f"Said {name}")
                yield user.facts.remember(f"Says {name}", source=said, key=pick("abc"))
                yield pick([lambda: chat.update(said.id, content="Mended"), lambda: chat.remove(said.id)])()
            case "fact":
                fact = yield user.facts.remember(f"Likes {name}", key=pick("abc"))
                yield pick(
                    [lambda: user.facts.forget(fact.id), lambda: user.facts.remember(name, replaces=fact.id)]
                )()
            case "context":
                yield user.contexts.save("plan", name)
            case "item":
                yield user.items.put(("notes",), pick("ab"), {"by": name}, ttl=60)
                yield user.items.get(("notes",), pick("ab"))
            case "record":
                yield user.thread(f"{user_id} log").record(["Hello", Message(name, role="assistant")])
            case "delete":
                yield pick([chat.pop, chat.clear, lambda: chat.delete(facts=True)])()
            case "erase":
                yield user.erase()
            case _:
                yield Block(kind, name, chat)

    def run(self, until):
        while time.monotonic() < until:
            steps, result = self.step(), None
            with self:
                while True:
                    if isinstance(result := steps.send(result), Block):
                        result.run(self.store)

    async def arun(self, until):
        while time.monotonic() < until:
            steps, result = self.step(), None
            with self:
                while True:
                    result = steps.send(result)
                    result = await (result.arun(self.store) if isinstance(result, Block) else result)

    def __enter__(self):
        pass

    def __exit__(self, kind, error, traceback):
        # Another caller may have deleted what this one was about to use.
        is_gone = isinstance(error, NotFound) or (isinstance(error, Conflict) and "source" in str(error))
        if isinstance(error, PgMemoryError) and not is_gone and "was deleted" not in str(error):
            self.errors.append(error)
        return isinstance(error, StopIteration | PgMemoryError)


class Block:
    def __init__(self, kind, name, chat):
        self.kind, self.name, self.chat = kind, name, chat

    def run(self, store):
        if self.kind == "consume":
            with self.chat.consume("reader"):
                return True
        with store.transaction() as atomic:
            if self.kind == "atomic":
                own = atomic.for_user(self.chat.id.split()[0])
                return own.facts.remember(self.name, source=own.thread(self.chat.id).add(self.name), key="a")
            with atomic.claim("worker", **CLAIM) as task:
                return task and atomic.thread(f"done {task.id}").add(task.content)

    async def arun(self, store):
        if self.kind == "consume":
            async with self.chat.consume("reader"):
                return
        async with store.transaction() as atomic:
            if self.kind == "atomic":
                own = atomic.for_user(self.chat.id.split()[0])
                await own.facts.remember(
                    self.name, source=await own.thread(self.chat.id).add(self.name), key="a"
                )
                return
            async with atomic.claim("worker", **CLAIM) as task:
                if task:
                    await atomic.thread(f"done {task.id}").add(task.content)


def kill(url, stopped):
    """In turn, one of the store's connections, and a worker's process in the middle of a job."""
    kills = Counter()
    while SECONDS and not stopped.is_set():
        with start_python(DOOMED_WORKER, url) as worker:
            for _ in range(3):
                stopped.wait(2)
                kills["connections"] += len(run_sql(url, KILL_ONE))
            worker.kill()
            kills["workers"] += 1
    return kills


@pytest.mark.timeout(SECONDS + 600)
def test_no_call_fails_and_each_job_is_done_once(url):
    def learner(batch):
        return Learned(summary="A chat")

    async def tasks():
        await asyncio.gather(*(each.arun(until) for each in callers[100:]))

    with (
        pgmemory.connect(url, embedder=WordEmbedder(dimensions=16)) as store,
        pgmemory.Maintainer(store, learner, pause=0),
        ThreadPoolExecutor(102) as pool,
    ):
        callers = [Caller(store if n < 100 else store.aio, n) for n in range(200)]
        until, stopped, most = time.monotonic() + (SECONDS or 6), threading.Event(), 0
        killer = pool.submit(kill, url, stopped)
        running = [pool.submit(each.run, until) for each in callers[:100]] + [
            pool.submit(asyncio.run, tasks())
        ]
        while not all(each.done() for each in running):
            most = max(most, len(run_sql(url, f"SELECT pid {CONNECTIONS}")))
            time.sleep(0.5)
        stopped.set()
        kills = killer.result()
        for each in running:
            each.result()
        deadline = time.monotonic() + 120
        while store.sql("SELECT FROM pgmemory.deliveries LIMIT 1") and time.monotonic() < deadline:
            with suppress(Unavailable):
                Block("work", None, None).run(store)
        done = Counter(
            row["content"]
            for row in store.sql("SELECT content FROM pgmemory.messages WHERE thread_id ^@ 'done '")
        )
        sent = {
            row["content"]
            for row in store.sql("SELECT content FROM pgmemory.messages WHERE send_to = '{worker}'")
        }

    errors = [error for each in callers for error in each.errors]
    steps = sum((each.steps for each in callers), Counter())
    print(
        f"{steps.total()} steps, {len(sent)} jobs, {most} connections, kills {dict(kills)}, {len(errors)} errors"
    )
    # Only a transaction whose connection was killed may fail, as the store cannot repeat the caller's code.
    lost = [error for error in errors if isinstance(error, Unavailable) and "stayed busy" not in str(error)]
    assert Counter(str(error) for error in errors if error not in lost) == {}
    assert len(lost) <= kills["connections"]
    assert len(steps) == 13
    assert {name for each in callers for name in each.sent} <= sent
    assert done == Counter(sent)
    assert most <= 14  # with the two on which upkeep builds an index or vacuums
