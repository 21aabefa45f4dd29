import random

import psycopg
import pytest
from psycopg import errors

import pgmemory
from pgmemory import MemoryStorage, Message
from tests.support import PAST, WordEmbedder

WORDS = [
    "hotel",
    "flight",
    "rome",
    "oslo",
    "cheap",
    "late",
    "book",
    "cancel",
    "train",
    "museum",
    "rain",
    "visa",
]
FILTERS = {"in_thread": "thread_id", "of_user": "user_id", "of_agent": "agent_id", "with_role": "role"}


@pytest.fixture
def vector(embedder):
    return lambda text: str(embedder.embed([text])[0].tolist())


def places(rows):
    return [(row[0], row[1]) for row in rows]


def texts(rows):
    return [row[7] for row in rows]


def test_by_vector_equals_python_under_every_filter(store, call, vector):
    rng = random.Random(1)
    for n in range(6):
        store.thread(f"t{n}", user_id=f"u{n % 3}", agent_id=f"a{n % 2}").add_many(
            Message(" ".join(rng.choices(WORDS, k=4)), role=rng.choice(["user", "assistant"]))
            for _ in range(40)
        )
    store.thread("t0").add("filler words here. " * 200 + "cheap hotel rome " * 200)
    store.thread("t0").add("cheap hotel rome", expires_at=PAST)
    storage = MemoryStorage(store=store)
    storage.recover_memory("role")
    storage.add(Message("cheap hotel rome"))

    query = "cheap hotel rome"
    for narrowed in (
        {},
        {"in_thread": "t0"},
        {"of_user": "u1"},
        {"of_agent": "a0", "with_role": "user"},
        {"of_user": "u0", "in_thread": "t3"},
    ):
        for max_distance, limit in ((None, 10), (0.6, 1000), (2, 1000)):
            filters = {FILTERS[name]: value for name, value in narrowed.items()}
            hits = store.similar(query, max_distance=max_distance, limit=limit, exact=True, **filters)
            rows = call("similar_to_vector", vector(query), "words", max_distance, limit, **narrowed)
            assert hits
            assert places(rows) == [(hit.message.thread_id, hit.message.seq) for hit in hits]
            assert [row[9] for row in rows] == pytest.approx([hit.distance for hit in hits], abs=1e-4)


def test_it_is_exact_and_never_short_in_a_namespace_of_near_rows(url, namespace, call):
    embedder = WordEmbedder(dimensions=16)
    with pgmemory.connect(url, namespace=namespace, embedder=embedder) as store:
        store.thread("near").add_many(Message(f"hotel hotel hotel w{n}") for n in range(1100))
        store.thread("far", user_id="bo").add_many(Message(f"x{n}", role="tool") for n in range(20))
        store.maintain()
        query = str(embedder.embed(["hotel"])[0].tolist())
        try:
            assert len(call("similar_to_vector", query, "words", max_results=None)) == 1120
            assert len(call("similar_to_vector", query, "words", max_results=20, with_role="tool")) == 20
            assert len(call("similar_to_vector", query, "words", max_results=20, of_user="bo")) == 20
        finally:
            store.erase(whole_namespace=True)
            store.maintain()


def test_by_message_leaves_itself_out(store, thread, call):
    thread.add("cheap hotel rome", id="m")
    thread.add_many(["cheap hotel oslo", "late train"])
    store.thread("other").add("cheap hotel rome", id="m")
    assert places(call("similar_to_message", "t", "m", 0.5)) == [("other", 1), ("t", 2)]
    assert places(call("similar_to_message", "t", "m", max_results=1)) == [("other", 1)]
    assert places(call("similar_to_message", "t", "m", max_results=None, in_thread="t")) == [
        ("t", 2),
        ("t", 3),
    ]


def test_two_models_are_never_compared(url, namespace, thread, call, vector):
    thread.add("hotel", id="m")
    for embedder in (WordEmbedder("twin"), WordEmbedder("words", 8)):
        with pgmemory.connect(url, namespace=namespace, embedder=embedder) as other:
            other.thread("t").add(f"hotel {embedder.name}")
    assert texts(call("similar_to_vector", vector("hotel"), "words")) == ["hotel"]
    assert call("similar_to_message", "t", "m") == []

    with pgmemory.connect(url, namespace=namespace, embedder=WordEmbedder("twin")) as twin:
        twin.maintain()
    with pytest.raises(errors.InvalidParameterValue, match="several models"):
        call("similar_to_message", "t", "m")
    assert texts(call("similar_to_message", "t", "m", model="twin")) == ["hotel twin", "hotel words"]


def test_a_wrong_model_or_width_names_those_in_use(thread, call, vector):
    assert call("similar_to_vector", "[1, 2]", "words") == []
    thread.add("hotel")
    for query, model in ((vector("hotel"), "wrods"), ("[1, 2]", "words")):
        with pytest.raises(errors.InvalidParameterValue, match=r"'words' \(128\)"):
            call("similar_to_vector", query, model)
    with pytest.raises(errors.InvalidParameterValue, match="embedding_coverage"):
        call("similar_to_vector", vector("hotel"), None)
    for distance in (-1.0, float("nan")):
        with pytest.raises(errors.InvalidParameterValue, match="cosine distance"):
            call("similar_to_vector", vector("hotel"), "words", distance)


def test_no_direction_finds_nothing_and_a_missing_message_is_an_error(thread, call):
    thread.add_many([Message("hotel"), Message("", id="blank"), Message("hotel", id="gone", expires_at=PAST)])
    assert call("similar_to_vector", str([0] * 128), "words") == []
    assert call("similar_to_message", "t", "blank") == []
    with pytest.raises(errors.NoDataFound, match="no message with id 'gone'"):
        call("similar_to_message", "t", "gone")


def test_the_functions_work_with_pgvector_off_the_search_path(empty_url, call):
    with psycopg.connect(empty_url, autocommit=True) as db:
        db.execute("CREATE SCHEMA extensions; CREATE EXTENSION vector SCHEMA extensions")
        pgmemory.connect(empty_url, embedder=None).close()
        for name, embedding in (("a", "[1, 0]"), ("b", "[1, 1]")):
            call("add_message", "t", "user", name, id=name, embedding=embedding, model="m", connection=db)
        assert texts(call("similar_to_vector", "[0, 1]", "m", connection=db)) == ["b", "a"]
        assert texts(call("similar_to_message", "t", "a", connection=db)) == ["b"]
