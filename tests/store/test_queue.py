import json
import time
from asyncio import CancelledError, gather, run
from contextlib import suppress
from uuid import uuid4

import psycopg
import pytest

import pgmemory
from pgmemory import Conflict, InvalidInput, Memory, MemoryStorage, Message
from pgmemory.agents import ChatMessageStore
from pgmemory.queries.queue.claims import FREE_SHUTDOWNS
from pgmemory.transfer import export, import_files
from tests.store.test_plans import rows_read
from tests.support import PAST, explained, wait_until


def drain(queue, consumer="w", **options):
    found = []
    while True:
        with queue.claim(consumer, **options) as message:
            if message is None:
                return found
            found.append(message.content)


def fail(queue, **options):
    with suppress(ZeroDivisionError), queue.claim("w", **options) as message:
        assert message is None or 1 / 0
    return message


def lag(store, columns):
    return [
        tuple(row.values())
        for row in store.sql(f"SELECT {columns} FROM pgmemory.consumer_lag ORDER BY thread_id")
    ]


def test_each_addressee_gets_each_message_once_oldest_first(store, call):
    store.thread("b").add("1", send_to=["w", "x"], id="m")
    store.thread("b").add("1", send_to=["w", "x"], id="m")
    store.thread("a").add_many(
        [Message(str(n), send_to="w", sent_from="w") for n in range(2, 12)] + ["to all"]
    )
    store.thread("a").add("expired", send_to="w", expires_at=PAST)
    call("add_message", "0:odd", "user", "12", send_to=["w"])
    assert lag(store, "thread_id, unread_count")[:2] == [("0:odd", 1), ("a", 10)]
    with store.claim("w") as first, store.claim("w") as second:
        assert (first, second.content) == (store.thread("b").get("m"), "2")
    assert drain(store.thread("0:odd")) == ["12"]
    assert (drain(store), drain(store, "x"), lag(store, "*")) == ([str(n) for n in range(3, 12)], ["1"], [])


def test_a_failure_backs_off_blocks_nothing_and_ends_as_a_dead_letter(store, thread, cli, db):
    poison, _ = thread.add_many([Message("poison", send_to="w"), Message("fine", send_to="w")])
    for expected in (3600, 7200, 14400):
        assert (fail(store, retry_after=3600, max_attempts=3), store.dead_letters("w") != []) == (
            poison,
            expected == 14400,
        )
        assert drain(store) == ["fine"] * (expected == 3600)
        waited = """UPDATE pgmemory.deliveries SET lease_until = '2000-01-01' WHERE namespace = %s
                    RETURNING extract(epoch FROM backoff)"""
        assert db.execute(waited, [store.namespace]).fetchall() == [(expected,)]
    [letter] = store.dead_letters("w")
    assert (letter.message, letter.attempts, letter.error) == (
        poison,
        3,
        "ZeroDivisionError: division by zero",
    )
    assert (drain(store), lag(store, "unread_count, attempts, dead_count")) == ([], [(0, 3, 1)])
    assert "ZeroDivisionError" in cli("dead-letters").stdout
    assert (
        json.loads(cli("dead-letters", "w", "--retry", "--id", poison.id, "--json").stdout)[0]["attempts"]
        == 3
    )
    assert (store.retry("w", poison), drain(store)) == (False, ["poison"])


def test_a_lease_lasts_while_its_worker_lives_and_a_lapsed_one_is_an_attempt(store, thread, call):
    thread.add("slow", send_to="w")
    with store.claim("w", lease=1, retry_after=0):
        time.sleep(1.5)
        assert (drain(store), lag(store, "is_working")) == ([], [(True,)])
    thread.add("orphan", send_to="w")
    [(stale, attempt, *_)] = call("claim", "w", lease="1 ms", retry_after="0")
    [(last, *_)] = wait_until(lambda: call("claim", "w", lease="1 ms", max_attempts=2))
    assert [call(name, stale) for name in ("ack", "fail", "extend")] == [[(False,)]] * 3
    assert (attempt, "lapsed" in wait_until(store.dead_letters)[0].error) == (1, True)
    assert (call("extend", last), store.dead_letters(), call("ack", last), call("ack", "junk")) == (
        [(True,)],
        [],
        [(True,)],
        [(False,)],
    )


def test_a_worker_that_lost_its_message_is_told_why(store, thread, db):
    def steal():
        db.execute(
            "UPDATE pgmemory.deliveries SET lease_id = NULL WHERE namespace = %s",
            [store.namespace],
        )

    for interfere, why in (
        (steal, "lapsed"),
        (thread.clear, "message .* was deleted"),
        (thread.delete, "^thread 't' was deleted"),
    ):
        thread.add("x", send_to="w")
        with pytest.raises(Conflict, match=why), store.claim("w"):
            interfere()


