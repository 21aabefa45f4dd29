import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from pgmemory import Conflict, InvalidInput, Message
from tests.support import contents, start_python, wait_until


def take(thread, name="worker", **options):
    with thread.consume(name, **options) as unread:
        return contents(unread)


def test_a_consumer_gets_what_is_for_it_once(thread):
    assert take(thread) == []
    thread.add_many(
        [
            Message("all"),
            Message("to a", send_to="a"),
            Message("to both", send_to={"a", "b"}),
            Message("from a", sent_from="a"),
            Message("to c", send_to="c"),
        ]
    )
    assert (take(thread, "a", limit=2), take(thread, "a"), take(thread, "a")) == (
        ["all", "to a"],
        ["to both"],
        [],
    )
    assert take(thread, "b") == ["all", "to both", "from a"]


def test_the_cursor_stays_if_the_block_fails(thread):
    thread.add("job")
    with pytest.raises(ZeroDivisionError), thread.consume("worker"):
        raise ZeroDivisionError
    assert (take(thread), take(thread)) == (["job"], [])


def test_a_batch_is_held_for_as_long_as_its_worker_lives(thread):
    thread.add_many(["first", "second"])
    with thread.consume("worker", limit=1, lease=2) as held:
        time.sleep(3)
        assert (contents(held), take(thread)) == (["first"], [])
    assert take(thread) == ["second"]


def test_a_worker_whose_lease_was_taken_cannot_move_the_cursor(thread, db, namespace):
    thread.add_many(["first", "second"])
    slow = thread.consume("worker")
    slow.__enter__()
    db.execute("UPDATE pgmemory.cursors SET lease_until = now() WHERE namespace = %s", [namespace])
    assert take(thread, limit=1) == ["first"]
    with pytest.raises(Conflict, match="lapsed"):
        slow.__exit__(None, None, None)
    assert take(thread) == ["second"]


def test_the_batch_of_a_killed_worker_goes_to_the_next(thread, url, namespace):
    thread.add_many(["first", "second"])
    code = """
        import sys, time, pgmemory
        with pgmemory.connect(sys.argv[1], namespace=sys.argv[2]).thread("t").consume("worker", lease=2) as batch:
            print(len(batch), flush=True)
            time.sleep(300)
    """
    worker = start_python(code, url, namespace)
    assert worker.stdout.readline() == "2\n"
    worker.kill()
    worker.communicate()
    assert wait_until(lambda: take(thread)) == ["first", "second"]


def test_nothing_is_skipped_or_reordered_among_writers_rollbacks_and_workers(store, thread, url):
    def write(number):
        with psycopg.connect(url) as connection:
            for i in range(30):
                store.using(connection).thread("t").add(f"{number}-{i}")
                connection.rollback() if i % 3 == 0 else connection.commit()

    handled = []

    def work(_):
        deadline = time.monotonic() + 120
        while len(handled) < 80 and time.monotonic() < deadline:
            with thread.consume("worker", limit=7) as batch:
                handled.extend(batch)
            time.sleep(0.005)

    with ThreadPoolExecutor(7) as pool:
        for job in [*(pool.submit(work, n) for n in range(3)), *(pool.submit(write, n) for n in range(4))]:
            job.result()
    assert handled == thread.messages()
    assert len(handled) == 80


def test_consuming_commits_with_the_callers_transaction(store, thread, url):
    thread.add("job")
    with psycopg.connect(url) as connection:
        assert take(store.using(connection).thread("t")) == ["job"]
        connection.rollback()
        assert take(store.using(connection).thread("t")) == ["job"]
    assert take(thread) == []


def test_a_cursor_goes_with_its_thread(thread):
    thread.add("old")
    with thread.consume("worker"):
        thread.delete()
    thread.add("new")
    assert take(thread) == ["new"]


def test_a_thread_that_is_replaced_under_a_consumer_is_reported_as_deleted(thread):
    thread.add_many(["a", "b"])
    following = thread.follow("worker", timeout=0)
    next(following)
    thread.delete()
    thread.add_many(["c", "d"])
    with pytest.raises(Conflict, match="'t' was deleted"):
        next(following)
    assert take(thread) == ["c", "d"]


def test_follow_acknowledges_a_message_when_the_next_is_asked_for(thread):
    thread.add_many(["a", "b", "c"])
    for message in thread.follow("worker"):
        if message.content == "b":
            break
    assert contents(thread.follow("worker", timeout=0)) == ["b", "c"]
    assert take(thread) == []


def test_follow_waits_for_new_messages(thread):
    with ThreadPoolExecutor(1) as pool:
        arriving = pool.submit(next, thread.follow("worker", timeout=60))
        time.sleep(0.2)
        thread.add("late")
        assert arriving.result().content == "late"


def test_bad_arguments_are_explained(thread):
    for options, cause in [
        ({"name": ""}, "consumer's name"),
        ({"limit": 0}, "from 1 to"),
        ({"lease": 0}, "lease"),
    ]:
        with pytest.raises(InvalidInput, match=cause):
            take(thread, **options)


def test_follow_gives_each_message_as_it_is_when_its_turn_comes(thread):
    _, removed, edited = thread.add_many(["first", "cancelled", "draft"])
    arriving = thread.follow("worker", timeout=0)
    next(arriving)
    thread.remove(removed.id)
    thread.update(edited.id, content="final")
    assert contents(arriving) == ["final"]


def test_a_first_batch_in_an_open_transaction_holds_up_no_other_worker(store, thread, url):
    thread.add("job")
    with psycopg.connect(url) as connection:
        assert (take(store.using(connection).thread("t")), take(thread)) == (["job"], [])
