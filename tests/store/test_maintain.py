import logging
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

import pgmemory
from pgmemory import EmbeddingError, InvalidInput, Message
from pgmemory.upkeep import indexes, sweeping
from tests.production.workload import unindex
from tests.support import PAST, TableEmbedder, WordEmbedder, contents, start_python, wait_until

NOTHING = {"expired": 0, "embedded": 0, "vectors_dropped": 0, "indexes_built": 0, "indexes_dropped": 0}


def test_it_sweeps_what_expired_in_its_own_namespace(store, thread, db, namespace, monkeypatch):
    monkeypatch.setattr(sweeping, "BATCH", 4)
    other = store.with_namespace(f"{namespace}-other")
    for each in (store, other):
        each.thread("t").add_many([Message("x", expires_at=PAST) for _ in range(10)] + ["kept"])
    store.facts.remember("brief", ttl=0.001)
    steps = []
    assert store.maintain(progress=lambda *step: steps.append(step[1])) == NOTHING | {"expired": 11}
    assert steps == [4, 8, 10, 11]
    rows = "SELECT count(*) FROM pgmemory.embeddings WHERE namespace = %s"
    assert [db.execute(rows, [each.namespace]).fetchone()[0] for each in (store, other)] == [1, 11]
    assert store.maintain() == NOTHING


def test_embedding_resumes_where_it_was_interrupted(store, thread, embedder):
    embedder.down = True
    thread.add_many(f"text {i}" for i in range(300))
    store.facts.remember("Lives in Lisbon")
    thread.add("x", expires_at=PAST)
    with pytest.raises(EmbeddingError, match="down"):
        store.maintain()
    embedder.down = False

    def interrupt(step, done, total):
        assert total == 300
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        store.maintain(progress=interrupt)
    assert store.maintain() == NOTHING | {"embedded": 301 - 128}
    assert len(store.similar("text", limit=500)) == 300


def test_a_text_that_the_model_rejects_holds_up_no_other(url, namespace, caplog):
    class Fussy(WordEmbedder):
        def embed(self, texts):
            if "poison" in texts:
                raise ValueError("400: rejected")
            return super().embed(texts)

    with (
        pgmemory.connect(url, namespace=namespace, embedder=Fussy()) as store,
        caplog.at_level(logging.WARNING),
    ):
        store.thread("t").add_many(["a", "poison", "b", "c"])
        assert store.maintain()["embedded"] == 3
    assert "left without a vector" in caplog.text


def test_texts_that_a_broken_model_spoiled_are_embedded_once_it_is_mended(url, namespace):
    with pgmemory.connect(
        url, namespace=namespace, embedder=TableEmbedder({"a": [float("nan"), 1]})
    ) as store:
        store.thread("t").add("a")
    with pgmemory.connect(url, namespace=namespace, embedder=TableEmbedder({"a": [0, 1]})) as store:
        assert store.maintain()["embedded"] == 1
        assert contents(store.similar("a")) == ["a"]


def test_an_old_vector_is_dropped_only_when_it_has_been_replaced(store, thread, url, caplog):
    thread.add_many(["readable", "unreadable"])
    store.facts.remember("unreadable")
    new = TableEmbedder({"unreadable": [0, 0]})
    with pgmemory.connect(url, namespace=store.namespace, embedder=new) as changed:
        assert changed.maintain(drop_old_vectors=True)["vectors_dropped"] == 1
    assert "1 old vector(s)" in caplog.text
    assert store.maintain()["embedded"] == 1  # only "readable" has lost this model's vector


def test_a_late_vector_never_lands_on_edited_text(url, namespace):
    with pgmemory.connect(url, namespace=namespace, embedder=None) as editor:
        edited, removed = editor.thread("t").add_many(["cats", "birds"])

        class Slow(WordEmbedder):
            def embed(self, texts):
                if "birds" in texts:
                    editor.thread("t").update(edited.id, content="databases")
                    editor.thread("t").remove(removed.id)
                return super().embed(texts)

        with pgmemory.connect(url, namespace=namespace, embedder=Slow()) as store:
            assert store.maintain()["embedded"] == 0
            assert store.maintain()["embedded"] == 1
            assert contents(store.similar("databases", max_distance=0.01)) == ["databases"]


def test_it_cannot_join_a_transaction(store, db):
    with pytest.raises(InvalidInput, match="commits as it goes"):
        store.using(db).maintain()


@pytest.fixture
def upgraded(empty_url):
    """A database of the test's own, as an upgrade leaves a large one."""
    with pgmemory.connect(empty_url, embedder=WordEmbedder(dimensions=8)) as store:
        store.thread("t").add_many(f"text {i}" for i in range(30))
        unindex(empty_url)
        yield store


def index_is_valid(store):
    """None if there is no index of signatures."""
    valid = (
        "SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass('pgmemory.embeddings_by_signature')"
    )
    return next((row["indisvalid"] for row in store.sql(valid)), None)


