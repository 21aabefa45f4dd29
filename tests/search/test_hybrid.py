"""`search`: what it finds, in what order, and what it must never return."""

import json
import logging
import math
from datetime import UTC, datetime

import pytest

import pgmemory
from pgmemory import InvalidInput, Message, SearchWeights
from tests.support import PAST, TableEmbedder, contents, with_settings

WORDS_ONLY, ANY_LENGTH = SearchWeights(vector=0), SearchWeights(short=1)


def apart(store, *texts, **fields):
    """Each text in a thread of its own, so that none is another's context."""
    for text in texts:
        store.thread().add(text, **fields)


def context_of(hits):
    return {hit.message.content: round(hit.why.context, 3) for hit in hits}


def test_finds_by_meaning_and_by_an_exact_word(real_store):
    apart(real_store, "I am staying at a hotel in Manhattan", "The build failed with E4071", "I adore sushi")
    assert contents(real_store.search("New York accommodation", limit=1)) == [
        "I am staying at a hotel in Manhattan"
    ]
    assert contents(real_store.search("e4071", limit=1)) == ["The build failed with E4071"]


def test_max_distance_gives_nothing_rather_than_noise(real_store):
    real_store.thread("t").add_many(
        [Message(content="I love my black cat"), Message(content="Taxes are due")]
    )
    assert real_store.search("entropy of a black hole")
    assert real_store.search("entropy of a black hole", max_distance=0.5) == []
    assert contents(real_store.search("my black cat", max_distance=0.5)) == ["I love my black cat"]


def test_max_distance_keeps_a_word_match_that_has_no_vector(store, embedder):
    embedder.down = True
    store.thread("t").add_many([Message(content="zebra crossing"), Message(content="unrelated")])
    embedder.down = False
    [hit] = store.search("zebra", max_distance=0.1)
    assert (hit.message.content, hit.distance) == ("zebra crossing", None)


def test_goes_on_by_words_when_the_embedder_is_down(store, embedder, caplog):
    apart(store, "zebra crossing", "unrelated")
    embedder.down = True
    with caplog.at_level(logging.WARNING, "pgmemory"):
        assert contents(store.search("zebras")) == ["zebra crossing"]
    assert "by words alone" in caplog.text


def test_a_hit_says_why_it_ranked(store):
    store.thread("t").add_many(
        Message(content=text, sent_from="Ana") for text in ("red fox", "red hen", "owl")
    )
    hits = store.search("Ana fox")
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    for hit in hits:
        assert hit.score == pytest.approx(
            (hit.why.keyword + hit.why.vector + hit.why.context) * hit.why.boost
        )
    assert (hits[0].why.keyword + hits[0].why.vector, hits[0].why.boosts["sender"]) == pytest.approx((1, 2))
    # The sender's name is left out of what is embedded.
    assert hits[0].distance == pytest.approx(store.similar("fox")[0].distance)


def test_a_rare_word_outweighs_a_common_one(store):
    apart(store, "apple pie", "apple tart", "apple juice", "quince jam")
    assert contents(store.search("apple quince", weights=WORDS_ONLY))[0] == "quince jam"


def test_the_newer_of_equal_messages_comes_first(store):
    for year in (2021, 2023, 2022):
        apart(store, "my address", created_at=datetime(year, 1, 1, tzinfo=UTC))
    assert [hit.message.created_at.year for hit in store.search("address")] == [2023, 2022, 2021]


def test_neighbours_go_by_order_across_gaps_and_expired_messages(store, thread):
    for text in ("c", "b", "gone", "a", "zebra", "expired", "x", "gone", "y", "z"):
        message = thread.add(text, expires_at=PAST if text == "expired" else None)
        if text == "gone":
            thread.remove(message.id)
    hits = store.search("zebra", weights=SearchWeights(keyword=1, vector=0, thread=0))
    assert context_of(hits) == {"zebra": 0, "a": 0.3, "b": 0.1, "x": 0.2, "y": 0.1}


def test_the_answer_to_a_matching_question_is_found(store, thread):
    thread.add_many(Message(content=text) for text in ("Hello", "What is your dog called?", "Rex", "Nice"))
    hits = store.search("dog", weights=SearchWeights(keyword=1, vector=0))
    assert contents(hits)[:2] == ["Rex", "What is your dog called?"]
    assert (hits[1].why.boost, hits[0].why.context) == pytest.approx((0.6, 0.6 + 0.25))