def test_in_a_transaction_the_attempt_outlives_a_rollback_and_the_acknowledgement_does_not(
    store, thread, url
):
    thread.add("x", send_to="w")
    with psycopg.connect(url) as connection:
        joined = store.using(connection)
        fail(joined, retry_after=0)
        connection.rollback()
        for end in (connection.rollback, connection.commit):
            with joined.claim("w", lease=1, retry_after=0, wait=30) as message:
                joined.thread("effects").add(message.content)
            assert drain(store) == []
            attempts = lag(store, "attempts")
            end()
    assert (attempts, lag(store, "*"), store.thread("effects").count()) == ([(3,)], [], 1)


def test_users_claim_only_their_own(store, call):
    store.thread("t", user_id="ana").add("ana's", send_to="w")
    store.thread("t").add("guest", send_to="w", user_id="bo")
    store.thread("open").add("nobody's", send_to="w")
    with pytest.raises(Conflict):
        drain(store.thread("t", user_id="bo"))
    assert call("claim", "w", of_user=None) == []
    dead = fail(store.for_user("ana"), max_attempts=1)
    assert (store.for_user("bo").dead_letters(), store.for_user("bo").retry("w", dead)) == ([], False)
    assert [drain(each) for each in (store.for_user("ana"), store.ownerless(), store.for_user("bo"))] == [
        [],
        ["nobody's"],
        ["guest"],
    ]


def test_transcripts_enqueue_nothing_and_consume_and_edits_dequeue(store, thread):
    task = Message("x", send_to="w")
    Memory(store.thread("memory")).add(task)
    run(ChatMessageStore(store.thread("history")).add_messages(task))
    (storage := MemoryStorage(store=store)).recover_memory("role")
    storage.add(task)
    thread.add_many([Message("read", send_to="w"), Message("own", send_to="w", sent_from="w")])
    with thread.consume("w"):
        pass
    thread.update(thread.add("moved", send_to="w").id, send_to="x")
    assert (drain(store), drain(store, "x")) == (["own"], ["moved"])


def test_an_export_keeps_the_queue(store, thread, tmp_path):
    thread.add_many(Message(text, send_to="w") for text in ("dead", "done", "waiting"))
    fail(store, max_attempts=1)
    with store.claim("w"):
        pass
    export(store, tmp_path / "out")
    import_files(copy := store.with_namespace(store.namespace + "2"), tmp_path / "out")
    assert (drain(copy), copy.dead_letters()) == (["waiting"], store.dead_letters())


def test_async_workers_wait_and_share(store):
    async def work():
        async with store.aio.claim("w", wait=60) as message:
            return message.content

    async def main():
        return await gather(
            work(), work(), store.aio.thread().add_many([Message(text, send_to="w") for text in "ab"])
        )

    assert sorted(run(main())[:2]) == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "value"), [("lease", 0), ("max_attempts", 0), ("retry_after", -1), ("lease", None)]
)
def test_both_refuse_bad_arguments(store, call, name, value):
    with pytest.raises(InvalidInput, match=name):
        drain(store, **{name: value})
    with pytest.raises(psycopg.errors.InvalidParameterValue, match=name):
        call("claim", "w", **{name: value if value is None else str(value)})


def test_a_claim_reads_a_few_rows_of_a_long_queue(empty_url):
    with (
        pgmemory.connect(empty_url, embedder=None) as opened,
        explained(empty_url, opened) as (store, plan_of),
    ):
        opened.thread("t").add_many([Message("x", send_to="w") for _ in range(24)])
        drain(store), drain(store.thread("t"))  # their plans are fixed while it is short
        opened.thread("t").add_many([Message("x", send_to="w") for _ in range(3000)])
        for queue in (store, store.thread("t")):
            assert rows_read(plan := plan_of(lambda queue=queue: fail(queue))) < 30, plan


@pytest.mark.parametrize("error", [None, KeyError])
def test_a_claim_never_waits_for_its_own_transaction(store, thread, url, error):
    thread.add("x", send_to="w")
    with psycopg.connect(url) as connection:
        joined = store.using(connection)

        def work(message):
            joined.thread(thread.id).update(message.id, send_to="other")
            time.sleep(0.1)
            if error:
                raise error

        with pytest.raises(error or Conflict), joined.claim("w", lease=0.2) as message:
            work(message)
    assert drain(store, "other") == ["x"]


def test_a_claim_joins_a_serializable_transaction(store, thread, url):
    thread.add("x", send_to="w")
    with psycopg.connect(url) as connection:
        connection.isolation_level = psycopg.IsolationLevel.SERIALIZABLE
        with store.using(connection).claim("w", max_attempts=1):
            store.using(connection).thread("effects").add("done")
    assert (lag(store, "*"), store.thread("effects").count()) == ([], 1)


def consumed(thread):
    with thread.consume("w") as unread:
        return [message.content for message in unread]


