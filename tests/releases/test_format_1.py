"""What the first release stored and exported opens whole. The files in format-1 are never edited."""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import psycopg
import pytest

import pgmemory
from pgmemory import MemoryStorage, Message, WorkingContext
from pgmemory.embedders.onnx import DEFAULT_MODEL
from pgmemory.transfer import import_files
from tests.releases.support import restore_dump
from tests.support import TableEmbedder, contents

FILES = Path(__file__).parent / "format-1"
MODEL = TableEmbedder(
    {"Zwei Katzen in Lissabon": [1, 0, 0], "3 results": [0, 1, 0], "Lives in Lisbon": [0, 0, 1]}
)
MESSAGES = [
    Message("Zwei Katzen in Lissabon", id="m1", created_at="2026-01-02T03:04:05.678901Z"),
    Message(
        "",
        id="m2",
        role="assistant",
        cause_by="Search",
        sent_from="planner",
        send_to={"booker", "driver"},
        instruct_content={"z": 1, "a": [1.5, None]},
        tool_calls=[{"id": "c1", "name": "hotels", "arguments": '{"city": "Lisboa"}'}],
        metadata={"n": 1e30, "text": "我喜欢 é"},
        payload={"z": 0, "a": 10**30},
        created_at="2026-01-02T03:05Z",
    ),
    Message(
        "3 results",
        id="m3",
        role="tool",
        tool_call_id="c1",
        user_id="bo",
        created_at="2026-01-01",
        expires_at="2999-01-01",
    ),
]


@pytest.fixture(params=["dump", "export"])
def released(request, empty_url):
    if request.param == "dump":
        restore_dump(empty_url, FILES)
    with pgmemory.connect(empty_url, namespace="acme", embedder=None) as store:
        if request.param == "export":
            import_files(store, [FILES / "export.jsonl"])
    with pgmemory.connect(empty_url, namespace="acme", embedder=MODEL) as store:
        yield store


def test_everything_is_there_and_can_be_carried_on(released):
    trip = released.thread("trip")
    info, messages = trip.info(), trip.messages()
    assert (info.title, info.metadata, info.user_id, info.agent_id) == (
        "Lisbon",
        {"budget": 900},
        "ana",
        "planner",
    )
    assert messages == MESSAGES
    assert [(m.created_at, m.expires_at) for m in messages] == [
        (m.created_at, m.expires_at) for m in MESSAGES
    ]
    assert [(m.seq, m.user_id) for m in messages] == [(1, "ana"), (3, "ana"), (4, "bo")]
    assert list(messages[1].payload) == list(messages[1].instruct_content) == ["z", "a"]

    assert contents(released.similar([0, 1, 0], max_distance=0.01)) == ["3 results"]
    assert released.search("Katze")[0].why.keyword > 0
    assert MemoryStorage(store=released).recover_memory("pm") == MESSAGES[:1]
    with trip.consume("booker") as unread:
        assert unread == MESSAGES[1:]

    paris, lisbon = released.facts.history(user_id="ana", key="home")
    assert (paris.content, paris.valid_to) == ("Lives in Paris", datetime(2024, 6, 1, tzinfo=UTC))
    assert (lisbon.metadata, lisbon.source_message_id, lisbon.valid_to) == ({"sure": 0.9}, "m1", None)
    assert (lisbon.source_thread_id, lisbon.source_user_id) == ("trip", "ana")
    assert list(released.contexts.load("plan", version=1).value.items()) == [("z", 1), ("goal", "hotel")]
    assert "# Summary\nBooked one" in str(released.contexts.load("plan", WorkingContext).value)

    assert released.maintain()["embedded"] == 0
    assert trip.add("next").seq == 6
    assert released.sql("SELECT count(*) FROM pgmemory.tool_calls") == [{"count": 1}]


