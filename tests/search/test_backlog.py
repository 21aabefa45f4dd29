"""`similar` never passes over a message that lacks its vector."""

import psycopg
import pytest

import pgmemory
from pgmemory import InvalidInput, Unavailable
from pgmemory.search.vector import SMALL_BACKLOG
from tests.support import WordEmbedder, contents, with_settings

ADD = "SELECT pgmemory.add_message(%s, %s, 'user', %s)"


def vectors(store):
    return store.sql("SELECT count(*) FROM pgmemory.embeddings WHERE namespace = %s", [store.namespace])[0][
        "count"
    ]


def behind(store):
    statement = "SELECT id FROM pgmemory.threads WHERE namespace = %s AND caught_up_with = ''"
    return [row["id"] for row in store.sql(statement, [store.namespace])]


@pytest.mark.parametrize("filters", [{}, {"thread_id": "t"}, {"role": "user"}, {"since": "2000-01-01"}])
def test_a_small_backlog_is_embedded_first(store, thread, db, embedder, filters):
    thread.add("apple")
    db.execute(ADD, [store.namespace, "t", "kiwi"])
    embedder.down = True
    thread.add("kiwi pear")
    embedder.down = False
    thread.add_many(["plum", ""])
    assert contents(store.similar("kiwi", limit=2, **filters)) == ["kiwi", "kiwi pear"]
    assert (vectors(store), behind(store)) == (5, [])


def test_appends_that_have_their_vectors_leave_no_thread_behind(store):
    for batch in (["a"], ["b", ""], ["c"] * 20):
        store.thread().add_many(batch)
        store.thread("t").add_many(batch)
    store.thread("empty").set(title="Nothing yet")
    assert behind(store) == []


def test_where_it_may_not_write_it_embeds_in_memory(store, url, db, embedder, one_server):
    db.execute(ADD, [store.namespace, "t", "kiwi"])
    read_only = with_settings(url, options="-c default_transaction_read_only=on")
    with (
        pgmemory.connect(read_only, namespace=store.namespace, embedder=embedder) as reader,
        psycopg.connect(url) as own,
    ):
        for each in (reader, store.using(own)):
            [hit] = each.similar("kiwi", max_distance=0.1)
            assert hit.distance == pytest.approx(0, abs=1e-3)
            assert not each.similar("pear", max_distance=0.1)
    assert vectors(store) == 0


def test_a_large_backlog_in_scope_is_an_error_until_maintain(store, url):
    store.thread("a", user_id="ana").add("kiwi")
    with pgmemory.connect(url, namespace=store.namespace, embedder=None) as plain:
        plain.thread("b", user_id="bo").add_many(["kiwi"] * (SMALL_BACKLOG + 1))
        plain.thread("a").add_many([""] * (SMALL_BACKLOG + 1))
    with pytest.raises(Unavailable, match="maintain"):
        store.similar("kiwi")
    assert (
        contents(store.for_user("ana").similar("kiwi"))
        == contents(store.thread("a").similar("kiwi"))
        == ["kiwi"]
    )
    store.maintain()
    assert (len(store.similar("kiwi", limit=1000)), behind(store)) == (SMALL_BACKLOG + 2, [])


@pytest.mark.parametrize("other", [WordEmbedder("other"), WordEmbedder(dimensions=64)])
def test_another_models_vector_does_not_count(store, url, other):
    store.thread("t").add("kiwi")
    with pgmemory.connect(url, namespace=store.namespace, embedder=other) as second:
        second.thread("t").add("pear")
        assert contents(second.similar("kiwi")) == contents(store.similar("kiwi")) == ["kiwi", "pear"]


def test_an_edit_in_sql_leaves_no_stale_vector(store, thread, db):
    thread.add_many(["secret", "plum"])
    store.facts.remember("secret")
    for table in ("messages", "facts"):
        db.execute(
            f"UPDATE pgmemory.{table} SET content = 'kiwi' WHERE namespace = %s AND content = 'secret'",
            [store.namespace],
        )
    assert store.similar("secret", max_distance=0.5) == store.facts.search("secret", max_distance=0.5) == []
    assert contents(store.similar("kiwi", max_distance=0.1)) == ["kiwi"]


def test_a_query_that_the_model_cannot_read_finds_itself_or_names_the_other_model(real_store):
    real_store.thread().add("Забронируй мне гостиницу")
    assert real_store.similar("Забронируй мне гостиницу")[0].distance == 0
    with pytest.raises(InvalidInput, match="multilingual"):
        real_store.similar("Найди отель")


def test_a_vector_that_sql_deleted_is_made_again(store, thread, db):
    thread.add_many(["cats", "taxes"])
    db.execute("DELETE FROM pgmemory.embeddings WHERE namespace = %s AND seq = 1", [store.namespace])
    assert contents(store.similar("cats", max_distance=0.1)) == ["cats"]
