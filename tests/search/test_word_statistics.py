"""Search in a namespace that is large enough for `maintain()` to count its words, and from SQL."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

import pgmemory
from pgmemory import Message, SearchWeights
from pgmemory.queries.indexing.words import WordStatistics
from tests.support import PAST, WordEmbedder, contents, wait_until

BM25 = SearchWeights(keyword=1, vector=0, next=0, answer=0, previous=0, two_away=0, thread=0, question=1)


@pytest.fixture
def store(url, namespace):
    with pgmemory.connect(url, namespace=namespace, embedder=None) as store:
        yield store


def fill(store, count=3000):
    """Every message holds "common", and "w0" to "w299" grow ever rarer."""
    rng = random.Random(0)
    words, weights = [f"w{n}" for n in range(300)], [1 / (n + 1) for n in range(300)]
    texts = (" ".join(["common", *rng.choices(words, weights, k=rng.randint(2, 12))]) for _ in range(count))
    store.thread("crowd", user_id="crowd").add_many(Message(content=text) for text in texts)


def counted_words(db, namespace):
    return dict(
        db.execute("SELECT word, message_count FROM pgmemory.word_stats WHERE namespace = %s", (namespace,))
    )


def ranking(hits):
    return [(hit.message.id, pytest.approx(hit.score)) for hit in hits]


def test_statistics_change_no_ranking(store, db, namespace):
    fill(store)
    queries = ["w250 common w0", "w40 w90 w200", "common", "w0 w1"]
    before = [ranking(store.search(query, weights=BM25)) for query in queries]
    store.maintain()
    assert counted_words(db, namespace)["common"] == 3000
    assert [[(hit.message.id, hit.score) for hit in store.search(q, weights=BM25)] for q in queries] == before


def test_a_word_newer_than_the_statistics_is_found(store):
    fill(store)
    store.maintain()
    store.thread("new").add("a zeppelin")
    assert contents(store.search("common w0 zeppelin", weights=BM25))[0] == "a zeppelin"


@pytest.mark.parametrize("filters", [{"user_id": "ana"}, {"role": "assistant"}, {"metadata": {"k": 1}}])
def test_a_narrow_filter_loses_nothing_to_the_rare_words(store, filters):
    fill(store)
    store.thread("ana", user_id="ana").add("common ground", role="assistant", metadata={"k": 1})
    store.maintain()
    assert contents(store.search("w20 w30 common", **filters)) == ["common ground"]


def test_common_words_are_searched_once_the_rare_ones_are_deleted(store):
    fill(store)
    store.thread("rare").add_many(Message(content="zeppelin") for _ in range(250))
    store.maintain()
    store.thread("rare").delete()
    assert len(store.search("zeppelin common")) == 10


def test_words_are_counted_only_when_many_and_changed(store, db, namespace):
    words = WordStatistics(store._scope)
    fill(store, 1000)
    assert words.refresh() == 0
    fill(store, 2000)
    assert words.refresh() == len(counted_words(db, namespace)) > 0
    fill(store, 10)
    assert words.refresh() == 0
    fill(store, 500)
    assert words.refresh() > 0
    store.thread("crowd").clear()
    words.refresh()
    assert counted_words(db, namespace) == {}


def test_erasing_leaves_no_word_even_beside_a_count(store, db, namespace):
    fill(store)
    store.thread("ana", user_id="ana").add_many(Message(content="zeppelin") for _ in range(10))
    with ThreadPoolExecutor() as pool:
        with db.transaction():
            WordStatistics(store.using(db)._scope).refresh()
            assert "zeppelin" in counted_words(db, namespace)
            assert WordStatistics(store._scope).refresh() == 0  # A second count does not wait.
            erasing = pool.submit(store.erase, user_id="ana")
            waiting = (
                "SELECT 1 FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"
            )
            wait_until(lambda: erasing.done() or db.execute(waiting).fetchall())
        erasing.result()
    assert "zeppelin" not in counted_words(db, namespace)
    assert len(store.search("w5")) == 10


def from_sql(db, namespace, query, more=""):
    statement = f"SELECT id, score FROM pgmemory.keyword_search(%s, %s{more})"
    return db.execute(statement, (namespace, query)).fetchall()


@pytest.mark.parametrize("maintained", [False, True])
def test_the_sql_function_ranks_as_python_does(store, db, namespace, maintained):
    fill(store)
    store.thread("ana", user_id="ana").add_many(
        Message(content=text) for text in ("w250 w250", "w250 W40 机器")
    )
    store.thread("gone").add("w250 w40", expires_at=PAST)
    if maintained:
        store.maintain()
    for query in ("w250 w40", "common w1", "机器 (w290", "the", ""):
        assert [id_ for id_, _ in from_sql(db, namespace, query)] == [
            hit.message.id for hit in store.search(query, weights=BM25)
        ]
    found = from_sql(db, namespace, "w250 w40", ", of_user => 'ana'")
    assert [(id_, score / found[0][1]) for id_, score in found] == ranking(
        store.search("w250 w40", user_id="ana", weights=BM25)
    )


def test_copies_in_memory_storage_are_not_searched(store, db, namespace):
    store.thread("t").add("zeppelin")
    storage = pgmemory.MemoryStorage(store=store, embedding=WordEmbedder())
    storage.recover_memory("role")
    storage.add(Message(content="zeppelin copy"))
    assert contents(store.search("zeppelin")) == ["zeppelin"]
    assert len(from_sql(db, namespace, "zeppelin")) == 1
