"""`facts.forget`, stored copies of what was recalled, and facts' metadata."""

import json

import pytest

from pgmemory import MemoryStorage, Message, ToolCall
from pgmemory.learning import Learned, NewFact
from pgmemory.queries.facts import holding
from pgmemory.transfer import export, import_files
from tests.forgetting.support import days_ago
from tests.integrations.test_mcp import caller
from tests.learning.support import Recording, each_turn, known
from tests.support import contents


@pytest.fixture
def ana(store):
    return store.for_user("ana")


def recalled(store, query="pregnant"):
    return sorted(contents(store.recall(query, max_distance=2).hits))


def reply(text):
    return Message(text, role="assistant")


def test_the_source_and_its_reply_stay_in_the_history_and_nowhere_else(store, ana, tmp_path):
    chat = ana.thread("chat")
    chat.add_many(
        ["Hi", reply("Hello"), "I am pregnant", "by the way", reply("Pregnant!"), reply("Wow"), "Bye"]
    )
    store.learn(each_turn)
    assert ana.facts.forget(next(f.id for f in ana.facts.current() if "pregnant" in f.content))
    assert (chat.count(), len(chat.window()), chat.summary()) == (7, 7, None)
    export(store, tmp_path / "all")
    import_files(copy := store.with_namespace(f"{store.namespace} copy"), tmp_path / "all")
    for each in (store, copy):
        each.thread("chat").add("More")
        each.learn(learner := Recording())
        assert "regnant" not in repr([[contents(b.earlier), contents(b.messages)] for b in learner.batches])
        assert each.thread("chat").summary().text == "Hi Hello by the way Bye More"
        assert recalled(each.for_user("ana")) == ["Bye", "Hello", "Hi", "More", "by the way"]


def test_a_turn_that_is_forgotten_before_or_while_it_is_learned_gives_nothing(store, ana):
    facts = [
        ana.facts.remember(
            "Is pregnant", source=ana.thread(name).add("I am pregnant"), key=name, agent_id="other"
        )
        for name in "ab"
    ]
    ana.facts.forget(facts[0].id)
    store.learn(lambda batch: ana.facts.forget(facts[1].id) and each_turn(batch))
    assert (known(store), [thread.summary() for thread in ana.threads()]) == ([], [None, None])


def test_a_source_that_others_share_stays_in_their_recall(store):
    rule = store.space("team").thread("notes").add("Refunds take 30 days")
    ana, bo = (store.for_user(name, spaces=["team"]) for name in ("ana", "bo"))
    for facts in (ana.facts, ana.space("team").facts):
        assert facts.forget(facts.remember("Refunds are slow", source=rule).id)
    assert recalled(bo, "refunds") == ["Refunds take 30 days"]
    team = store.space("team").facts
    team.forget(team.remember("Refunds are slow", source=rule).id)
    assert recalled(bo, "refunds") == []


@pytest.mark.parametrize("arguments", [{"facts": [{"text": "Is pregnant"}]}, '{"content": "Is pregnant"}'])
def test_the_exchange_in_which_an_agent_stored_it_counts_as_its_source(store, ana, arguments):
    for user in (ana, store.for_user("bo")):
        call = Message(role="assistant", tool_calls=[ToolCall(id="1", name="save", arguments=arguments)])
        saved = Message("Saved: pregnant", role="tool", tool_call_id="1")
        user.thread().add_many(["I am pregnant", call, saved, reply("Done"), "Bye"])
    ana.facts.forget(ana.facts.remember("Is pregnant").id)
    assert (recalled(ana), len(recalled(store.for_user("bo")))) == (["Bye"], 5)


@pytest.mark.parametrize(
    "stored",
    [
        lambda block, answer: block,
        lambda block, answer: json.dumps({"long preamble " * 20: block}),
        lambda block, answer: json.dumps(json.dumps([" " * 100, block])).replace("<", "\\u003c"),
        lambda block, answer: repr([" " * 100, block]),
        lambda block, answer: json.dumps(answer, indent=2),
        lambda block, answer: json.dumps([{"type": "text", "text": json.dumps(answer)}]),
        lambda block, answer: repr(answer),
    ],
)
def test_a_stored_copy_of_what_was_recalled_is_neither_recalled_nor_learned(store, ana, stored):
    fact = ana.facts.remember("Earns 91000")
    block, answer = ana.recall("earns").text, caller(store, user_id="ana")("recall", query="earns")
    ana.thread().add_many(
        [f"{block}\n\nWho earns most?", Message(stored(block, answer), role="tool", tool_call_id="1")]
    )
    ana.facts.forget(fact.id)
    store.learn(learner := Recording())
    assert (recalled(ana, "earns 91000"), contents(learner.batches[0].messages)) == (
        ["Who earns most?"],
        ["Who earns most?", ""],
    )


