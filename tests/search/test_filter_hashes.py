"""The hashes beside each vector follow its message, so that a filtered search reads little and misses nothing."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from functools import partial
from random import Random

import psycopg
import pytest

import pgmemory
from pgmemory import Message
from pgmemory.search import vector as vector_search
from pgmemory.transfer import export, import_files
from tests.production.test_costs import WAITING
from tests.support import WordEmbedder, contents, explained, wait_until

STALE = """
SELECT m.content FROM pgmemory.embeddings e JOIN pgmemory.messages m USING (namespace, thread_id, seq)
WHERE namespace = %s AND (user_hash, space_hash, agent_hash, role_hash, action_hash, metadata_hashes) IS DISTINCT FROM (
    pgmemory._filter_hash(user_id), pgmemory._filter_hash(space_id), pgmemory._filter_hash(agent_id),
    pgmemory._filter_hash(role), pgmemory._filter_hash(cause_by), pgmemory._metadata_hashes(namespace, metadata))"""
VALUES = [
    "",
    "a",
    "a b",
    "北京",
    "5",
    "5.0",
    "true",
    'q"\\',
    True,
    False,
    None,
    0,
    5,
    -5,
    10**30,
    5.0,
    -0.5,
    1e23,
    1e-9,
]
VALUES += [Decimal("5.00"), [5], {"k": 5}]
EMBEDDER = WordEmbedder(dimensions=16)


def in_sql(db, store, filters):
    return {
        text
        for (text,) in db.execute(
            f"SELECT content FROM pgmemory.similar_to_vector(%s, %s::vector, %s, {filters})",
            [store.namespace, str([1.0] * 16), EMBEDDER.name],
        )
    }


@pytest.fixture
def store(url, namespace):
    with pgmemory.connect(url, namespace=namespace, embedder=EMBEDDER) as store:
        yield store


@pytest.mark.parametrize("at_once", [1, 5, 60])
def test_python_hashes_as_sql_does_and_a_search_finds_what_a_read_finds(store, db, at_once):
    random = Random(at_once)
    messages = [
        Message(
            f"text {n}",
            role=random.choice(["user", "tool", "审阅"]),
            cause_by=random.choice([None, "Plan"]),
            agent_id=random.choice([None, "é"]),
            metadata={key: random.choice(VALUES) for key in random.sample(["k", "", "k k", "ключ"], n % 4)},
        )
        for n in range(60)
    ]
    for start in range(0, 60, at_once):
        store.space("team").thread("t", user_id="ana").add_many(messages[start : start + at_once])
    assert db.execute(STALE, [store.namespace]).fetchall() == []
    for key in ("k", "", "ключ"):
        for wanted in [*VALUES, {"$in": [5, "a"]}, {"$in": [5.5, "a"]}, {"$in": []}, {"$ne": 5}]:
            for more in ({}, {"role": "tool"}):
                filters = {"metadata": {key: wanted}, **more}
                found = contents(store.similar("text", limit=100, **filters))
                assert sorted(found) == sorted(contents(store.messages(**filters))), filters


@pytest.mark.parametrize(
    ("change", "filters", "arguments"),
    [
        ("user_id = 'bo'", {"user_id": "bo"}, "of_user => 'bo'"),
        ("space_id = 'team'", {"space_id": "team"}, "in_spaces => '{team}'"),
        ("agent_id = 'clerk'", {"agent_id": "clerk"}, "of_agent => 'clerk'"),
        ("role = 'tool'", {"role": "tool"}, "with_role => 'tool'"),
        ("cause_by = 'Plan'", {"cause_by": "Plan"}, None),
        ("""metadata = '{"k": "v"}'""", {"metadata": {"k": "v"}}, None),
    ],
)
def test_they_follow_a_change_by_sql(store, db, change, filters, arguments):
    store.thread("t", user_id="ana").add_many(["changed", "other"])
    assert store.similar("changed", **filters) == []
    db.execute(f"UPDATE pgmemory.messages SET {change} WHERE namespace = %s AND seq = 1", [store.namespace])
    assert contents(store.similar("changed", **filters)) == ["changed"]
    assert arguments is None or in_sql(db, store, arguments) == {"changed"}


def test_they_follow_an_edit_a_hand_over_an_import_and_an_erasure(store, db, tmp_path):
    said = store.thread("visit").add("first", metadata={"k": 1})
    store.thread("visit").update(said.id, content="second", metadata={"k": 2})
    store.thread("visit").set(user_id="ana")
    assert contents(store.for_user("ana").similar("second")) == ["second"]
    assert contents(store.similar("second", metadata={"k": 2})) == ["second"]
    export(store, tmp_path / "all.jsonl")
    copy = store.with_namespace(store.namespace + " copy")
    import_files(copy, tmp_path / "all.jsonl")
    assert contents(copy.similar("second", metadata={"k": 2})) == ["second"]
    store.space("team").thread("shared", user_id="ana").add("hers")
    store.erase(user_id="ana")
    assert store.similar("second", user_id="ana") == []
    for each in (store, copy):
        assert db.execute(STALE, [each.namespace]).fetchall() == []


@pytest.mark.usefixtures("one_server")
def test_a_vector_that_arrives_during_a_change_gets_the_new_values(store, url, db):
    with pgmemory.connect(url, namespace=store.namespace, embedder=None) as plain:
        plain.thread("t", user_id="ana").add("late")
    insert = """INSERT INTO pgmemory.embeddings (namespace, thread_id, seq, model, dimensions, chunk, embedding)
        VALUES (%s, 't', 1, %s, 16, 0, %s::halfvec)"""
    with psycopg.connect(url) as changing, ThreadPoolExecutor(1) as pool:
        changing.execute("UPDATE pgmemory.messages SET role = 'tool' WHERE namespace = %s", [store.namespace])
        inserted = pool.submit(db.execute, insert, [store.namespace, EMBEDDER.name, json.dumps([0.25] * 16)])
        wait_until(lambda: store.sql(WAITING)[0]["count"])
        changing.commit()
        inserted.result()
    assert contents(store.similar("late", role="tool")) == ["late"]


@pytest.mark.usefixtures("one_server")
def test_vectors_of_an_older_version_are_found_before_upkeep_hashes_them(store, db):
    store.thread("t", user_id="ana").add("old", role="tool", metadata={"k": 1})
    with db.transaction():
        db.execute("SET LOCAL session_replication_role = replica")
        db.execute(
            "UPDATE pgmemory.embeddings SET (user_hash, space_hash, agent_hash, role_hash, action_hash, "
            "metadata_hashes) = (NULL, NULL, NULL, NULL, NULL, NULL) WHERE namespace = %s",
            [store.namespace],
        )
    for stale in ([("old",)], []):
        assert db.execute(STALE, [store.namespace]).fetchall() == stale
        for filters in ({"user_id": "ana"}, {"role": "tool"}, {"metadata": {"k": 1}}):
            assert contents(store.similar("old", **filters)) == ["old"]
        assert in_sql(db, store, "of_user => 'ana'") == {"old"}
        assert in_sql(db, store, "of_user => 'bo'") == set()
        store.maintain()


@pytest.mark.usefixtures("one_server")
@pytest.mark.parametrize("change", ["user_id = 'ana'", "content = 'new'"])
def test_a_change_that_cannot_see_a_vector_fails_and_can_be_tried_again(store, url, change):
    with pgmemory.connect(url, namespace=store.namespace, embedder=None) as plain:
        plain.thread("t").add("late")
    update = f"UPDATE pgmemory.messages SET {change} WHERE namespace = %s"
    with psycopg.connect(url) as changing:
        changing.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        changing.execute("SELECT 1")
        store.maintain()
        with pytest.raises(psycopg.errors.SerializationFailure):
            changing.execute(update, [store.namespace])
        changing.rollback()
        changing.execute(update, [store.namespace])
    assert [hit.message for hit in store.similar("late", user_id="ana")] == store.messages(user_id="ana")
    assert store.count() == 1


@pytest.mark.usefixtures("one_server")
def test_hashes_that_sql_copies_or_writes_before_the_message_are_made_anew(store, db):
    store.thread("t", user_id="ana").add("first")
    assert contents(store.similar("first", user_id="ana")) == ["first"]
    db.execute(
        """WITH later AS (INSERT INTO pgmemory.messages (namespace, thread_id, seq, id, role, content, user_id)
                          VALUES (%(n)s, 't', 2, 'x', 'user', 'second', 'bo'))
        INSERT INTO pgmemory.embeddings (namespace, thread_id, seq, model, dimensions, chunk, embedding, user_hash)
        SELECT namespace, thread_id, 2, model, dimensions, chunk, embedding, user_hash FROM pgmemory.embeddings
        WHERE namespace = %(n)s""",
        {"n": store.namespace},
    )
    assert contents(store.similar("first", user_id="bo")) == ["second"]


def test_names_with_one_hash_are_told_apart(store, db):
    [(one, other)] = db.execute(
        "SELECT min(name), max(name) FROM (SELECT 'u' || n AS name FROM generate_series(1, 200000) n) names "
        "GROUP BY pgmemory._filter_hash(name) HAVING count(*) > 1 LIMIT 1"
    )
    store.thread("many", user_id=one).add_many(["secret"] * 300)
    store.thread("few", user_id=other).add("own words")
    for found in (store.for_user(other).similar("secret"), store.for_user(other).search("secret")):
        assert contents(found) == ["own words"]
    assert in_sql(db, store, f"of_user => '{other}'") == {"own words"}


def test_sql_goes_on_past_many_that_fail_the_filters(store, db):
    store.thread("t").add_many(Message(f"text {n}", role="tool") for n in range(500))
    db.execute(
        "UPDATE pgmemory.messages SET expires_at = now() WHERE namespace = %s AND seq %% 50 > 0",
        [store.namespace],
    )
    assert in_sql(db, store, "with_role => 'tool'") == {f"text {n}" for n in range(49, 500, 50)}


@pytest.fixture(scope="module")
def crowded(url):
    with pgmemory.connect(url, namespace="crowded by hashes", embedder=EMBEDDER) as store:
        for n in range(20):
            owner = store.space("team") if n == 0 else store
            owner.thread(f"t{n}", user_id=f"u{n}").add_many(
                Message(
                    f"text {n} {i}",
                    role="user" if i % 20 else "tool",
                    cause_by=f"A{i % 20}",
                    metadata={"k": i % 20},
                )
                for i in range(400)
            )
        store.maintain()
        yield store
        store.erase(whole_namespace=True)


@pytest.mark.parametrize(
    "filters",
    [{"user_id": "u1"}, {"space_id": "team"}, {"role": "tool"}, {"cause_by": "A1"}, {"metadata": {"k": 1}}],
    ids=str,
)
@pytest.mark.parametrize("plans", ["force_custom_plan", "force_generic_plan"])
@pytest.mark.usefixtures("one_server")
def test_a_filtered_search_looks_up_only_its_hits(crowded, url, plans, filters):
    with explained(url, crowded, plan_cache_mode=plans) as (store, plan_of):
        store.similar("text", **filters)
        plan = plan_of(partial(store.similar, "text 7", **filters))
    for table, at_most in (("messages", 10), ("embeddings", 2 * 400)):
        read = re.findall(rf" on {table} .*actual rows=([\d.]+) loops=(\d+)", plan)
        assert 0 < sum(float(rows) * int(loops) for rows, loops in read) <= at_most, plan


def test_a_large_namespace_is_named_to_the_planner_and_gives_the_same(crowded, monkeypatch):
    monkeypatch.setattr(vector_search, "IN_PARALLEL", 1)
    assert crowded.similar("text 7 3", max_distance=0.1) == crowded.similar(
        "text 7 3", max_distance=0.1, exact=True
    )
