import signal
import threading
import time
from random import Random

import psycopg
import pytest

import pgmemory
from pgmemory import Maintainer, Message
from pgmemory.learning import Learned
from tests.learning.support import Recording, backlog, each_turn, known
from tests.store.test_plans import rows_read
from tests.support import PAST, WordEmbedder, contents, explained, start_python, wait_until


def missing(store):
    return store.sql("SELECT min(missing_count) AS n FROM pgmemory.embedding_coverage")[0]["n"]


def test_it_takes_up_deferred_writes_and_what_sql_wrote(url, namespace, embedder, call, db):
    with pgmemory.connect(url, namespace=namespace, embedder=embedder, defer_embedding=True) as store:
        embedder.down = True
        store.thread("t").add_many(["blue parrot", "", *["filler"] * 400, Message("gone", expires_at=PAST)])
        call("add_message", "u", "user", "green frog", embedding=str([1] + [0] * 127), model="words")
        db.execute(
            "INSERT INTO pgmemory.facts (namespace, id, content) VALUES (%s, 'f', 'red fox')", [namespace]
        )
        embedder.down = False
        assert (store.similar("blue parrot", max_distance=0.1), len(store.search("parrot", limit=1))) == (
            [],
            1,
        )
        done = (loop := Maintainer(store)).round()
        assert (done["expired"], done["embedded"], missing(store)) == (1, 403, 0)
        assert contents(store.similar("blue parrot", max_distance=0.1)) == ["blue parrot"]
        unsigned = (
            "SELECT FROM pgmemory.embeddings WHERE namespace = %s AND dimensions > 0 AND signature IS NULL"
        )
        assert db.execute(unsigned, [namespace]).fetchall() == []
        db.execute("UPDATE pgmemory.facts SET content = 'grey wolf' WHERE namespace = %s", [namespace])
        assert [loop.round()["embedded"], loop.round()["embedded"]] == [1, 0]


def test_a_text_that_the_model_rejects_is_not_sent_in_every_round(url, namespace):
    class Picky(WordEmbedder):
        refusals = 0

        def embed(self, texts):
            self.refusals += "bad" in texts
            assert "bad" not in texts
            return super().embed(texts)

    with pgmemory.connect(
        url, namespace=namespace, embedder=(model := Picky()), defer_embedding=True
    ) as store:
        store.thread("t").add_many(["bad", "good"])
        assert (loop := Maintainer(store)).round()["embedded"] == 1
        before = model.refusals
        store.thread("t").add("later")
        assert (loop.round()["embedded"], model.refusals) == (1, before)


def test_an_idle_round_reads_no_rows(empty_url):
    with (
        pgmemory.connect(empty_url, embedder=WordEmbedder(dimensions=8)) as opened,
        explained(empty_url, opened) as (store, plan_of),
    ):
        for number in range(120):
            opened.thread(f"t{number}").add_many(["note"] * 20, ttl=3600)
            opened.facts.remember(f"fact {number}")
        opened.learn(lambda batch: Learned())
        with psycopg.connect(empty_url) as admin:
            admin.execute("ANALYZE")
        (loop := Maintainer(store, each_turn)).round()
        for _ in range(12):
            assert rows_read(plan := plan_of(loop.round)) < 20, plan


def test_a_failing_batch_is_parked_shown_and_tried_again(store, cli):
    mended = threading.Event()
    learner = Recording(lambda batch: each_turn(batch) if mended.is_set() or batch.user_id == "bo" else 1 / 0)
    store.thread("t", user_id="ana").add("a")
    with Maintainer(store, learner, every=0.02, pause=0, retry_after=0.01, max_attempts=3):
        wait_until(lambda: backlog(store)[0]["is_parked"])
        store.thread("u", user_id="bo").add("b")
        wait_until(lambda: known(store))
        assert len(learner.batches) == 4
        assert "parked after 3 failure(s): ZeroDivisionError" in cli("doctor", check=False).stdout
        assert "ZeroDivisionError" in cli("stats").stdout
        mended.set()
        assert store.retry_learning() == 1
        wait_until(lambda: known(store) == ["Said a", "Said b"])


