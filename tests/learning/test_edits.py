"""Editing a turn loses no fact and revives none, and costs the learner little."""

import pytest

from pgmemory import Message
from pgmemory.learning import Ended, Learned, NewFact
from pgmemory.transfer import export, import_files
from tests.forgetting.support import days_ago
from tests.learning.support import Recording, each_turn, known
from tests.support import contents


def diet(batch):
    """It words a fact as the turn does, so an edit can change the wording."""
    facts, ended = [], []
    for turn in batch.messages:
        veggie = [fact.id for fact in batch.facts if "veg" in fact.content]
        facts += [NewFact(word, turn) for word in turn.content.split() if "veg" in word or word == "nuts"]
        ended += [Ended(each, turn) for each in veggie if "meat" in turn.content]
        facts += [NewFact("fish", turn, replaces=each) for each in veggie if "fish" in turn.content]
    return Learned(facts, ended)


@pytest.fixture
def first(store):
    said = store.thread("chat", user_id="ana").add("vegetarian nuts teh", id="first", created_at=days_ago(2))
    store.learn(diet)
    return said


def edit(store, message, text):
    store.thread(message.thread_id).update(message.id, content=text)


@pytest.mark.parametrize("elsewhere", ["chat", "other"])
@pytest.mark.parametrize("later", ["meat", "fish"])
@pytest.mark.parametrize("word", ["vegetarian", "veggie"])
def test_what_a_later_turn_ended_stays_ended_until_that_turn_goes(store, first, word, later, elsewhere):
    ending = store.thread(elsewhere, user_id="ana").add(later)
    store.learn(diet)
    for edits in (["the"], ["th", "the."]):
        for text in edits:
            edit(store, first, f"{word} nuts {text}")
        assert store.learn(diet)["failed"] == 0
        assert known(store) == [*["fish"] * (later == "fish"), "nuts"]
    store.thread(elsewhere).remove(ending.id)
    assert known(store) == ["nuts", word]


@pytest.mark.parametrize(("then", "holds"), [(None, True), ("tofu", True), ("meat!", False)])
def test_the_later_turn_may_change_too_before_the_learner_comes(store, first, then, holds):
    ending = store.thread("chat").add("meat")
    store.learn(diet)
    edit(store, first, "vegetarian nuts")
    edit(store, ending, then) if then else store.thread("chat").pop()
    store.learn(diet)
    assert known(store) == ["nuts", *["vegetarian"] * holds]


@pytest.mark.parametrize("how", ["corrected", "forgotten"])
def test_what_was_corrected_or_forgotten_by_hand_stays_so_also_in_an_export(store, first, tmp_path, how):
    fact = next(fact for fact in store.facts.current() if fact.content == "vegetarian")
    store.facts.forget(fact.id) if how == "forgotten" else store.facts.remember(
        "pescatarian", replaces=fact.id
    )
    edit(store, first, "vegetarian nuts the")
    export(store, tmp_path / "all")
    import_files(copy := store.with_namespace(f"{store.namespace} copy"), tmp_path / "all")
    for each in (store, copy):
        each.learn(diet)
        assert known(each) == ["nuts", *["pescatarian"] * (how == "corrected")]


def test_a_turn_that_is_withdrawn_and_returns_revives_nothing(store):
    chat, opening = store.thread("chat", user_id="ana"), ["Good day", Message("Welcome", role="assistant")]
    chat.record([*opening, "I am vegetarian"])
    store.learn(diet)
    store.thread("other", user_id="ana").add("meat")
    store.learn(diet)
    for last in ("Never mind", "I am vegetarian"):
        chat.record([*opening, last])
        store.learn(diet)
    assert (known(store), contents(store.facts.history())) == ([], ["vegetarian"])


def test_the_words_of_a_fact_that_was_replaced_end_nothing(store):
    facts = store.facts
    cat = facts.remember("cat", replaces=facts.remember("dog", valid_from=days_ago(5)).id)
    facts.remember("dog", valid_from=days_ago(9))  # old news is part of the first
    assert known(store) == ["cat"]
    dog = facts.remember("dog")
    assert (facts.remember("dog"), facts.remember("cat"), known(store)) == (dog, cat, ["cat", "dog"])
    facts.forget(cat.id, restore=True)
    assert contents(facts.history()) == ["dog"]


def test_a_summary_is_kept_whole_however_long(store, thread):
    thread.add_many(["hotels " * 400, "The code is QX7731"])
    store.learn(each_turn)
    assert thread.summary().text.endswith("hotels  The code is QX7731")


@pytest.mark.parametrize("back", [1, 9, 40])
def test_going_back_costs_about_as_many_turns_again(store, thread, back):
    for number in range(0, 120, 2):
        thread.add_many([str(number), str(number + 1)])
        store.learn(lambda batch: Learned(summary=each_turn(batch).summary))
    thread.truncate(after=120 - back)
    assert thread.summary().text.split() == list(map(str, range(thread.summary().through_seq)))
    store.learn(learner := Recording())
    assert thread.summary().text.split() == list(map(str, range(120 - back)))
    assert sum(len(batch.messages) for batch in learner.batches) <= 2 * back


def test_two_edits_in_any_order_keep_the_ending(store, first):
    ending = store.thread("chat").add("meat")
    store.learn(diet)
    edit(store, ending, "meat!")
    edit(store, first, "vegetarian nuts the")
    store.learn(diet)
    assert known(store) == ["nuts"]


@pytest.mark.parametrize("how", ["corrected", "forgotten"])
@pytest.mark.parametrize(("text", "holds"), [("vegeterian nuts teh", []), ("now vegan, nuts", ["vegan,"])])
def test_other_words_for_it_after_a_typo_are_the_same_fact_and_after_a_rewrite_are_not(
    store, first, how, text, holds
):
    fact = next(fact for fact in store.facts.current() if fact.content == "vegetarian")
    store.facts.forget(fact.id) if how == "forgotten" else store.facts.remember("other", replaces=fact.id)
    edit(store, first, text)
    store.learn(diet)
    assert known(store) == ["nuts", *["other"] * (how == "corrected"), *holds]


def test_a_fact_keeps_its_pin_its_chain_and_the_end_of_its_ttl(store):
    def learner(batch):
        return Learned(
            [
                NewFact(word, batch.messages[0], ttl=3600 if word == "away" else None)
                for word in ("away", "dog")
            ]
        )

    said = store.thread("chat").add("teh")
    store.learn(learner)
    away, dog = sorted(store.facts.current(), key=lambda fact: fact.content)
    store.facts.pin(away.id)
    cat = store.facts.remember("cat", replaces=dog.id)
    edit(store, said, "the")
    store.learn(learner, since=days_ago(-1))
    store.facts.forget(cat.id, restore=True)
    again, _ = sorted(store.facts.current(), key=lambda fact: fact.content)
    assert (known(store), again.pinned) == (["away", "dog"], True)
    assert abs(again.expires_at - away.expires_at) < again.created_at - away.created_at


@pytest.mark.parametrize("edited", range(3))
def test_an_edited_turn_is_set_against_the_facts_of_its_time(store, thread, edited):
    def learner(batch):
        word = (turn := batch.messages[0]).content.strip("!")
        dogs = [fact.id for fact in batch.facts if fact.content == "dog"]
        return Learned([NewFact(word, turn, replaces=dogs[0] if word == "cat" else None)])

    said = []
    for text in ("dog", "cat", "dog"):
        said.append(thread.add(text))
        store.learn(learner)
    edit(store, said[edited], said[edited].content + "!")
    store.learn(learner)
    assert known(store) == ["cat", "dog"]