@pytest.mark.parametrize(("repeats", "built"), [(3000, 0), (21_000, 11)])
def test_a_store_with_an_hnsw_index_misses_nothing_before_or_after_upkeep(empty_url, repeats, built):
    restore_dump(empty_url, FILES)
    canned, *rare = 1 + 0.5 * np.random.default_rng(0).standard_normal((21, 16))
    with psycopg.connect(empty_url) as old:
        old.execute("INSERT INTO pgmemory.threads (namespace, id) VALUES ('big', 't')")
        old.execute(
            "INSERT INTO pgmemory.messages (namespace, thread_id, seq, id, role, content) "
            "SELECT 'big', 't', n, n, 'user', n FROM generate_series(1, %s) n",
            [repeats],
        )
        old.execute(
            "INSERT INTO pgmemory.embeddings SELECT 'big', 't', seq, 'table', 16, 0, "
            "coalesce((%s::text[])[seq], %s)::halfvec FROM pgmemory.messages WHERE namespace = 'big'",
            [[str(vector.tolist()) for vector in rare], str(canned.tolist())],
        )
        old.execute(
            "CREATE INDEX embeddings_hnsw_a_b ON pgmemory.embeddings USING hnsw "
            "((embedding::halfvec(16)) halfvec_cosine_ops) WHERE namespace = 'big' AND seq <= 3000"
        )
    with pgmemory.connect(empty_url, namespace="big", embedder=TableEmbedder({"": canned})) as store:
        assert not store.sql("SELECT indexname FROM pg_indexes WHERE indexdef LIKE '%USING hnsw%'")
        for indexes_built in (built, 0):
            found = [contents(store.similar(vector, max_distance=0.001)) for vector in rare]
            assert found == [[str(n)] for n in range(1, 21)]
            assert store.maintain()["indexes_built"] == indexes_built


def test_an_upgrade_gives_users_what_came_from_them_and_clears_old_statistics(empty_url):
    restore_dump(empty_url, FILES)
    with psycopg.connect(empty_url, autocommit=True) as old:
        old.execute(
            "INSERT INTO pgmemory.facts (namespace, id, key, content, source_thread_id, source_user_id) VALUES "
            "('acme', 'a', 'home', 'Lives in Porto', 'trip', 'ana'), ('acme', 'b', NULL, 'Has a cat', 'trip', NULL)"
        )
        old.execute(
            "UPDATE pgmemory.messages SET user_id = NULL, metadata = '{\"Katzen\": 2}' WHERE id = 'm1'"
        )
        old.execute("ANALYZE")
        quoted = "SELECT tablename FROM pg_stats s WHERE schemaname = 'pgmemory' AND s::text ~ 'Katzen|Porto'"
        assert {"messages", "facts", "messages_by_metadata"} <= {name for (name,) in old.execute(quoted)}
        with pgmemory.connect(empty_url, namespace="acme", embedder=None) as store:
            assert old.execute(quoted).fetchall() == []
            assert sorted(contents(store.for_user("ana").facts.current())) == ["Has a cat", "Lives in Porto"]
            assert store.ownerless().facts.current() == store.ownerless().messages() == []


def altered_dump(url, statement, params=None):
    restore_dump(url, FILES)
    with psycopg.connect(url) as old:
        old.execute(statement, params)


def test_a_fact_is_found_by_its_key_without_upkeep(empty_url):
    restore_dump(empty_url, FILES)
    with pgmemory.connect(empty_url, namespace="acme", embedder=None) as store:
        assert contents(store.facts.search("home")) == ["Lives in Lisbon"]


def test_among_many_facts_upkeep_indexes_the_keys(empty_url):
    many = "INSERT INTO pgmemory.facts (namespace, id, content) SELECT 'big', n, n FROM generate_series(1, 5000) n"
    altered_dump(empty_url, many)
    with pgmemory.connect(empty_url, namespace="acme", embedder=None) as store:
        assert contents(store.facts.search("Lisbon")) == ["Lives in Lisbon"]
        store.maintain()
        assert contents(store.facts.search("home")) == ["Lives in Lisbon"]


@pytest.mark.parametrize("texts", ["messages", "facts"])
def test_a_namespace_with_the_default_model_beside_another_goes_on_with_the_default(empty_url, texts):
    table, key = ("embeddings", "thread_id, seq") if texts == "messages" else ("fact_embeddings", "fact_id")
    altered_dump(
        empty_url,
        f"""{"DELETE FROM pgmemory.embeddings;" * (texts == "facts")}
        UPDATE pgmemory.{table} SET model = 'another';
        INSERT INTO pgmemory.{table} SELECT namespace, {key}, '{DEFAULT_MODEL}', 0, 0 FROM pgmemory.{table}""",
    )
    with pgmemory.connect(empty_url, namespace="acme") as store:
        assert len(store.embed("Katzen")) == 384


def test_a_fact_keeps_its_own_ttl_when_its_sources_expiry_changes(empty_url):
    altered_dump(empty_url, "UPDATE pgmemory.facts SET expires_at = '2990-01-01Z' WHERE valid_to IS NULL")
    with pgmemory.connect(empty_url, namespace="acme", embedder=None) as store:
        for source, expected in ((2980, 2980), (2995, 2990)):
            store.thread("trip").update("m1", expires_at=datetime(source, 1, 1, tzinfo=UTC))
            assert store.facts.current()[0].expires_at.year == expected
