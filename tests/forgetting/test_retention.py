import json

import psycopg
import pytest

import pgmemory
from pgmemory import InvalidInput, Maintainer, Message
from pgmemory.learning import Ended, Learned, NewFact
from pgmemory.transfer import export, import_files
from pgmemory.upkeep import retention
from tests.forgetting.support import days_ago
from tests.learning.support import each_turn, known
from tests.store.test_plans import rows_read
from tests.support import contents, explained

OLD = days_ago(100)


def old(text, **fields):
    return Message(text, created_at=OLD, **fields)


@pytest.mark.parametrize("keep_facts", [False, True])
def test_old_conversations_go_and_the_rest_stays(store, monkeypatch, keep_facts):
    monkeypatch.setattr(retention, "BATCH", 2)
    ana, other = store.for_user("ana"), store.with_namespace(f"{store.namespace} other")
    other.thread("t").add(old("theirs"))
    ana.thread("ended").add_many([old("a"), old("b"), old("c")])
    ana.thread("ended").set(title="Of a, b and c")
    ana.thread("live").add_many([old("d"), "e"])
    store.ownerless().thread("visit").add(old("f"))
    store.learn(each_turn)
    ana.thread("handbook").add(old("document", role="document"))
    store.thread("jobs").add_many(
        [old("done", send_to="x"), old("failed", send_to="y"), old("waits", send_to="z")]
    )
    with store.claim("x"):
        pass
    with pytest.raises(ZeroDivisionError), store.claim("y", max_attempts=1):
        _ = 1 / 0
    ana.facts.remember("Direct", valid_from=OLD)
    ana.items.put(("notes",), "k", {})
    ana.contexts.save("plan", {})
    ana.thread("prepared").set(title="Not begun")

    store.set_retention(days=90, keep_facts=keep_facts)
    assert store.count() == 10
    assert store.maintain()["expired"] == (6 if keep_facts else 11)
    assert sorted(contents(store.messages())) == ["document", "e", "failed", "waits"]
    assert {t.id for t in store.threads()} == {
        "live",
        "handbook",
        "jobs",
        "prepared",
        *["visit"] * keep_facts,
    }
    assert known(store) == ["Direct", *(f"Said {text}" for text in ("abcdef" if keep_facts else "e"))]
    assert (ana.items.paths(), ana.contexts.names(), other.count()) == ([("notes",)], ["plan"], 1)
    assert ana.thread("live").summary() is None
    store.learn(each_turn)
    assert (ana.thread("live").summary().text, ana.thread("live").messages()[0].expires_at) == ("e", None)


def test_nothing_that_an_old_message_ended_holds_again(store):
    ana = store.for_user("ana")
    paris, job = (ana.facts.remember(text, key=text, valid_from=days_ago(200)) for text in ("Paris", "Works"))
    moved, again = ana.thread().add_many([old("I moved and quit"), Message("Still in Lisbon")])
    store.learn(
        lambda batch: Learned([NewFact("Lisbon", [moved, again], replaces=paris.id)], [Ended(job.id, moved)])
    )
    store.set_retention(90)
    store.maintain()
    assert (known(store), [ana.facts.get(each.id).valid_to for each in (paris, job)]) == (
        ["Lisbon"],
        [OLD, OLD],
    )
    ana.thread(again.thread_id).pop()
    assert known(store) == []


def test_what_is_left_of_a_conversation_that_was_cleared_goes_in_its_time(store, db):
    for name in ("old", "new"):
        store.facts.remember(name, source=store.thread(name).add(name), valid_from=OLD)
        store.thread(name).clear()
    for table, time, key in (
        ("assertions", "created_at", "source_thread_id"),
        ("threads", "updated_at", "id"),
    ):
        db.execute(
            f"UPDATE pgmemory.{table} SET {time} = %s WHERE namespace = %s AND {key} = 'old'",
            [OLD, store.namespace],
        )
    store.set_retention(90)
    store.maintain()
    assert (known(store), [thread.id for thread in store.threads()]) == (["new"], ["new"])


def test_a_live_thread_costs_one_summary_a_day(store, thread, db):
    def age(seq):
        statement = "UPDATE pgmemory.messages SET created_at = %s WHERE namespace = %s AND seq = %s"
        db.execute(statement, [days_ago(90), store.namespace, seq])
        store.maintain()
        store.learn(each_turn)
        return thread.summary().text

    thread.add_many(list("abc"))
    store.learn(each_turn)
    store.set_retention(90)
    assert (age(1), age(2)) == ("b c", "b c")
    db.execute(
        "UPDATE pgmemory.learning SET swept_through = %s WHERE namespace = %s",
        [days_ago(91), store.namespace],
    )
    assert age(0) == "c"


