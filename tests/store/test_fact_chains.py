"""Facts give the same answer at every time, in whatever order they arrive."""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import groupby, pairwise

import pytest

from pgmemory import Conflict, InvalidInput, Message, NotFound
from pgmemory.transfer import export, import_files
from tests.support import contents

NOW = datetime.now(UTC)


def year(number):
    return datetime(number, 1, 1, tzinfo=UTC)


def history(store):
    return [(f.content, f.valid_from.year, f.valid_to and f.valid_to.year) for f in store.facts.history()]


def expected(said):
    runs = [(city, next(run)[0]) for city, run in groupby(sorted(said), lambda each: each[1])]
    return [
        (city, start, later and later[1])
        for (city, start), later in zip(runs, [*runs[1:], None], strict=False)
    ]


def tell(store, *said):
    return [store.facts.remember(city, key="home", valid_from=year(when)) for when, city in said]


@pytest.mark.parametrize("seed", range(8))
def test_any_order_of_arrival_with_retries_gives_one_history(store, seed):
    rng = random.Random(seed)
    said = [
        (when, rng.choice(["Paris", "Lisbon", "Oslo"][: 2 + seed % 2]))
        for when in (*range(2010, 2018), 2998, 2999)
    ]
    arrivals = rng.sample(said + rng.sample(said, 4), 14)
    for count, (when, city) in enumerate(arrivals, 1):
        [fact] = tell(store, (when, city))
        assert fact.content == city
        assert fact.valid_from <= year(when) < (fact.valid_to or year(3000))
        assert history(store) == expected(set(arrivals[:count]))
    assert store.maintain()["embedded"] == 0  # a fact that was split has its vectors


