"""A store in full use, as version 0.2's own code wrote it, is upgraded whole or not at all."""

import json

import psycopg
import pytest

import pgmemory
from pgmemory.learning import Learned
from pgmemory.repositories.keys import ApiKeys
from pgmemory.transfer import import_files
from tests.production.servers import run_sql
from tests.releases.support import release
from tests.support import WordEmbedder, contents, finish, start_python, wait_until

CONNECT = """
import contextlib, sys, pgmemory
from pgmemory.learning import Learned, NewFact
from pgmemory.testing import WordEmbedder
from pgmemory.transfer import export
store = pgmemory.connect(sys.argv[1], namespace="acme", embedder=WordEmbedder())
ana = store.for_user("ana")
"""
WRITE = """
for each in (store.with_namespace("globex"), store):
    user = each.for_user("ana")
    user.facts.remember("Lives in Paris", key="home", valid_from="2020-01-01")
    trip = user.thread("trip", agent_id="planner", application_id="travel")
    trip.add("I moved to Lisbon", id="moved", metadata={"stars": 4})
    trip.add("Noted", role="assistant", model="small", usage={"input_tokens": 120, "output_tokens": 8})
    each.learn(lambda batch: Learned(
        [NewFact("Lives in Lisbon", batch.messages[0], key="home")], summary="A move",
        model="small", usage={"input_tokens": 9, "output_tokens": 3}))
    user.facts.remember("Is deaf", pinned=True)
    user.items.put(("notes",), "food", {"text": "pizza"}, texts=["pizza"])
    user.contexts.save("plan", {"step": 1}, agent_id="planner")
    storage = pgmemory.MemoryStorage(store=each)
    storage.recover_memory("manager")
    storage.add(pgmemory.Message("A copy"))

    user.thread("jobs").add_many(
        [pgmemory.Message(name, send_to="booker") for name in ("done", "dead", "held", "waiting")])
    each.for_user("bo").thread("other").add("for Bo", send_to="booker")
    with each.claim("booker"):
        pass
    with contextlib.suppress(KeyError), each.claim("booker", max_attempts=1):
        raise KeyError("car")
    with trip.consume("auditor", limit=1):
        pass
export(store, sys.argv[2], vectors=True)
"""
TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'pgmemory' AND tablename <> 'alembic_version'"


@pytest.fixture(scope="module")
def previous(tmp_path_factory):
    return release("58d7573", tmp_path_factory.mktemp("0.2"))


@pytest.fixture
def written(previous, empty_url, tmp_path):
    finish(previous("-c", CONNECT + WRITE, empty_url, tmp_path / "export.jsonl"))
    assert run_sql(empty_url, "TABLE pgmemory.alembic_version") == [("0002",)]
    return empty_url


def rows(url):
    return {
        name: [row for (row,) in run_sql(url, f"SELECT to_jsonb(t) FROM pgmemory.{name} t")]
        for (name,) in run_sql(url, TABLES)
    }


def assert_kept(before, after):
    for table, old in before.items():
        new = [{column: row[column] for column in old[0]} for row in after[table]]
        assert sorted(map(json.dumps, new)) == sorted(map(json.dumps, old)), table


def carry_on(store):
    ana = store.for_user("ana")
    assert contents(ana.similar("I moved to Lisbon", max_distance=0.01, metadata={"stars": 4})) == [
        "I moved to Lisbon"
    ]
    assert {"Is deaf", "Lives in Lisbon"} <= set(contents(ana.recall("Lisbon").facts))
    assert store.for_user("bo").recall("Lisbon").text == ""
    assert ana.items.search(("notes",), query="pizza")[0].value == {"text": "pizza"}
    assert ana.contexts.load("plan", agent_id="planner").value == {"step": 1}
    assert contents(pgmemory.MemoryStorage(store=store).recover_memory("manager")) == ["A copy"]
    assert store.sql("SELECT sum(input_tokens) FROM pgmemory.token_usage") == [{"sum": 120}]

    trip, seen = ana.thread("trip"), set()
    store.learn(lambda batch: seen.add(batch.thread_id) or Learned(summary="Tasks"))
    assert (seen, trip.summary().text) == ({"jobs", "other"}, "A move")
    with trip.consume("auditor") as unread:
        assert contents(unread) == ["Noted"]
    assert [(each.message.content, each.error) for each in ana.dead_letters()] == [
        ("dead", "KeyError: 'car'")
    ]
    with store.for_user("bo").claim("booker") as task:
        assert task.content == "for Bo"
    trip.remove("moved")
    assert (contents(ana.facts.current(key="home")), trip.summary()) == (["Lives in Paris"], None)