def test_a_sweep_waits_for_no_writer_and_comes_back(store):
    for name in ("ana", "bo", "cy"):
        store.facts.remember(name, source=store.thread(name, user_id=name).add(old(name)))
    store.set_retention(90)
    with store.transaction() as atomic:
        atomic.thread("ana").add("new")
        atomic.facts.remember("Direct", user_id="bo")
        store.maintain()
        assert contents(store.messages()) == ["ana", "bo"]
    store.maintain()
    assert (contents(store.messages()), known(store)) == (["new"], ["Direct"])


def test_a_row_that_the_application_holds_stays_whole(empty_url, caplog):
    with (
        pgmemory.connect(empty_url, embedder=None) as store,
        psycopg.connect(empty_url, autocommit=True) as db,
    ):
        for name in "abc":
            store.facts.remember(name, source=store.thread(name).add(old(name)))
        db.execute("""
            CREATE TABLE ratings (n text, t text, s bigint, FOREIGN KEY (n, t, s) REFERENCES pgmemory.messages);
            CREATE TABLE tickets (n text, t text, FOREIGN KEY (n, t) REFERENCES pgmemory.threads);
            INSERT INTO ratings VALUES ('default', 'a', 1); INSERT INTO tickets VALUES ('default', 'b')""")
        store.set_retention(90)
        store.maintain()
        assert (known(store), sorted(t.id for t in store.threads())) == (["a"], ["a", "b"])
        assert "ratings" in caplog.text


def test_the_loop_sweeps_and_an_idle_round_reads_no_rows(empty_url):
    with (
        pgmemory.connect(empty_url, embedder=None) as opened,
        explained(empty_url, opened) as (store, plan_of),
    ):
        opened.thread("handbook").add_many(
            [Message("x", role="document", created_at=days_ago(200)) for _ in range(1500)]
        )
        opened.thread("t").add_many([old("old"), "new"])
        opened.set_retention(90)
        assert (loop := Maintainer(store)).round()["expired"] == 1
        for _ in range(3):
            opened.thread("t").add_many([old("late"), Message("later", created_at=days_ago(110))])
            assert loop.round()["expired"] == 2
        for _ in range(12):
            assert rows_read(plan := plan_of(loop.round)) < 20, plan


def test_an_export_carries_it_only_to_a_namespace_where_it_deletes_nothing_else(store, thread, tmp_path):
    store.set_retention(90, keep_facts=True)
    store.thread("t", user_id="ana").add_many([old("old"), "new"])
    export(store, tmp_path / "all")
    export(store, tmp_path / "ana", user_id="ana")
    empty, used, of_user = (store.with_namespace(f"{store.namespace} {n}") for n in range(3))
    used.thread("mine").add(old("mine"))
    assert "older than the 90 day(s)" in repr(import_files(empty, tmp_path / "all")["clashes"])
    assert "does not take" in repr(import_files(used, tmp_path / "all")["clashes"])
    import_files(of_user, tmp_path / "ana")
    import_files(
        mixed := store.with_namespace(f"{store.namespace} mixed"), [tmp_path / "all", tmp_path / "ana"]
    )
    assert mixed.count() == 2
    stats = [each.stats() for each in (empty, used, of_user)]
    assert [(s["retention_days"], s["keeps_facts"], s["messages"]) for s in stats] == [
        (90, True, 1),
        (None, None, 3),
        (None, None, 2),
    ]


@pytest.mark.parametrize("days", [0, -1, 0.5, "90", True, 10**6])
def test_a_bad_number_of_days_is_refused(store, days):
    with pytest.raises(InvalidInput, match="days must be"):
        store.set_retention(days)


def test_the_command_says_what_would_go_and_asks(store, thread, cli):
    store.facts.remember("A fact", source=thread.add(old("old")))
    refused = cli("retention", "--days", 90, check=False).stderr
    assert "1 message(s) of 1 thread(s), and up to 1 fact(s)" in refused
    assert store.stats()["retention_days"] is None
    assert json.loads(cli("retention", "--days", 90, "--yes", "--json").stdout) == {
        "days": 90,
        "keep_facts": False,
    }
    assert "kept for 90 day(s), and their facts go with them, but 1 message(s)" in cli("doctor").stdout
    assert "until they are deleted" in cli("retention", "--off").stdout
    assert store.maintain()["expired"] == 0


def test_a_copy_that_outlasted_its_thread_goes_in_its_time(store):
    storage = pgmemory.MemoryStorage(store=store)
    storage.recover_memory("clerk")
    storage.add(old("direct"))
    for name, message in (("a", old("old")), ("b", Message("new")), ("c", Message("cleared"))):
        storage.add(store.thread(name).add(message))
        store.thread(name).clear()
    store.thread("c").delete(facts=True)
    store.set_retention(90)
    store.maintain()
    assert contents(storage.recover_memory("clerk")) == ["direct", "new"]
