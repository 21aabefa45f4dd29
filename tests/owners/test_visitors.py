"""What a visitor says stays in the visitor's thread."""

import pytest

from pgmemory import Conflict, InvalidInput, LongTermMemory, Message
from pgmemory.learning import Learned, NewFact
from pgmemory.transfer import export, import_files
from tests.learning.support import Recording, known
from tests.support import contents


def diet(batch):
    return Learned(facts=[NewFact(f"Diet: {m.content}", source=m, key="diet") for m in batch.messages])


@pytest.fixture
def visitors(store):
    store.thread("faq").add("kiwi for all")
    store.space("handbook").facts.remember("kiwi refunds")
    visitors = store.ownerless(spaces=["handbook"])
    visitors.thread("one").add("no kiwi")
    visitors.thread("two").add("only kiwi")
    return visitors


def test_only_its_id_finds_a_visitors_thread(store, visitors):
    for found in (
        visitors.search("kiwi"),
        visitors.similar("kiwi"),
        visitors.messages(),
        store.recall("kiwi").hits,
    ):
        assert contents(found) == ["kiwi for all"]
    assert [thread.id for thread in visitors.threads()] == ["faq"]
    assert contents(visitors.thread("one").search("kiwi")) == ["no kiwi"]
    with pytest.raises(Conflict):
        store.for_user("ana").thread("one").messages()


def test_what_is_learned_stays_with_the_thread_and_goes_along_at_login(store, visitors):
    store.learn(learner := Recording(diet))
    assert [batch.facts for batch in learner.batches if batch.facts] == []
    assert sorted(contents(visitors.recall("kiwi", outside="one").facts)) == [
        "Diet: kiwi for all",
        "Diet: no kiwi",
        "kiwi refunds",
    ]
    assert known(visitors) == contents(store.recall("kiwi").facts) == ["Diet: kiwi for all"]

    store.for_user("ana").facts.remember("Diet: vegan", key="diet", valid_from="2020-01-01")
    store.thread("one").set(user_id="ana")
    assert contents(store.for_user("ana").facts.history()) == ["Diet: vegan", "Diet: no kiwi"]
    assert known(store.for_user("ana")) == ["Diet: no kiwi"]
    assert known(visitors.thread("two")) == ["Diet: only kiwi"]
    assert "no kiwi" not in visitors.recall("kiwi", outside="one").text


@pytest.mark.parametrize("writer", ["visitor", "operator", "SQL"])
def test_a_fact_from_a_visitors_words_is_the_visitors_whoever_stores_it(store, visitors, call, writer):
    [said] = visitors.thread("one").messages()
    if writer == "SQL":
        call("remember", "Avoids kiwi", source=f'{{"thread_id": "one", "id": "{said.id}"}}')
    else:
        (store if writer == "operator" else visitors).facts.remember("Avoids kiwi", source=said)
    assert (known(visitors), known(visitors.thread("one"))) == ([], ["Avoids kiwi"])
    store.thread("one").delete()
    assert known(store) == ["kiwi refunds"]


def test_it_stays_a_visitors_whoever_writes_next_and_through_an_export(store, visitors, tmp_path):
    store.thread("one").add("kiwi noted", role="assistant")
    visitors.thread("one").facts.remember("Avoids kiwi")
    export(store, tmp_path / "all.jsonl")
    import_files(copy := store.with_namespace(store.namespace + "-copy"), tmp_path / "all.jsonl")
    for each in store, copy:
        found = each.recall("kiwi")
        assert contents([*found.facts, *found.hits]) == ["kiwi for all"]
        assert known(each.ownerless().thread("one")) == ["Avoids kiwi"]


def test_a_long_term_memory_does_not_pass_a_visitors_words_on(store, visitors):
    def memory_of(thread):
        memory = LongTermMemory(visitors.thread(thread))
        memory.recover_memory("guide", watch=["UserRequirement"])
        return memory

    memory_of("one").add(Message("My card is 4242"))
    assert contents(memory_of("two").get()) == ["only kiwi"]
    assert store.sql("SELECT FROM pgmemory.stored_memories") == []


def test_a_visitor_only_reads_a_space(visitors):
    with pytest.raises(InvalidInput, match="cannot act for space"):
        visitors.space("handbook")


@pytest.mark.parametrize("by", ["python", "sql", "narrowed"])
def test_a_visitor_who_answers_a_greeting_begins_the_thread(store, db, by):
    store.thread("chat").add_many([Message("Be kind", role="system"), Message("Hello", role="assistant")])
    if by == "sql":
        db.execute(
            "SELECT pgmemory.add_message(%s, 'chat', 'user', 'no kiwi', is_visitor => true)",
            [store.namespace],
        )
    else:
        (
            store.ownerless().thread("chat")
            if by == "python"
            else store.thread("chat").narrowed(ownerless=True)
        ).add("no kiwi")
    assert (store.thread("chat").info().is_visitor, store.ownerless().search("kiwi")) == (True, [])


def test_a_fact_that_the_operator_stores_through_a_thread_is_its_owners(store, visitors):
    store.space("hr").thread("review").add("Hello")
    store.for_user("ana").thread("trip").add("Hello")
    facts = [store.thread(each).facts.remember(each) for each in ("one", "review", "trip", "faq")]
    assert [(fact.visitor_thread_id, fact.space_id, fact.user_id) for fact in facts] == [
        ("one", None, None), (None, "hr", None), (None, None, "ana"), (None, None, None),
    ]  # fmt: skip