@pytest.mark.parametrize(
    "filters",
    [
        {"role": "user"},
        {"user_id": "ana"},
        {"agent_id": ["a"]},
        {"sent_from": "Ana"},
        {"cause_by": "Ask"},
        {"contains": "zebra"},
        {"metadata": {"n": {"$gte": 1}}},
        {"since": "2024-01-01"},
    ],
    ids=lambda filters: next(iter(filters)),
)
def test_filters_apply_to_neighbours_too(store, thread, filters):
    other = {"role": "assistant", "user_id": "bo", "created_at": datetime(2020, 5, 8, tzinfo=UTC)}
    thread.add("before", **other)
    thread.add("zebra?", user_id="ana", agent_id="a", sent_from="Ana", cause_by="Ask", metadata={"n": 1})
    thread.add("after", **other)
    assert len(store.search("zebra on 8 May 2020")) == 3
    assert contents(store.search("zebra on 8 May 2020", **filters)) == ["zebra?"]


def test_stays_within_its_thread_and_namespace(store, namespace):
    store.thread("a").add("zebra one")
    store.thread("b").add("zebra two")
    store.with_namespace(f"{namespace}-other").thread("a").add("zebra three")
    assert contents(store.thread("a").search("zebra")) == ["zebra one"]
    assert sorted(contents(store.search("zebra"))) == ["zebra one", "zebra two"]
    assert store.search("zebra", thread_id=[]) == []


def test_expired_edited_and_deleted_messages_are_not_found(store):
    apart(store, "cats expired", expires_at=PAST)
    edited, deleted = store.thread("a").add("cats edited"), store.thread("b").add("cats deleted")
    store.thread("a").update(edited.id, content="databases")
    store.thread("b").remove(deleted.id)
    assert store.search("cats", weights=WORDS_ONLY) == []
    assert contents(store.search("cats")) == ["databases"]


def test_gives_as_many_hits_as_asked_for(store, thread):
    thread.add_many(Message(content=f"note {n}") for n in range(300))
    assert [len(store.search("note", limit=limit)) for limit in (0, 1, 250, 1000)] == [0, 1, 250, 300]


def test_a_vector_that_points_away_scores_no_less_than_nothing(url, namespace):
    embedder = TableEmbedder({"north": [1, 0], "up": [1, 0], "down": [-1, 0], "nowhere": [0, 0]})
    with pgmemory.connect(url, namespace=namespace, embedder=embedder) as store:
        apart(store, "up", "down", "nowhere")
        assert [(hit.message.content, hit.why.vector > 0) for hit in store.search("north")] == [
            ("up", True),
            ("down", False),
        ]
        assert store.search("north")[1].score == 0


def test_a_named_sender_comes_first(store):
    for sender in ("Ana", "Bo", "Cy"):
        apart(store, "I like tea", sent_from=sender)
    hits = store.search("What did Bo tell ana about tea?", weights=ANY_LENGTH)
    assert [(hit.message.sent_from, hit.why.boost) for hit in hits] == [("Bo", 2), ("Ana", 1.5), ("Cy", 1)]


def test_a_named_sender_is_known_among_very_many(store, thread):
    thread.add_many(Message(content="I like tea", sent_from=f"Agent{n}") for n in range(250))
    apart(store, "I like tea a lot", "I like tea", sent_from="Zoe")
    assert store.search("does zoe like tea?")[0].message.sent_from == "Zoe"


def test_a_named_date_comes_first_and_the_days_after_it_next(store):
    for day in (1, 8, 12, 25):
        apart(store, "we went hiking", created_at=datetime(2023, 5, day, 12, tzinfo=UTC))
    hits = store.search("hiking on 8 May 2023", weights=ANY_LENGTH)
    assert [(hit.message.created_at.day, hit.why.boost) for hit in hits] == [(8, 4), (12, 3), (25, 1), (1, 1)]


def test_a_named_day_is_found_with_no_word_in_common(store):
    apart(store, "bought a kite", created_at=datetime(2023, 5, 8, 12, tzinfo=UTC))
    apart(store, "sold a boat")
    assert contents(store.search("what happened on 2023-05-08?", weights=WORDS_ONLY)) == ["bought a kite"]


def test_a_broad_query_goes_by_meaning_and_spreads_over_threads(store):
    store.thread().add_many([f"tennis lesson number {n} with my coach at the club" for n in range(12)])
    broad, exact = store.search("tennis"), store.search("tennis lesson number coach club racket")
    assert (broad[0].why.keyword, exact[0].why.keyword) == pytest.approx((0.55 / 6, 0.55))
    assert "same_thread" not in broad[0].why.boosts | exact[1].why.boosts
    assert broad[1].why.boosts["same_thread"] < 0.5


@pytest.mark.parametrize("query", ["zebrafish", "INV-4711", "What about INV-4711?", "main.py"])
def test_a_short_lookup_finds_its_word_deep_in_a_long_text(real_store, query):
    apart(
        real_store, "Goldfish and zebras", "An invoice is overdue", "The program starts in its entry script"
    )
    long = "The garden needs weeding before the rain comes. " * 20 + "See zebrafish, INV-4711 and main.py."
    apart(real_store, long)
    assert contents(real_store.search(query))[0] == long


