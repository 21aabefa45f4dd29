import logging
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

import pgmemory
from pgmemory import EmbeddingError, InvalidInput, Message
from pgmemory.repositories import indexes, maintenance
from tests.support import PAST, TableEmbedder, WordEmbedder, contents, start_python, wait_until

NOTHING = {"expired": 0, "embedded": 0, "vectors_dropped": 0, "indexes_built": 0, "indexes_dropped": 0}


def test_it_sweeps_what_expired_in_its_own_namespace(store, thread, db, namespace, monkeypatch):
    monkeypatch.setattr(maintenance, "SWEEP_BATCH", 4)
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


def test_texts_that_a_broken_model_spoiled_are_embedded_again_as_its_warning_says(url, namespace, db, caplog):
    with pgmemory.connect(
        url, namespace=namespace, embedder=TableEmbedder({"a": [float("nan"), 1]})
    ) as store:
        store.thread("t").add("a")
    assert "dimensions = 0" in caplog.text
    db.execute("DELETE FROM pgmemory.embeddings WHERE namespace = %s AND dimensions = 0", [namespace])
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
    assert contents(store.similar("unreadable")) == ["unreadable"]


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
def own(empty_url, monkeypatch):
    """A database of the test's own, in which 20 vectors are worth an index."""
    monkeypatch.setattr(indexes, "INDEX_THRESHOLD", 20)
    with pgmemory.connect(empty_url, embedder=WordEmbedder(dimensions=8)) as store:
        yield store


def fill(store, count):
    store.thread("t").add_many(f"text {i}" for i in range(count))


def built(store):
    """Each HNSW index's namespace, and whether it is valid."""
    rows = store.sql(
        "SELECT split_part(pg_get_expr(indpred, indrelid), '''', 2) AS name, indisvalid FROM pg_index "
        "WHERE indexrelid::regclass::text LIKE '%embeddings_hnsw%'"
    )
    return {row["name"]: row["indisvalid"] for row in rows}


def test_the_largest_namespaces_get_the_indexes(own, monkeypatch):
    monkeypatch.setattr(indexes, "MAX_INDEXES", 2)
    for name, count in {"small": 5, "medium": 25, "large": 40, "largest": 60}.items():
        fill(own.with_namespace(name), count)
    assert own.maintain(all_namespaces=True) == NOTHING | {"indexes_built": 2}
    assert built(own) == {"large": True, "largest": True}

    fill(own.with_namespace("medium"), 175)
    assert own.with_namespace("medium").maintain() == NOTHING | {"indexes_built": 1, "indexes_dropped": 1}
    assert built(own) == {"medium": True, "largest": True}

    own.with_namespace("medium").erase(whole_namespace=True)
    own.with_namespace("largest").thread("t").clear()
    own.maintain(all_namespaces=True)
    own.maintain(all_namespaces=True)
    assert built(own) == {"large": True}


@pytest.mark.parametrize(("width", "indexed"), [(3072, 1), (4096, 0)])
def test_wide_vectors_are_indexed_if_hnsw_can_and_found_anyway(own, width, indexed):
    with pgmemory.connect(own.url, embedder=WordEmbedder("wide", width)) as store:
        fill(store, 30)
        assert store.maintain()["indexes_built"] == indexed
        assert contents(store.similar("text 7", limit=1)) == ["text 7"]


BUILD = """
    import sys, pgmemory
    from pgmemory.repositories import indexes
    indexes.INDEX_THRESHOLD = 20
    pgmemory.connect(sys.argv[1], embedder=None).maintain()
"""


@pytest.mark.parametrize("backend_too", [True, False], ids=["backend terminated", "client killed"])
def test_it_recovers_from_an_interrupted_build(own, backend_too):
    fill(own, 30)
    building = "SELECT pid FROM pg_stat_progress_create_index WHERE datname = current_database()"
    with psycopg.connect(own.url) as writer:
        own.using(writer).thread("held").add("A build waits for this transaction")
        client = start_python(BUILD, own.url)
        wait_until(lambda: built(own) == {"default": False})
        own.thread("t").add("A writer does not wait for the build")
        client.kill()
        client.communicate()
        if backend_too:
            writer.execute(f"SELECT pg_terminate_backend(pid, 10000) FROM ({building}) b")
    assert len(own.similar("text")) == 10
    own.maintain()
    assert built(own) == {"default": True}


def test_several_at_once_build_each_index_once(own):
    for name in "abc":
        fill(own.with_namespace(name), 30)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: own.maintain(all_namespaces=True), range(4)))
    assert sum(result["indexes_built"] for result in results) == 3
    assert built(own) == dict.fromkeys("abc", True)


def links(store):
    """The settings of each HNSW index, by name."""
    rows = store.sql("SELECT relname, reloptions FROM pg_class WHERE relname LIKE 'embeddings_hnsw%'")
    return {row["relname"]: row["reloptions"] for row in rows}


@pytest.fixture
def outgrown(own, monkeypatch):
    """The name of an index whose namespace has since grown to need a denser one."""
    monkeypatch.setattr(indexes, "DENSE_GRAPH", 50)
    fill(own, 30)
    own.maintain()
    [(name, options)] = links(own).items()
    assert options == ["m=16"]
    fill(own, 30)
    return name


def test_an_outgrown_index_is_replaced_once(own, outgrown):
    assert own.maintain() == NOTHING | {"indexes_built": 1, "indexes_dropped": 1}
    assert links(own) == {outgrown: ["m=32"]}
    assert own.maintain() == NOTHING
    assert contents(own.similar("text 7", limit=2)) == ["text 7"] * 2


def test_an_interrupted_replacement_leaves_the_old_index_and_is_done_again(own, outgrown):
    def interrupt(step, done, total):
        if step.startswith("Building") and done == total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        own.maintain(progress=interrupt)
    assert links(own) == {outgrown: ["m=16"], f"{outgrown}_new": ["m=32"]}
    own.maintain()
    assert links(own) == {outgrown: ["m=32"]}