def test_every_row_grant_key_receipt_and_view_is_kept(previous, written, new_role, command):
    role, as_tenant = new_role(written)
    finish(previous("-m", "pgmemory", "grant", role, "--namespace", "acme", "--url", written))
    making = ["keys", "create", "--user", "ana", "--namespace", "acme", "--url", written]
    key = finish(previous("-m", "pgmemory", *making)).strip()
    [(receipt,)] = run_sql(written, "SELECT receipt FROM pgmemory.claim('acme', 'booker', lease => '1 hour')")
    views = run_sql(
        written,
        "SELECT viewname FROM pg_views WHERE schemaname = 'pgmemory' AND viewname <> 'schema_version'",
    )
    for (name,) in views:
        run_sql(written, f"CREATE VIEW public.my_{name} AS SELECT * FROM pgmemory.{name}")

    def shown():
        everything = "SELECT to_jsonb(v) - '{{lag,lag_seconds}}'::text[] FROM public.my_{} v ORDER BY 1"
        return {name: run_sql(written, everything.format(name)) for (name,) in views}

    before, seen = rows(written), shown()
    command(written, "migrate")
    assert_kept(before, rows(written))
    assert shown() == seen

    assert run_sql(as_tenant, "SELECT pgmemory.ack('acme', %s)", [receipt]) == [(True,)]
    with pgmemory.connect(as_tenant, namespace="acme", embedder=WordEmbedder()) as store:
        carry_on(store)
        with store.for_user("ana").claim("booker") as task:
            assert task.content == "waiting"
        assert store.with_namespace("globex").count() == 0
    command(written, "maintain", "--all-namespaces")
    with pgmemory.connect(written, namespace="globex", embedder=WordEmbedder()) as store:
        carry_on(store)
        assert ApiKeys(store).find(key).user_id == "ana"


def test_its_export_opens_whole(written, url, tmp_path):
    with pgmemory.connect(url, embedder=WordEmbedder()) as store:
        import_files(store, tmp_path / "export.jsonl")
        carry_on(store)


@pytest.mark.parametrize("victim", ["client", "server process"])
def test_a_migration_that_is_killed_leaves_the_old_store_usable(previous, written, victim):
    before = rows(written)
    with psycopg.connect(written) as holder:
        # The revision replaces this view after it has changed every table.
        holder.execute("COMMENT ON VIEW pgmemory.learning_backlog IS 'held'")
        migrating = start_python(
            "import sys, pgmemory; pgmemory.connect(sys.argv[1], embedder=None)", written
        )
        [(pid,)] = wait_until(lambda: holder.execute("SELECT pid FROM pg_locks WHERE NOT granted").fetchall())
        if victim == "server process":
            holder.execute("SELECT pg_terminate_backend(%s)", [pid])
        migrating.kill()
        migrating.communicate()
    assert rows(written) == before
    finish(previous("-c", f"{CONNECT}ana.thread('later').add('Still here')", written))
    with pgmemory.connect(written, namespace="acme", embedder=WordEmbedder()) as store:
        assert contents(store.thread("later").messages()) == ["Still here"]
        store.thread("later").delete()
        carry_on(store)


def test_a_foreign_key_that_is_in_the_way_is_named(written, command):
    run_sql(
        written,
        """CREATE TABLE mine (n text, u text, a text, name text, v bigint,
           CONSTRAINT my_key FOREIGN KEY (n, u, a, name, v)
           REFERENCES pgmemory.contexts (namespace, user_id, agent_id, name, version))""",
    )
    assert "my_key on table mine" in command(written, "migrate", status=1)
    run_sql(written, "ALTER TABLE mine DROP CONSTRAINT my_key")
    command(written, "migrate")