def test_racing_writers_give_that_history_too(store):
    said = [(2000 + n, "ab"[n // 3 % 2]) for n in range(24)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda each: tell(store, each), random.Random(0).sample(said, 24)))
    assert history(store) == expected(said)


@pytest.mark.parametrize("seed", range(4))
def test_taking_a_turn_back_is_as_if_it_had_not_been_said(store, thread, seed):
    rng = random.Random(seed)
    said = {(when, rng.choice("ab")): None for when in range(2010, 2018)}
    for when, city in rng.sample(list(said), 8):
        said[when, city] = source = thread.add(city, created_at=year(when))
        store.facts.remember(city, key="home", source=source)
    for key in rng.sample(list(said), 8):
        source = said.pop(key)
        rng.choice([thread.remove, lambda id_: thread.update(id_, content="edited")])(source.id)
        assert history(store) == expected(said)


def test_pop_takes_a_fact_back_and_ending_the_conversation_does_not(store, thread):
    for city in ("Paris", "Lisbon"):
        store.facts.remember(city, key="home", source=thread.add(city))
    thread.update(thread.messages()[0].id, metadata={"read": True})
    thread.pop()
    thread.clear()
    assert contents(store.facts.current()) == ["Paris"]


def test_turns_of_one_instant_go_by_their_order_and_a_retry_changes_nothing(store, thread):
    first, second = thread.add_many(Message(city, created_at=year(2020)) for city in ("Paris", "Lisbon"))
    for source in (second, first, first):
        store.facts.remember(source.content, key="home", source=source)
    assert contents(store.facts.current()) == ["Lisbon"]
    assert len(store.facts.history()) == 2


def test_a_source_that_was_edited_meanwhile_is_refused(store, thread):
    source = thread.add("My PIN is 1234")
    thread.update(source.id, content="[removed]")
    with pytest.raises(Conflict, match="edited"):
        store.facts.remember("PIN is 1234", source=source)


def test_a_fact_lasts_as_long_as_its_longest_lived_source(store, thread):
    soon, later = NOW + timedelta(hours=1), NOW + timedelta(hours=2)
    one, other = (thread.add("I am tired", expires_at=when) for when in (soon, later))
    [fact_id] = {store.facts.remember("Is tired", source=source).id for source in (one, other)}
    assert store.facts.get(fact_id).expires_at == later
    thread.remove(other.id)
    assert store.facts.get(fact_id).expires_at == soon
    thread.update(one.id, expires_at=None)
    assert store.facts.get(fact_id).expires_at is None


def test_a_scheduled_facts_ttl_counts_from_its_start(store, thread):
    fact = store.facts.remember("Is on leave", valid_from=year(2999), ttl=timedelta(days=7))
    assert fact.expires_at == year(2999) + timedelta(days=7)
    with pytest.raises(InvalidInput, match="never hold"):
        store.facts.remember("Is away", valid_from=year(2999), source=thread.add("soon", ttl=60))


def test_replaces_joins_facts_of_any_key_into_one_chain(store):
    ana = store.for_user("ana")
    blue = ana.facts.remember("Likes blue", valid_from=year(2010), agent_id="a")
    orange = store.facts.remember("Likes orange", key="colour", valid_from=year(2012), replaces=blue.id)
    assert (orange.user_id, orange.agent_id) == ("ana", "a")
    ana.facts.remember("Likes red", key="colour", valid_from=year(2011), agent_id="a")
    green = ana.facts.remember("Likes green", valid_from=year(2013), replaces=orange.id)
    assert green.key == "colour"
    assert [old[2] == new[1] for old, new in pairwise(history(ana))] == [True] * 3
    assert contents(ana.facts.current()) == ["Likes green"]


def test_only_ones_own_fact_is_replaced(store):
    theirs = store.facts.remember("Likes blue", user_id="bo", agent_id="a")
    with pytest.raises(NotFound):
        store.facts.remember("Likes red", user_id="ana", replaces=theirs.id)
    with pytest.raises(InvalidInput, match="agent_id"):
        store.facts.remember("Likes red", agent_id="b", replaces=theirs.id)
    assert store.facts.history() == [theirs]


def test_forgetting_leaves_a_gap_that_late_news_does_not_fill_unless_it_restores(store):
    paris, lisbon, _, oslo = tell(store, (2010, "Paris"), (2012, "Lisbon"), (2014, "Paris"), (2016, "Oslo"))
    assert store.facts.forget(lisbon.id, restore=True)
    assert history(store) == [("Paris", 2010, 2016), ("Oslo", 2016, None)]
    assert store.facts.history()[0].id == paris.id
    assert store.facts.forget(oslo.id)
    [rome] = tell(store, (2015, "Rome"))
    assert history(store) == [("Paris", 2010, 2015), ("Rome", 2015, 2016)]
    store.facts.forget(rome.id, restore=True)
    assert history(store) == [("Paris", 2010, 2016)]


def test_a_chain_goes_on_after_export_and_import(store, tmp_path):
    tell(store, (2010, "Paris"), (2014, "Paris"))
    store.facts.remember("Likes red", replaces=store.facts.remember("Likes blue").id)
    export(store, tmp_path / "all.jsonl")
    copy = store.with_namespace(f"{store.namespace} copy")
    for _ in range(2):
        import_files(copy, tmp_path / "all.jsonl")
    for each in (store, copy):
        tell(each, (2012, "Lisbon"))
        each.facts.forget(each.facts.history()[-1].id, restore=True)
    assert history(copy) == history(store)
    assert contents(copy.facts.current()) == ["Paris", "Likes blue"]


def test_an_imported_fact_falls_between_two_assertions(store, tmp_path):
    tell(store, (2012, "Lisbon"))
    export(store, tmp_path / "all.jsonl")
    tell(copy := store.with_namespace(f"{store.namespace} copy"), (2010, "Paris"), (2014, "Paris"))
    import_files(copy, tmp_path / "all.jsonl")
    assert history(copy) == [("Paris", 2010, 2012), ("Lisbon", 2012, 2014), ("Paris", 2014, None)]


def test_a_fact_that_sql_wrote_is_part_of_its_chain(store, db):
    insert = "INSERT INTO pgmemory.facts (namespace, id, key, content, valid_from) VALUES (%s, 'x', 'home', 'Oslo', %s)"
    db.execute(insert, [store.namespace, year(2015)])
    tell(store, (2010, "Paris"), (2020, "Rome"))
    assert history(store) == [("Paris", 2010, 2015), ("Oslo", 2015, 2020), ("Rome", 2020, None)]


def test_handing_a_thread_over_moves_only_its_own_assertions(store):
    for visit, when, city in (("a", 2010, "Paris"), ("b", 2011, "Paris"), ("b", 2012, "Rome")):
        store.facts.remember(city, key="home", source=store.thread(visit).add(city, created_at=year(when)))
    tell(bo := store.for_user("bo"), (2005, "Oslo"))
    store.thread("b").set(user_id="bo")
    assert history(store.ownerless()) == [("Paris", 2010, None)]
    assert history(bo) == [("Oslo", 2005, 2011), ("Paris", 2011, 2012), ("Rome", 2012, None)]
    bo.thread("b").pop()
    assert contents(bo.facts.current()) == ["Paris"]


def test_erasing_a_user_leaves_no_trace_in_anothers_assertions(store):
    store.facts.remember("Knows Ana", user_id="bo")
    store.facts.remember("Knows Ana", user_id="bo", source=store.thread("t", user_id="ana").add("I know Bo"))
    store.erase(user_id="ana")
    rows = store.sql(
        "SELECT source_user_id, source_thread_id FROM pgmemory.assertions WHERE namespace = %s",
        [store.namespace],
    )
    assert rows == [{"source_user_id": None, "source_thread_id": None}] * 2


def test_metadata_that_passes_its_limit_by_merging_is_refused(store):
    fact = store.facts.remember("Likes tea", metadata={"a": "x" * 600_000})
    with pytest.raises(InvalidInput, match="over the limit"):
        store.facts.remember("Likes tea", metadata={"b": "x" * 600_000})
    assert store.facts.history() == [fact]


@pytest.mark.parametrize(
    "take_back", [lambda ana, said: ana.erase(), lambda ana, said: ana.thread("t").remove(said.id)]
)
def test_a_source_that_has_gone_meanwhile_gives_no_fact(store, take_back):
    ana = store.for_user("ana")
    take_back(ana, said := ana.thread("t").add("My PIN is 1234"))
    with pytest.raises(Conflict, match="no longer stored"):
        ana.facts.remember("PIN is 1234", source=said)
    assert ana.facts.history() == []


def test_two_keys_that_replaces_has_joined_go_on_apart(store, thread):
    facts = store.facts
    job = facts.remember("Works at Acme", key="job")
    said = thread.add("I have retired")
    for undo in (lambda fact: facts.forget(fact.id, restore=True), lambda fact: thread.pop()):
        retired = facts.remember("Retired", key="status", replaces=job.id, source=said)
        assert contents(facts.current()) == ["Retired"]
        undo(retired)
        assert facts.current() == [job]
    facts.remember("Retired", key="status", replaces=job.id)
    facts.remember("Married", key="status")
    assert contents(facts.current()) == ["Married"]
    facts.remember("Works at Beta", key="job")
    assert contents(facts.current()) == ["Married", "Works at Beta"]


def test_a_scheduled_fact_that_is_forgotten_or_replaced_never_holds(store):
    _, rome = tell(store, (2020, "Paris"), (2998, "Rome"))
    store.facts.forget(rome.id)
    assert history(store) == [("Paris", 2020, None)]
    [oslo] = tell(store, (2999, "Oslo"))
    store.facts.remember("Bern", replaces=oslo.id)
    assert [contents(store.facts.current(as_of=when)) for when in (None, year(2999))] == [["Paris"], ["Bern"]]


@pytest.mark.parametrize("seed", range(6))
def test_imports_in_any_order_give_the_history_of_all_that_was_said(store, tmp_path, seed):
    rng = random.Random(seed)
    stores = [store, store.with_namespace(f"{store.namespace} other")]
    heard, backups = [set(), set()], []
    for when in rng.sample(range(2000, 2012), 12):
        which, city = rng.randrange(2), rng.choice("ab")
        tell(stores[which], (when, city))
        heard[which].add((when, city))
        export(stores[which], path := tmp_path / f"{when}.jsonl")
        backups.append((path, set(heard[which])))
        which, (path, said) = rng.randrange(2), rng.choice(backups)
        import_files(stores[which], path)
        heard[which] |= said
        assert history(stores[which]) == expected(heard[which])