def test_metadata_goes_with_the_assertion_that_gave_it(store, ana, tmp_path):
    ana.facts.remember("Lisbon", metadata={"kind": "home", "street": "unknown"}, valid_from=days_ago(1))
    first, second = ana.thread("chat").add_many(["4 Quince Lane", "third floor"])
    ana.facts.remember("Lisbon", source=first, metadata={"street": "Quince Lane"})
    ana.facts.remember("Lisbon", source=second, metadata={"floor": 3})
    export(store, tmp_path / "all")
    import_files(copy := store.with_namespace(f"{store.namespace} copy"), tmp_path / "all")
    for each in (store, copy):
        each.thread("chat").remove(first.id)
        assert each.facts.current()[0].metadata == {"kind": "home", "street": "unknown", "floor": 3}


def test_and_from_the_later_part_of_a_fact_that_was_split(ana):
    chat = ana.thread()
    said = [
        chat.add(city, created_at=days_ago(age)) for city, age in (("Paris", 9), ("Paris", 3), ("Rome", 6))
    ]
    for source, metadata in zip(said, ({"street": "Rue Coing"}, None, None), strict=True):
        ana.facts.remember(source.content, key="home", source=source, metadata=metadata)
    chat.remove(said[0].id)
    assert [(fact.content, fact.metadata) for fact in ana.facts.history()] == [("Rome", {}), ("Paris", {})]


def test_and_when_its_author_is_erased_or_its_thread_handed_over(store):
    store.for_user("ana", spaces=["team"]).space("team").facts.remember("Ships Friday", metadata={"ana": 1})
    store.space("team").facts.remember("Ships Friday", metadata={"bo": 1})
    for name in ("ana", "bo"):
        store.facts.remember("Likes tea", source=store.thread(name).add("tea"), metadata={name: 1})
    store.thread("ana").set(user_id="ana")
    assert store.for_user("ana").facts.current()[0].metadata == {"ana": 1}
    store.erase(user_id="ana")
    assert [fact.metadata for fact in store.facts.history()] == [{"bo": 1}] * 2


def test_a_copy_outlasts_its_thread_unless_the_facts_go_too(store, ana):
    storage = MemoryStorage(store=store)
    storage.recover_memory("clerk")
    for user, name in ((store.for_user("bo"), "his"), (ana, "kept"), (ana, "gone")):
        storage.add(user.thread(name).add(name.replace("his", "gone"), id="kept" if name == "kept" else "1"))
    ana.thread("kept").delete()
    ana.thread("gone").delete(facts=True)
    assert [(m.content, m.user_id) for m in storage.recover_memory("clerk")] == [
        ("gone", "bo"),
        ("kept", "ana"),
    ]


def test_expiry_revives_nothing_even_if_the_expired_message_is_removed_or_replaced(store, ana):
    chat = ana.thread()
    for name in ("swept", "removed", "replaced"):
        ana.facts.remember(f"Old {name}", key=name, valid_from=days_ago(9))
        chat.add(name, id=name, created_at=days_ago(2))
    store.learn(lambda batch: Learned([NewFact("New", m, key=m.id) for m in batch.messages]))
    for message in chat.messages():
        chat.update(message.id, expires_at=days_ago(1))
    chat.remove("removed")
    chat.add("again", id="replaced")
    store.maintain()
    assert (known(store), len(store.facts.history())) == ([], 3)


def test_a_reply_that_comes_afterwards_is_hidden_too_and_one_to_another_user_is_not(store, ana):
    room, storage = store.space("room"), MemoryStorage(store=store)
    storage.recover_memory("clerk")
    storage.add(said := ana.thread("chat").add("I am pregnant"))
    ana.facts.forget(ana.facts.remember("Is pregnant", source=said).id)
    ana.thread("chat").add_many([reply("Pregnant, how nice"), "Bye", reply("Bye now")])
    store.learn(each_turn)
    assert (recalled(ana), ana.thread("chat").summary().text) == (["Bye", "Bye now"], "Bye Bye now")
    assert storage.recover_memory("clerk") == []
    turns = room.thread().add_many(
        [Message("pregnant", user_id="ana"), Message("Prune?", user_id="bo"), reply("Yes")]
    )
    room.facts.forget(room.facts.remember("Ana is pregnant", source=turns[0]).id)
    assert recalled(room, "prune yes") == ["Prune?", "Yes"]


def test_a_message_that_more_owners_cite_than_there_are_locks(store, monkeypatch):
    monkeypatch.setattr(holding, "MOST_OWNERS", 3)
    said = store.thread("handbook").add("Refunds take 30 days")
    for number in range(8):
        store.facts.remember("Waits for a refund", user_id=str(number), key="refund", source=said)
    with store.transaction() as atomic:
        atomic.thread("handbook").remove(said.id)
        # Citus has advisory locks of its own, with a higher objsubid.
        held = (
            "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND objsubid <= 2 AND pid = pg_backend_pid()"
        )
        assert len(atomic.sql(held)) <= 1
    assert known(store) == []