def test_a_call_that_hangs_delays_no_other_user_and_stopping_gives_it_up(store):
    release, hanging = threading.Event(), threading.Event()

    def learner(batch):
        if batch.user_id == "ana":
            hanging.set()
            release.wait()
        return each_turn(batch)

    store.thread("t", user_id="ana").add("a")
    with Maintainer(store, learner, every=0.02, pause=0):
        hanging.wait()
        store.thread("u", user_id="bo").add("b")
        wait_until(lambda: known(store) == ["Said b"])
        assert store.for_user("ana").learn(each_turn)["busy"] == 1
    assert store.learn(lambda batch: Learned())["batches"] == 1
    release.set()
    wait_until(lambda: not any(thread.name == "pgmemory-learner" for thread in threading.enumerate()))
    assert known(store) == ["Said b"]


def test_it_waits_for_a_pause_unless_a_thread_is_far_behind(store):
    store.thread("short", user_id="ana").add("a")
    store.thread("long", user_id="bo").add_many(["b"] * 25)
    with Maintainer(store, each_turn, every=0.02, pause=3600):
        wait_until(lambda: known(store))
    assert [row["thread_id"] for row in backlog(store)] == ["short"]


def test_it_finds_new_namespaces_and_outlasts_lost_connections(empty_url):
    with (
        pgmemory.connect(empty_url, embedder=WordEmbedder(), defer_embedding=True) as store,
        Maintainer(store, each_turn, every=0.02, pause=0, all_namespaces=True),
        psycopg.connect(empty_url, autocommit=True) as admin,
    ):
        for name in "ab":
            (other := store.with_namespace(name)).thread("t").add("hello")
            admin.execute(
                """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                   WHERE datname = current_database() AND pid <> pg_backend_pid()"""
            )
            wait_until(lambda other=other: known(other) and other.similar("hello"))


LEARNER = """
import sys, time, pgmemory
from pgmemory.queries.queue import leases
from tests.learning.support import each_turn
from pgmemory.learning import Learned

leases.LEASE_SECONDS, leases.RENEW_SECONDS = 1, 0.2
def learner(batch):
    print(flush=True)
    return Learned(each_turn(batch).facts, summary=str(int(batch.summary or 0) + len(batch.messages)))
store = pgmemory.connect(sys.argv[1], namespace=sys.argv[2], embedder=None)
pgmemory.Maintainer(store, learner, every=0.05, pause=0).start()
time.sleep(600)
"""


def test_learners_that_are_killed_at_random_learn_each_of_1000_turns_once(store, url, db):
    for number in range(100):
        store.thread(f"t{number}", user_id=f"u{number % 7}").add_many(f"{number}.{n}" for n in range(10))
    random, kills = Random(0), 0
    while backlog(store) and kills < 8:
        pair = [start_python(LEARNER, url, store.namespace) for _ in range(2)]
        pair[0].stdout.readline()  # it has called the learner
        for process in pair:
            time.sleep(random.uniform(0, 0.4))
            process.kill()
            process.communicate()
            kills += 1
    store.learn(
        lambda batch: Learned(
            each_turn(batch).facts, summary=str(int(batch.summary or 0) + len(batch.messages))
        )
    )
    assert kills >= 2
    assert known(store) == sorted(f"Said {text}" for text in contents(store.messages()))
    assert db.execute(
        "SELECT count(*) FROM pgmemory.assertions WHERE namespace = %s", [store.namespace]
    ).fetchone() == (1000,)
    assert {thread.summary().text for thread in store.threads()} == {"10"}


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGTERM, 0), (signal.SIGINT, 130)])
def test_the_command_stops_cleanly_on_a_signal(url, namespace, sent, status):
    arguments = ["maintain", "--every", "60", "--url", url, "--namespace", namespace, "--embedder", "none"]
    process = start_python(
        # A suite that runs in the background hands down an ignored SIGINT.
        "import signal; signal.signal(2, signal.default_int_handler); from pgmemory.cli import main; main()",
        *arguments,
    )
    assert process.stdout.readline().startswith("expired: 0")
    process.send_signal(sent)
    assert (process.communicate(timeout=30)[1].strip(), process.returncode) == ("", status)
