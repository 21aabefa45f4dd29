from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

import pgmemory
from pgmemory import InvalidInput
from tests.support import contents, wait_until

HOME = {"user_id": "ana", "key": "home"}


def test_a_fact_supersedes_the_one_with_its_owner_and_key(store):
    facts = store.facts
    paris = facts.remember("Lives in Paris", **HOME)
    facts.remember("Lives in Oslo", user_id="bo", key="home")
    facts.remember("Lives in Rome", agent_id="spy", **HOME)
    lisbon = facts.remember("Lives in Lisbon", **HOME)
    assert contents(facts.current(user_id="ana")) == ["Lives in Rome", "Lives in Lisbon"]
    assert contents(facts.current(user_id="ana", agent_id="spy")) == ["Lives in Rome"]
    assert contents(facts.current(user_id="ana", as_of=paris.valid_from)) == ["Lives in Paris"]
    assert [fact.valid_to for fact in facts.history(**HOME)] == [lisbon.valid_from, None, None]


@pytest.mark.parametrize("key", ["home", None])
def test_repeating_the_current_fact_changes_nothing(store, key):
    first = store.facts.remember("Lives in Paris", key=key)
    assert store.facts.remember("Lives in Paris", key=key) == first
    store.facts.remember("Lives in Lisbon", key=key)
    assert (store.facts.remember("Lives in Paris", key=key) == first) == (key is None)


def test_a_dated_fact_takes_its_place_in_history(store):
    for city, year in [("Oslo", 2020), ("Rome", 2010), ("Mars", 2999), ("Kyiv", 2015)]:
        store.facts.remember(city, valid_from=f"{year}-01-01", **HOME)
    history = store.facts.history(**HOME)
    assert contents(history) == ["Rome", "Kyiv", "Oslo", "Mars"]
    assert all(old.valid_to == new.valid_from for old, new in pairwise(history))
    assert contents(store.facts.current(user_id="ana")) == ["Oslo"]
    assert contents(store.facts.search("Kyiv Oslo", as_of="2016-01-01")) == ["Kyiv"]
    assert store.facts.current(as_of="2000-01-01") == []


def test_racing_writers_leave_exactly_one_current_fact(store):
    def write(number):
        store.facts.remember(f"city {number}", **HOME)
        store.facts.remember("Likes tea", user_id="bo")
        return len(store.facts.current(user_id="ana"))

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(write, range(48))) == {1}
    history = store.facts.history(**HOME)
    assert len(history) == 48
    assert all(old.valid_to == new.valid_from for old, new in pairwise(history))
    assert len(store.facts.history(user_id="bo")) == 1


def test_search_goes_by_meaning_and_stays_with_the_user(real_store):
    facts = real_store.facts
    for text in ("Is allergic to peanuts", "Order number is XK-4411"):
        facts.remember(text, user_id="ana")
    facts.remember("Lives in Paris", **HOME)
    facts.remember("Lives in Lisbon", **HOME)
    facts.remember("Lives in the city of Oslo", user_id="bo")
    assert contents(facts.search("city", user_id="ana", limit=1)) == ["Lives in Lisbon"]
    assert contents(facts.search("what food must I avoid?", user_id="ana"))[0] == "Is allergic to peanuts"
    assert contents(facts.search("4411", user_id="ana", max_distance=0.1)) == ["Order number is XK-4411"]
    assert facts.search("quantum chromodynamics", user_id="ana", max_distance=0.5) == []


def test_search_goes_by_words_with_no_embedder(url, namespace):
    with pgmemory.connect(url, namespace=namespace, embedder=None) as store:
        store.facts.remember("Lives in Lisbon", **HOME)
        store.facts.remember("Likes tea", user_id="ana")
        assert (
            contents(store.facts.search("living where?"))
            == contents(store.facts.search("home"))
            == ["Lives in Lisbon"]
        )
        assert store.facts.search("") == store.facts.search("what is (this") == []


def test_forgetting_deletes_and_revives_nothing(store, db, namespace):
    store.facts.remember("Lives in Paris", **HOME)
    lisbon = store.facts.remember("Lives in Lisbon", **HOME)
    assert (store.facts.forget(lisbon.id), store.facts.forget(lisbon.id)) == (True, False)
    assert (store.facts.current(), contents(store.facts.history())) == ([], ["Lives in Paris"])
    vectors = "SELECT count(*) FROM pgmemory.fact_embeddings WHERE namespace = %s"
    assert db.execute(vectors, [namespace]).fetchone() == (1,)


def test_a_fact_outlives_its_source(store, thread):
    said = thread.add("I moved to Lisbon")
    store.facts.remember("Lives in Lisbon", source=said, metadata={"sure": 0.9})
    thread.delete()
    [fact] = store.facts.current(metadata={"sure": {"$gt": 0.5}})
    assert (fact.source_thread_id, fact.source_message_id) == ("t", said.id)


@pytest.mark.parametrize("key", ["mood", None])
def test_an_expired_fact_is_hidden_and_can_be_learned_again(store, key):
    store.facts.remember("Is tired", key=key, ttl=0.05)
    wait_until(lambda: not store.facts.current())
    assert store.facts.history() == store.facts.search("tired") == []
    again = store.facts.remember("Is tired", key=key)
    assert store.facts.current() == [again]


def test_mistakes_are_explained(store):
    for mistake, cause in [
        (lambda: store.facts.current(user_id=None), "every user"),
        (lambda: store.facts.search("x", user_id=None), "every user"),
        (lambda: store.facts.remember(" "), "blank"),
        (lambda: store.facts.remember("x", source=3), "source must be"),
    ]:
        with pytest.raises(InvalidInput, match=cause):
            mistake()


def test_a_fact_said_again_lasts_as_long_as_was_last_asked(store):
    brief = store.facts.remember("Is vegan", ttl=100, metadata={"a": 1})
    assert store.facts.remember("Is vegan", ttl=1) == brief
    lasting = store.facts.remember("Is vegan", metadata={"b": 2})
    assert (lasting.id, lasting.expires_at, lasting.metadata) == (brief.id, None, {"a": 1, "b": 2})