def test_a_word_match_that_awaits_its_vector_is_not_buried(store, embedder):
    apart(store, *(f"book number {n}" for n in range(30)))
    embedder.down = True
    apart(store, "The hotel is the Plaza, near the park and the station")
    embedder.down = False
    [hit] = [hit for hit in store.search("hotel book", limit=40) if hit.distance is None]
    assert hit.why.keyword == pytest.approx(0.55)


def test_a_remark_gives_way_to_a_message_that_says_something(store):
    apart(store, "Pizza!", "We had pizza at the new place by the harbour last night")
    assert [hit.passage for hit in store.search("pizza dinner") if "short" in hit.why.boosts] == ["Pizza!"]
    assert not any(hit.why.boosts for hit in store.search("pizza"))  # which holds all of the query


def test_an_answer_is_found_after_the_askers_next_message(store, thread):
    for sender, text in ("Ana", "What is your dog called?"), ("Ana", "So cute"), ("Bo", "Rex"):
        thread.add(text, sent_from=sender)
    assert context_of(store.search("dog", weights=SearchWeights(keyword=1, vector=0, thread=0)))["Rex"] == 0.4


def test_stems_in_the_namespaces_language(url, namespace):
    with pgmemory.connect(url, namespace=namespace, embedder=None, language="spanish") as store:
        apart(store, "Estaban cantando canciones")
        assert (
            contents(store.search("cantar"))
            == contents(store.search("CANCION"))
            == ["Estaban cantando canciones"]
        )


def test_needs_no_right_to_write(store, url, namespace, embedder):
    apart(store, "zebra")
    read_only = with_settings(url, options="-c default_transaction_read_only=on")
    with pgmemory.connect(read_only, namespace=namespace, embedder=embedder) as reader:
        assert contents(reader.search("zebra in May")) == ["zebra"]


def likes_owls(pairs):
    return [float("owl" in text) for _, text in pairs]


@pytest.mark.parametrize(
    "reranker", [likes_owls, lambda query, text: "owl" in text], ids=["pairs", "one pair"]
)
def test_a_reranker_lifts_a_hit_from_below_the_limit(store, reranker):
    apart(store, "bird", "bird bird", "an owl is a kind of large bird")
    assert "owl" not in store.search("bird", limit=1)[0].message.content
    [hit] = store.search("bird", limit=1, reranker=reranker, weights=SearchWeights(rerank=0.6))
    assert (hit.message.content, hit.why.rerank) == ("an owl is a kind of large bird", 1)


def test_a_reranker_sees_the_best_thirty_and_an_indifferent_one_changes_nothing(store, thread):
    thread.add_many(Message(content=f"note {n}") for n in range(50))
    seen = []
    plain = store.search("note 7", limit=40)
    hits = store.search("note 7", limit=40, reranker=lambda pairs: seen.extend(pairs) or [0] * len(pairs))
    assert seen == [("note 7", text) for text in contents(plain[:30])]
    assert contents(hits) == contents(plain)
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"query": None}, "query"),
        ({"limit": -1}, "limit"),
        ({"max_distance": math.nan}, "max_distance"),
        ({"user_id": None}, "user_id"),
        ({"weights": {"keyword": 1}}, "SearchWeights"),
        ({"reranker": "a model"}, "callable"),
        ({"reranker": lambda pairs: []}, "one finite number"),
        ({"reranker": lambda pairs: [math.nan]}, "one finite number"),
    ],
)
def test_a_bad_argument_is_named(store, arguments, named):
    apart(store, "zebra")
    with pytest.raises(InvalidInput, match=named):
        store.search(**{"query": "zebra"} | arguments)


@pytest.mark.parametrize(
    "weights", [{"next": -1}, {"date": math.inf}, {"keyword": 0, "vector": 0}, {"rerank": 2}]
)
def test_unusable_weights_are_refused(weights):
    with pytest.raises(InvalidInput, match=next(iter(weights))):
        SearchWeights(**weights)


def test_the_command_prints_hits_and_explains_them(store, cli):
    store.thread("t").add("zebra [bold]\x1b[31m", sent_from="Ana")
    store.thread("u").add("zebra elsewhere")
    heading, row = cli("search", "zebra", "--thread", "t", "--explain").stdout.splitlines()
    assert heading.split()[:5] == ["score", "keyword", "vector", "context", "boost"]
    assert row.split() == [
        "0.69",
        "0.55",
        "0.00",
        "0.14",
        "1.00",
        "t",
        "1",
        "Ana",
        "zebra",
        "[bold]\\x1b[31m",
    ]
    [hit] = json.loads(cli("search", "elsewhere", "--json").stdout)
    assert (hit["message"]["thread_id"], hit["why"]["keyword"]) == ("u", 0.55)