def test_it_gives_vectors_the_signatures_that_a_write_would(store, db, namespace, monkeypatch):
    monkeypatch.setattr(indexes, "SIGN_BATCH", 4)
    store.thread("a").add("one by one")
    store.thread("b").add_many([*(f"text {i}" for i in range(8)), "", "long text " * 500])
    store.thread("b").update(store.thread("b").messages()[0].id, content="edited")
    signatures = "SELECT thread_id, seq, chunk, signature FROM pgmemory.embeddings WHERE namespace = %s"
    signatures += " ORDER BY 1, 2, 3"
    written = db.execute(signatures, [namespace]).fetchall()
    assert [row[:2] for row in written if row[3] is None] == [("b", 9)]
    db.execute("UPDATE pgmemory.embeddings SET signature = NULL WHERE namespace = %s", [namespace])
    assert store.maintain() == NOTHING
    assert db.execute(signatures, [namespace]).fetchall() == written


BUILD = """
    import sys, pgmemory
    pgmemory.connect(sys.argv[1], embedder=None).maintain()
"""


@pytest.mark.parametrize("backend_too", [True, False], ids=["backend terminated", "client killed"])
def test_it_recovers_from_an_interrupted_build(upgraded, backend_too):
    building = "SELECT pid FROM pg_stat_progress_create_index WHERE datname = current_database()"
    with psycopg.connect(upgraded.url) as writer:
        upgraded.using(writer).thread("held").add("A build waits for this transaction")
        client = start_python(BUILD, upgraded.url)
        wait_until(lambda: index_is_valid(upgraded) is False)
        upgraded.thread("t").add("A writer does not wait for the build")
        client.kill()
        client.communicate()
        if backend_too:
            writer.execute(f"SELECT pg_terminate_backend(pid, 10000) FROM ({building}) b")
    assert len(upgraded.similar("text")) == 10
    assert upgraded.maintain()["indexes_dropped"] == backend_too
    assert index_is_valid(upgraded)


def test_several_at_once_build_the_index_once(upgraded):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: upgraded.maintain(), range(4)))
    assert sum(result["indexes_built"] for result in results) == 1
    assert index_is_valid(upgraded)


_VOTES = """CREATE TABLE votes (n text, t text, s bigint, FOREIGN KEY (n, t, s) REFERENCES pgmemory.messages {});
    INSERT INTO votes SELECT namespace, thread_id, seq FROM pgmemory.messages WHERE content = 'held'"""
_TRIGGER = """CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {}; END $$;
    CREATE TRIGGER hold BEFORE DELETE ON pgmemory.messages FOR EACH ROW WHEN (old.content = 'held')
    EXECUTE FUNCTION hold()"""
_SOFT_DELETE = """UPDATE pgmemory.messages SET role = 'gone'
    WHERE (namespace, thread_id, seq) = (old.namespace, old.thread_id, old.seq); RETURN NULL"""


@pytest.mark.parametrize(
    ("holding", "cause"),
    [
        (_VOTES.format(""), "votes"),
        (_VOTES.format("DEFERRABLE INITIALLY DEFERRED"), "votes"),
        (_TRIGGER.format("RAISE insufficient_privilege USING MESSAGE = 'legal hold'"), "legal hold"),
        (_TRIGGER.format(_SOFT_DELETE), "skipped"),
    ],
    ids=["foreign key", "deferred", "trigger raises", "trigger skips"],
)
def test_rows_that_cannot_be_deleted_hold_up_nothing_else(empty_url, holding, cause, caplog, monkeypatch):
    monkeypatch.setattr(sweeping, "BATCH", 4)
    with pgmemory.connect(empty_url, embedder=None) as plain, psycopg.connect(empty_url) as db:
        for each in (plain, plain.with_namespace("other")):
            expired = [Message(text, expires_at=PAST) for text in ["held"] * 5 + ["x", "held", "x", "x"]]
            each.thread("t").add_many([*expired, "kept"])
        db.execute(holding)
    with pgmemory.connect(empty_url, embedder=WordEmbedder()) as store:
        assert store.maintain(all_namespaces=True) == NOTHING | {"expired": 6, "embedded": 2}
    assert caplog.text.count("6 row(s) of pgmemory.messages") == 2
    assert "(other,t,1)" in caplog.text
    assert cause in caplog.text


def test_a_step_that_fails_holds_up_no_other_and_is_raised_last(empty_url):
    with pgmemory.connect(empty_url, embedder=None) as plain, psycopg.connect(empty_url) as db:
        plain.thread("t").add_many([Message("held", expires_at=PAST), "a", "b"])
        plain.with_namespace("other").thread("t").add("x", expires_at=PAST)
        db.execute(_TRIGGER.format("RAISE lock_not_available"))
    with pgmemory.connect(empty_url, embedder=WordEmbedder()) as store:
        with pytest.raises(pgmemory.Conflict):
            store.maintain(all_namespaces=True)
        assert len(store.similar("a")) == 2
        assert not store.sql("SELECT FROM pgmemory.messages WHERE namespace = 'other'")
