"""A model that is down, limited or hanging parks nothing; and where an async learner runs."""

import asyncio
import threading
import time
import urllib.error

import httpx
import openai
import pytest

from pgmemory import Maintainer
from tests.learning.support import Recording, backlog, each_turn, known
from tests.support import wait_until

REQUEST = httpx.Request("POST", "http://127.0.0.1/")


def status(code, after=None):
    response = httpx.Response(code, request=REQUEST, headers={"Retry-After": after} if after else {})
    return httpx.HTTPStatusError(str(code), request=REQUEST, response=response)


def failing(error, times, calls):
    def learner(batch):
        calls.append((time.monotonic(), batch.error))
        if len(calls) <= times:
            raise error
        return each_turn(batch)

    return learner


def loop(store, learner, **options):
    return Maintainer(store, learner, every=0.01, pause=0, retry_after=0.001, max_attempts=2, **options)


@pytest.mark.parametrize(
    "error",
    [
        *map(status, (401, 429, 500, 503)),
        ConnectionRefusedError(),
        TimeoutError(),
        ExceptionGroup("tasks", [status(429)]),
        openai.APIConnectionError(request=REQUEST),
        urllib.error.URLError(ConnectionRefusedError()),
    ],
    ids=repr,
)
def test_an_outage_is_waited_out_and_is_no_attempt(store, thread, error):
    thread.add("a")
    with loop(store, failing(error, 6, calls := [])):
        wait_until(lambda: known(store))
    assert [why for _, why in calls] == [None] * 7


def test_retry_after_holds_back_every_batch(store):
    for name in "abc":
        store.thread(name, user_id=name).add(name)
    with loop(store, failing(status(429, after="0.4"), 1, calls := []), workers=1):
        wait_until(lambda: len(known(store)) == 3)
    assert (len(calls), calls[1][0] - calls[0][0] >= 0.4) == (4, True)


@pytest.mark.parametrize(
    ("after", "times", "failed", "called"), [("0.05", 2, 0, 4), ("0.01", 99, 2, 4), ("3600", 99, 2, 1)]
)
def test_catching_up_waits_only_for_a_short_limit(store, cli, after, times, failed, called):
    for name in "ab":
        store.thread(name, user_id="ana").add(name)
    assert (store.learn(failing(status(429, after=after), times, calls := []))["failed"], len(calls)) == (
        failed,
        called,
    )
    assert {(row["attempts"], row["is_parked"]) for row in backlog(store)} <= {(0, False)}
    if after == "3600":
        assert (
            "waits for the model: HTTPStatusError: 429" in cli("doctor").stdout,
            store.retry_learning(),
        ) == (True, 1)


@pytest.mark.parametrize(
    ("error", "parks"), [(status(500), True), (status(400), True), (status(429), False)], ids=repr
)
def test_a_batch_that_fails_while_others_are_answered_starves_none(store, error, parks):
    def learner(batch):
        if batch.user_id == "ana":
            raise error
        return each_turn(batch)

    store.thread("a", user_id="ana").add("a")
    with loop(store, learner, workers=1):
        for number in range(200):
            store.thread("b", user_id="bo").add(str(number))
            wait_until(lambda number=number: f"Said {number}" in known(store))
            if backlog(store)[0]["is_parked"] or (number == 4 and not parks):
                break
    assert backlog(store)[0]["is_parked"] == parks


def test_a_learner_that_hangs_times_out_and_its_late_answer_is_dropped(store, thread):
    release, cancelled = threading.Event(), threading.Event()

    async def hangs(batch):
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    thread.add("a")
    for learner in (hangs, lambda batch: release.wait() and each_turn(batch)):
        assert store.learn(learner, timeout=0.2)["failed"] == 1
        assert "did not answer in 0.2 s" in backlog(store)[0]["error"]
    release.set()
    assert (cancelled.wait(60), known(store), store.learn(each_turn)["batches"]) == (True, [], 1)


def test_an_async_learner_has_one_loop_which_under_aio_is_the_callers(store):
    loops = []

    async def learner(batch):
        loops.append(asyncio.get_running_loop())
        await store.aio.count()
        return each_turn(batch)

    async def main():
        await store.aio.learn(learner)
        return asyncio.get_running_loop()

    for learn in (store.learn, store.learn, lambda _: loops.append(asyncio.run(main()))):
        for name in "ab":
            store.thread(name, user_id=name).add("x")
        learn(learner)
    assert (len(loops), len(set(loops[:4])), len(set(loops[4:]))) == (7, 1, 1)


@pytest.mark.parametrize("error", [status(500), status(429, after="0.2")], ids=repr)
def test_an_owners_later_turns_wait_for_the_batch_that_waits(store, error):
    for name in ("mon", "tue"):
        store.thread(name, user_id="ana").add(name)
    learner = Recording(failing(error, 3, []))
    with loop(store, learner), loop(store, learner):
        wait_until(lambda: len(known(store)) == 2)
    assert [batch.thread_id for batch in learner.batches] == ["mon"] * 4 + ["tue"]


def test_cancelling_gives_up_the_lease_at_once(store, thread):
    async def main():
        task = asyncio.create_task(store.aio.learn(lambda batch: (started.set(), asyncio.Event().wait())[1]))
        await asyncio.to_thread(started.wait)
        task.cancel()
        await asyncio.wait([task])

    started = threading.Event()
    thread.add("a")
    asyncio.run(main())
    held = "SELECT 1 FROM pgmemory.leases WHERE namespace = %s"
    wait_until(lambda: not store.sql(held, [store.namespace]))