def test_claim_and_consume_under_one_name_hand_a_task_out_once(store, thread, tmp_path):
    thread.add_many([Message(name, send_to="w") for name in ("dead", "done", "held", "free")] + ["to all"])
    fail(store, max_attempts=1)
    with store.claim("w"):
        pass
    with store.claim("w") as held, thread.consume("w") as unread:
        assert (held.content, [message.content for message in unread]) == ("held", ["free", "to all"])
        assert drain(store) == []
    assert (drain(store), consumed(thread), len(store.dead_letters())) == ([], [], 1)

    store.thread("other").add("claimed", send_to="w")
    drain(store)
    export(store, tmp_path / "all.jsonl")
    import_files(copy := store.with_namespace(f"{store.namespace}-copy"), tmp_path / "all.jsonl")
    assert consumed(copy.thread("other")) == []


def test_what_a_consumer_gives_up_can_be_claimed_and_a_follower_holds_each_task(store, thread):
    thread.add_many(Message(name, send_to="w") for name in "abc")
    with suppress(ZeroDivisionError), thread.consume("w"):
        _ = 1 / 0
    for message in thread.follow("w", timeout=0):
        if message.content == "b":
            assert drain(store) == ["c"]
    assert (message.content, drain(store)) == ("b", [])


def test_a_batch_ends_before_a_task_that_is_being_claimed(store, thread):
    thread.add_many(["first", Message("task", send_to="w"), "last"])
    with psycopg.connect(store.url) as claiming:
        claiming.execute("SELECT pgmemory.claim(%s, 'w')", [store.namespace])
        assert (consumed(thread), consumed(thread)) == (["first"], [])
        claiming.rollback()
    assert consumed(thread) == ["task", "last"]


@pytest.mark.parametrize("change", [{"content": "Book Oslo"}, {"instruct_content": {"nights": 3}}])
def test_an_edited_task_fails_its_attempt_and_comes_again(store, thread, change):
    said = thread.add("Book Rome", send_to="w", instruct_content={"nights": 2})
    with pytest.raises(Conflict, match="was edited"), store.claim("w", retry_after=0):
        edited = thread.update(said.id, **change)
    with store.claim("w") as task:
        assert task == edited
        thread.update(said.id, metadata={"state": "begun"})
    assert drain(store) == []


@pytest.mark.parametrize("shutdown", [KeyboardInterrupt, SystemExit, CancelledError])
def test_a_shutdown_costs_no_attempt_unless_a_task_keeps_meeting_one(store, thread, shutdown):
    async def work():
        with suppress(shutdown):
            async with store.aio.claim("w", max_attempts=1, retry_after=600) as task:
                assert task
                raise shutdown

    thread.add("Task", send_to="w")
    for _ in range(FREE_SHUTDOWNS):
        run(work())
    assert store.dead_letters() == []
    run(work())
    assert [letter.attempts for letter in store.dead_letters()] == [1]


def test_sql_repeats_a_claim_by_its_id_and_an_ack_by_its_receipt(store, db):
    store.for_user("ana").thread().add_many(Message(name, send_to="w") for name in "ab")
    claim = "SELECT receipt, attempt, content FROM pgmemory.claim(%s, 'w', of_user => %s, claim_id => %s)"
    claim_id = uuid4()
    first, again, others = (
        db.execute(claim, [store.namespace, user, claim_id]).fetchall() for user in ("ana", "ana", "bob")
    )
    assert (first, first[0][1:], others) == (again, (1, "a"), [])
    ack = "SELECT pgmemory.ack(%s, %s)"
    receipts = [first[0][0], first[0][0], f"{uuid4()}{first[0][0][36:]}"]
    assert [db.execute(ack, [store.namespace, each]).fetchone()[0] for each in receipts] == [
        True,
        True,
        False,
    ]


def test_a_job_follows_its_message_to_another_user(store, db):
    store.thread("t").add("Task", send_to="w")
    store.thread("t").set(user_id="ana")
    assert drain(store.ownerless()) == []
    db.execute("UPDATE pgmemory.messages SET user_id = 'bob' WHERE namespace = %s", [store.namespace])
    assert (drain(store.for_user("ana")), drain(store.for_user("bob"))) == ([], ["Task"])


def test_a_consumer_is_told_of_a_task_that_was_edited_or_that_a_claim_took(store, thread, db):
    said = thread.add("old", send_to="w")
    with pytest.raises(Conflict, match="edited"), thread.consume("w"):
        thread.update(said.id, content="new")

    def lapse():
        db.execute(
            "UPDATE pgmemory.deliveries SET lease_until = now() WHERE namespace = %s", [store.namespace]
        )
        assert drain(store) == ["new"]

    with pytest.raises(Conflict, match="a claim took it"), thread.consume("w", lease=600):
        lapse()
    assert consumed(thread) == []


def test_a_first_consume_does_not_wait_for_a_thread_that_is_being_deleted(store, thread):
    thread.add("Hello")
    with psycopg.connect(store.url) as deleting:
        store.using(deleting).thread(thread.id).delete()
        assert consumed(thread) == []
