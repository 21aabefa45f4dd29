"""What reaches a block though it hardly resembles the request, and how days and outdated messages are told."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from pgmemory import InvalidInput, Message
from pgmemory.learning.llm import prompt
from pgmemory.models.learning import Learned, NewFact
from pgmemory.models.window import estimate_tokens
from pgmemory.transfer import export, import_files
from tests.support import contents

LOS_ANGELES = ZoneInfo("America/Los_Angeles")
EVENING = datetime(2024, 5, 8, 18, tzinfo=LOS_ANGELES)


def test_what_a_user_told_is_worth_a_weaker_likeness_than_a_reply(real_store):
    told, request = "I can't stand crowds and loud music.", "Where should I go on Saturday night?"
    for user, role in ("ana", "user"), ("bob", "assistant"):
        thread = real_store.for_user(user).thread()
        thread.add_many([f"Invoice {n} is paid" for n in range(260)])
        real_store.for_user(user).thread().add(told, role=role)
    [hit] = real_store.for_user("ana").recall(request).hits
    assert (hit.passage, 0.66 < hit.distance < 0.8) == (told, True)
    assert real_store.for_user("bob").recall(request).hits == []
    assert real_store.for_user("ana").recall(request, max_distance=0.66).hits == []


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_change_of_mind_comes_with_what_it_changed(real_store, is_stored):
    ana, request = real_store.for_user("ana"), "Draft a note to my manager."
    for text in "My manager is Priya.", "The kettle is broken.", "After the reorg I report to Tom.":
        ana.thread().add(text)
    if is_stored:
        ana.thread().add(request)
    hits = ana.recall([Message(request)]).hits
    assert contents(hits) == ["After the reorg I report to Tom.", "My manager is Priya."]
    assert hits[0].score == pytest.approx(
        (hits[0].why.keyword + hits[0].why.vector + hits[0].why.context) * hits[0].why.boost
    )


def test_a_users_best_facts_are_given_whatever_the_request(real_store):
    ana = real_store.for_user("ana", spaces=["handbook"], timezone="UTC")
    ana.facts.remember("Is allergic to peanuts")
    for n in range(60):
        real_store.space("handbook").facts.remember(f"Fire door {n} stays shut")
        ana.facts.remember(f"Owns stamp {n}")
    found = ana.recall("What should I cook?")
    assert (len(found.facts), found.facts[0].content) == (10, "Is allergic to peanuts")
    assert {fact.space_id for fact in found.facts} == {None}
    assert len(ana.recall("What should I cook?", limit=3).facts) == 3
    assert ana.recall("What should I cook?", max_distance=0.5).facts == []
    lines = ana.recall("What should I cook?", max_tokens=200).text.splitlines()[3:-1]
    assert 25 < sum(map(estimate_tokens, lines)) <= 50


def test_standing_facts_need_no_vectors_and_are_only_the_owners(store, embedder):
    embedder.down = True
    store.facts.remember("Refunds take a month")
    store.for_user("bob").facts.remember("Has a cat")
    for text in "Has a dog", "Has a van":
        store.for_user("ana").facts.remember(text)
    assert contents(store.for_user("ana").recall("volcano").facts) == ["Has a van", "Has a dog"]
    assert store.ownerless().recall("volcano").facts == store.recall("volcano", all_users=True).facts == []


@pytest.mark.parametrize("how", ["key", "replaces", "repeated"])
def test_the_source_of_a_fact_that_no_longer_holds_is_marked(store, how):
    ana = store.for_user("ana")
    sources = [ana.thread().add(f"I live in Paris {n}") for n in range(2 if how == "repeated" else 1)]
    for source in sources:
        fact = ana.facts.remember("Lives in Paris", source=source, key="home")
    assert "outdated" not in ana.recall("Paris").text
    moved = ana.thread().add("I left Paris for Lisbon")
    ana.facts.remember(
        "Lives in Lisbon", source=moved, **({"replaces": fact.id} if how == "replaces" else {"key": "home"})
    )
    found = ana.recall("Paris")
    assert {hit.message.id for hit in found.hits if hit.outdated} == {source.id for source in sources}
    assert found.text.count("outdated") == len(sources)
    assert ana.thread().record([found.text, "Hello"])[0].content == "Hello"  # it is still known for a block


def test_a_private_fact_marks_no_shared_message_for_others(store):
    source = store.space("team").thread().add("The office is in Paris")
    ana = store.for_user("ana", spaces=["team"])
    for city in "Paris", "Lisbon":
        ana.facts.remember(f"Works in {city}", key="office", source=source if city == "Paris" else None)
    assert "outdated" in ana.recall("office").text
    assert "outdated" not in store.for_user("bob", spaces=["team"]).recall("office").text


def test_a_block_tells_the_users_day_or_else_the_time_in_utc(store):
    ana = store.for_user("ana", timezone="America/Los_Angeles")
    ana.facts.remember(
        "Has a dentist", source=ana.thread().add("The dentist is tomorrow", created_at=EVENING)
    )
    assert ana.recall("dentist").text.count("2024-05-08") == 2
    assert store.aio.for_user("ana", timezone=LOS_ANGELES).sync.recall("dentist") == ana.recall("dentist")
    assert (
        store.aio.ownerless(timezone=LOS_ANGELES)
        .thread()
        .sync.add("Hi", created_at="2024-05-08")
        .created_at.hour
        == 7
    )
    assert store.for_user("ana").recall("dentist").text.count("2024-05-09 01:00 UTC") == 2


def test_a_date_as_an_argument_is_a_day_of_the_zone(store):
    ana = store.for_user("ana", timezone=LOS_ANGELES)
    midnight = datetime(2024, 5, 8, tzinfo=LOS_ANGELES)
    assert ana.thread().add("Hello", created_at="2024-05-08").created_at == midnight
    assert ana.facts.remember("Has a van", valid_from=date(2024, 5, 8)).valid_from == midnight
    assert (ana.count(until="2024-05-08T03:00"), store.count(until="2024-05-08T03:00")) == (1, 0)
    assert (len(ana.facts.current(as_of="2024-05-08")), len(store.facts.current(as_of="2024-05-08"))) == (
        1,
        0,
    )


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_what_was_said_on_a_day_is_that_days_alone(store, zone):
    ana = store.for_user("ana", timezone=zone)
    midnight = datetime.now(ZoneInfo(zone)).replace(hour=0, minute=0, second=0, microsecond=0)
    ana.thread().add("kites", created_at=midnight - timedelta(seconds=1))
    ana.thread().add("boats", created_at=midnight)
    for request, said in ("What did I say today?", "boats"), ("我昨天说了什么", "kites"):
        assert contents(ana.recall(request).hits) == [said]


@pytest.mark.parametrize(
    "zone", ["Mars/Olympus", "", "../etc", "America", 5, "x" * 5000], ids=lambda z: str(z)[:12]
)
def test_a_zone_that_does_not_exist_is_refused(store, zone):
    with pytest.raises(InvalidInput, match="no time zone"):
        store.for_user("ana", timezone=zone)


@pytest.mark.parametrize("count", [1, 20])
def test_a_learner_is_told_the_days_of_the_zone_that_the_thread_was_written_in(store, tmp_path, count):
    thread = store.for_user("ana", timezone=LOS_ANGELES).thread("t")
    thread.add_many([Message("I move tomorrow", created_at=EVENING) for _ in range(count)])
    store.thread("t").set(title="Moving")
    store.for_user("bob").thread().add("I move tomorrow", created_at=EVENING)
    export(store, tmp_path / "all.jsonl")
    import_files(copy := store.with_namespace(f"{store.namespace} copy"), tmp_path / "all.jsonl")
    told = {}

    def learner(batch):
        told[batch.user_id] = prompt(batch)
        return Learned([NewFact("Has moved", batch.messages[0], valid_from="2024-05-09")])

    copy.learn(learner)
    assert '"Wednesday 2024-05-08"' in told["ana"]
    assert '"Thursday 2024-05-09 01:00 UTC"' in told["bob"]
    assert copy.for_user("ana").facts.current()[0].valid_from == datetime(2024, 5, 9, 7, tzinfo=UTC)


def test_facts_that_share_a_key_count_once_among_the_best(store):
    ana = store.for_user("ana", timezone="UTC")
    for application in "a", "b", "c":
        for n in range(10):
            ana.facts.remember(f"Has {n} in {application}", key=f"k{n}", application_id=application)
    assert len({fact.key for fact in ana.recall("volcano", max_tokens=4000).facts}) == 10


def test_a_visitors_own_facts_are_within_the_visit(store):
    (visit := store.ownerless().thread("visit")).add("Hello")
    visit.facts.remember("Is deaf")
    assert contents(store.ownerless().recall("volcano", within="visit").facts) == ["Is deaf"]


def test_a_stock_reply_brings_no_turn_with_it(real_store):
    for text in "My mortgage is overdue", "The boiler was serviced in spring":
        real_store.thread().add_many([text, Message("Got it.", role="assistant")])
    assert {hit.message.role for hit in real_store.recall("thanks").hits} <= {"assistant"}
