"""Search in a namespace that is large enough to go by signatures."""

import re
from functools import partial

import numpy as np
import psycopg
import pytest

import pgmemory
from pgmemory import Message
from pgmemory.search import vector as vector_search
from tests.support import TableEmbedder, WordEmbedder, contents, explained

MODEL = "a 'model' %s"
ROWS, WIDTH = 10_000, 24
NEAR, FAR = np.eye(WIDTH)[0], -np.eye(WIDTH)[0]


@pytest.fixture(scope="module")
def vectors():
    random = np.random.default_rng(1)
    near = NEAR + 0.25 * random.standard_normal((ROWS + 300, WIDTH))
    far = FAR + 0.25 * random.standard_normal((20, WIDTH))
    return {f"a{i}": row for i, row in enumerate(near)} | {f"b{i}": row for i, row in enumerate(far)}


@pytest.fixture(scope="module")
def large(url, vectors):
    """10,000 near rows of user a and 20 far ones of b, maintained; then 300 more. The name needs quoting."""

    def rows(numbers):
        return [
            Message(
                f"a{i}", id=f"a{i}", role="user" if i % 2 else "assistant", metadata={"tenth": i % 10, "n": i}
            )
            for i in numbers
        ]

    name = f"it's 100% \\ {{large}} {np.random.default_rng().integers(2**60)}"
    with pgmemory.connect(url, namespace=name, embedder=TableEmbedder(vectors, MODEL)) as store:
        store.thread("a", user_id="a").add_many(rows(range(ROWS)))
        store.thread("b", user_id="b").add_many([f"b{i}" for i in range(20)])
        store.maintain()
        store.thread("a").add_many(rows(range(ROWS, ROWS + 300)))
        yield store
        store.erase(whole_namespace=True)


def queries(count):
    return NEAR + 0.25 * np.random.default_rng(2).standard_normal((count, WIDTH))


@pytest.mark.parametrize(
    ("filters", "passes"),
    [
        ({}, lambda i: True),
        ({"user_id": "a"}, lambda i: True),
        ({"thread_id": "a"}, lambda i: True),
        ({"role": "user"}, lambda i: i % 2),
        ({"metadata": {"tenth": 3}}, lambda i: i % 10 == 3),
        ({"metadata": {"n": {"$lt": 15}}}, lambda i: i < 15),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_it_finds_the_true_nearest(large, vectors, filters, passes):
    names = [f"a{i}" for i in range(ROWS + 300) if passes(i)]
    matrix = np.array([vectors[name] / np.linalg.norm(vectors[name]) for name in names])
    found = 0
    for query in queries(30):
        hits = contents(large.similar(query, **filters))
        assert len(hits) == 10
        found += len(set(hits) & {names[i] for i in np.argsort(-matrix @ query)[:10]})
    assert found >= 0.99 * 300


def test_a_filter_that_leaves_out_the_topic_of_the_query_loses_nothing(url, namespace, monkeypatch):
    monkeypatch.setattr(vector_search, "VECTORS_PER_HIT", 1)
    random = np.random.default_rng(3)
    common, *topics = random.standard_normal((21, 384))

    def about(topic):
        return 0.9 * common + topics[topic] + 0.8 * random.standard_normal(384)

    table = {f"m{i}": about(i % 20) for i in range(6000)}
    with pgmemory.connect(url, namespace=namespace, embedder=TableEmbedder(table)) as store:
        store.thread("t").add_many(
            Message(f"m{i}", role="tool" if i % 20 < 5 else "user") for i in range(6000)
        )
        for query in map(about, [*range(5, 20)] * 2):
            for max_distance in (None, 0.6):
                asked = {"role": "tool", "max_distance": max_distance}
                assert store.similar(query, **asked) == store.similar(query, exact=True, **asked)


def test_a_few_far_rows_are_found_behind_many_near_ones(large):
    for filters in ({"user_id": "b"}, {"contains": "b"}, {"thread_id": "b"}):
        assert len(large.similar(NEAR, **filters)) == 10
        assert len(large.similar(NEAR, limit=100, **filters)) == 20


@pytest.mark.parametrize("limit", [100, 450, 2000])
def test_a_large_limit_is_filled(large, limit):
    assert len(large.similar(NEAR, limit=limit)) == limit


def test_a_threshold_gives_what_an_exact_search_gives(large):
    cut = large.similar(NEAR, exact=True)[4].distance
    assert large.similar(NEAR, max_distance=cut) == large.similar(NEAR, max_distance=cut, exact=True)


def test_the_nearest_rows_just_deleted_leave_it_full(large, url):
    with psycopg.connect(url) as connection:
        inside = large.using(connection)
        nearest = large.similar(NEAR, limit=130, exact=True)
        for hit in nearest[:120]:
            inside.thread("a").remove(hit.message.id)
        assert contents(inside.similar(NEAR)) == contents(nearest[120:])
        connection.rollback()


def test_a_vector_that_sql_wrote_or_replaced_is_found_before_any_upkeep(large, url):
    with psycopg.connect(url) as connection:
        written, replaced = np.eye(WIDTH)[1], np.eye(WIDTH)[2]
        connection.execute(
            "SELECT pgmemory.add_message(%s, 'sql', 'user', 'written', embedding => %s::vector, model => %s)",
            [large.namespace, str(written.tolist()), MODEL],
        )
        connection.execute(
            "UPDATE pgmemory.embeddings SET embedding = %s::halfvec "
            "WHERE namespace = %s AND thread_id = 'a' AND seq = 5001",
            [str(replaced.tolist()), large.namespace],
        )
        for max_distance in (None, 0.01):
            asked = partial(large.using(connection).similar, limit=1, max_distance=max_distance)
            assert contents(asked(written) + asked(replaced)) == ["written", "a5000"]
        connection.rollback()


@pytest.mark.parametrize("width", [1, 2, 3072, 4096])
def test_vectors_of_any_width_have_signatures(url, namespace, width, monkeypatch):
    monkeypatch.setattr(vector_search, "VECTORS_PER_HIT", 1)
    with pgmemory.connect(url, namespace=namespace, embedder=WordEmbedder("wide", width)) as store:
        store.thread("t").add_many(f"text {i}" for i in range(100))
        assert store.similar("text 7 8", limit=3) == store.similar("text 7 8", limit=3, exact=True)


@pytest.mark.parametrize("plans", ["force_custom_plan", "force_generic_plan"])
@pytest.mark.parametrize("filters", [{}, {"role": "user"}, {"thread_id": "a"}], ids=str)
@pytest.mark.usefixtures("one_server")
def test_few_vectors_are_measured_also_once_the_statement_is_prepared(large, url, plans, filters):
    with explained(url, large, plan_cache_mode=plans) as (store, plan_of):
        store.similar(NEAR, **filters)
        for query in queries(12):
            plan = plan_of(partial(store.similar, query, max_distance=0.05, **filters))
            assert f"Only Scan using embeddings_by_{'filter' if 'role' in filters else 'signature'}" in plan
            assert "Seq Scan" not in plan
            measured = re.findall(r"embeddings_pkey .*actual rows=([\d.]+) loops=(\d+)", plan)
            assert sum(float(rows) * int(loops) for rows, loops in measured) < ROWS / 10
        assert "embeddings_by_signature" not in plan_of(lambda: store.similar(NEAR, exact=True))
        assert "embeddings_by_signature" not in plan_of(lambda: store.similar(NEAR, user_id="b"))
