import numpy as np
import pytest

import pgmemory
from pgmemory import InvalidInput, Message
from tests.support import PAST, TableEmbedder, WordEmbedder, contents

COMPASS = {"east": [1, 0], "north-east": [5, 5], "north": [0, 1], "west": [-1e30, 0]}


@pytest.fixture
def compass(url, namespace):
    broken = {"zero": [0, 0], "nan": [float("nan"), 1], "inf": [float("inf"), 1]}
    with pgmemory.connect(url, namespace=namespace, embedder=TableEmbedder(COMPASS | broken)) as store:
        store.thread("t").add("nan")
        store.thread("t").add_many(["west", "zero", "north", "inf", "north-east", "east"])
        yield store


@pytest.mark.parametrize("query", ["east", [3, 0], np.array([0.1, 0])], ids=["text", "list", "array"])
def test_hits_come_nearest_first_with_their_cosine_distance(compass, query):
    hits = compass.similar(query)
    assert contents(hits) == list(COMPASS)
    assert [hit.distance for hit in hits] == pytest.approx([0, 1 - 0.5**0.5, 1, 2], abs=1e-3)
    assert [hit.score for hit in hits] == [1 - hit.distance for hit in hits]


def test_the_threshold_and_the_limit_cut_the_list(compass):
    assert contents(compass.similar("east", max_distance=0.3)) == ["east", "north-east"]
    assert (
        contents(compass.similar("east", max_distance=0))
        == contents(compass.similar("east", limit=1))
        == ["east"]
    )
    assert compass.similar("east", limit=0) == compass.similar([0, -1], max_distance=0.5) == []


def test_a_text_with_a_zero_or_non_finite_vector_is_kept_and_matches_no_other(compass):
    assert compass.count() == 7
    assert compass.maintain()["embedded"] == 5  # the rest of the batch that the model failed on
    for query in ("", [0, 0], [float("nan"), 1]):
        assert compass.similar(query) == []
    assert contents(compass.similar("zero")) == ["zero"]
    with pytest.raises(pgmemory.EmbeddingError, match="NaN"):
        compass.similar("nan")


def test_a_text_is_found_by_itself_where_its_vector_cannot_find_it(real_store):
    thread = real_store.thread("t")
    thread.add_many(["OK"] * 30 + ["ok", "我喜欢机器学习", "我不喜欢机器学习"])
    assert contents(real_store.similar("ok", limit=3)) == ["ok", "OK", "OK"]
    assert contents(real_store.similar("我喜欢机器学习", max_distance=0.1)) == ["我喜欢机器学习"]
    with pytest.raises(InvalidInput, match="cannot read"):
        real_store.similar("我喜欢机器学习", role="tool")


@pytest.mark.parametrize(
    ("query", "options", "cause"),
    [
        ([1, 2, 3], {}, "3 dimensions, but table makes 2"),
        (None, {}, "numbers"),
        ("east", {"limit": 10_001}, "limit must be"),
        ("east", {"max_distance": float("nan")}, "max_distance must be"),
    ],
)
def test_a_bad_search_is_explained(compass, query, options, cause):
    with pytest.raises(InvalidInput, match=cause):
        compass.similar(query, **options)


def test_a_long_message_is_found_once_by_any_part(real_store):
    filler = "The quarterly figures were reviewed, and the committee approved the budget. " * 60
    thread = real_store.thread("t")
    long = thread.add(filler + "My parrot is called Kiwi and loves sunflower seeds. " * 25 + filler)
    thread.add_many(["I sold my bicycle", "The train was late"])
    assert real_store.similar("what does the parrot eat?", max_distance=0.6)[0].message == long
    assert len({hit.message.id for hit in real_store.similar("budget committee", limit=3)}) == 3


def test_the_chunks_of_one_message_do_not_crowd_out_the_others(thread):
    thread.add_many(["cats " * 19_000, "cats dogs", "cats birds"])
    assert len(thread.similar("cats", limit=3)) == 3


def test_expired_neighbours_do_not_shorten_the_answer(store, thread):
    thread.add_many([Message("cats", expires_at=PAST) for _ in range(400)] + ["dogs", "birds"])
    assert sorted(contents(store.similar("cats"))) == ["birds", "dogs"]


@pytest.mark.parametrize(("name", "width"), [("words", 64), ("other", 128), ("large", 3072), ("huge", 4096)])
def test_vectors_of_two_models_are_never_compared(store, url, namespace, name, width):
    store.thread("t").add_many(["cats", "dogs", "birds"])
    with pgmemory.connect(url, namespace=namespace, embedder=WordEmbedder(name, width)) as changed:
        assert changed.maintain()["embedded"] == 3
        for either in (store, changed):
            assert contents(either.similar("cats", max_distance=0.01)) == ["cats"]
            assert len(either.similar("cats")) == 3
        assert changed.maintain(drop_old_vectors=True)["vectors_dropped"] == 3
        assert len(store.similar("cats")) == len(changed.similar("cats")) == 3
