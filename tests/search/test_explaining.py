"""`recall(explain=True)` and `pgmemory recall`."""

import json

import pytest

from pgmemory import Message


def reasons(found):
    return {each.text: (each.included, each.reason) for each in found.considered}


def test_it_gives_the_same_block_and_a_reason_for_each_line_and_near_miss(real_store):
    ana, request = real_store.for_user("ana"), "Draft a note to my manager."
    for text in "My manager is Priya.", "The kettle is broken.", "After the reorg I report to Tom.":
        ana.thread().add(text)
    ana.facts.remember("Is deaf", pinned=True)
    for city in "Paris", "Lisbon":
        ana.facts.remember(f"Lives in {city}", key="home")
    ana.facts.remember("Is retired", valid_from="2099-01-01")
    found = ana.recall(request, explain=True)
    assert (found, ana.recall(request).considered) == (ana.recall(request), [])
    expected = {
        "Is deaf": (True, "pinned"),
        "Lives in Lisbon": (True, "best facts"),
        "After the reorg I report to Tom.": (True, "said it after"),
        "My manager is Priya.": (True, "near the query"),
        "Lives in Paris": (False, "superseded"),
        "Is retired": (False, "not hold yet"),
        "The kettle is broken.": (False, "is over 0.739"),
    }
    given = reasons(found)
    assert {text: (given[text][0], words in given[text][1]) for text, (_, words) in expected.items()} == {
        text: (included, True) for text, (included, _) in expected.items()
    }
    assert [each.included for each in found.considered] == [True] * 4 + [False] * 3


@pytest.mark.parametrize(
    ("query", "options", "words"),
    [
        ("kiwi", {"limit": 1}, "limit of 1"),
        ("kiwi", {"max_tokens": 50}, "no room"),
        ([Message("kiwi jam"), Message("kiwi")], {}, "prompt has it"),
        ("kiwi", {}, "same text"),
    ],
)
def test_what_is_related_but_has_no_place(store, query, options, words):
    for text in "kiwi jam", "kiwi pie", "kiwi pie":
        store.thread().add(text)
    missed = [
        each.reason for each in store.recall(query, explain=True, **options).considered if not each.included
    ]
    assert any(words in reason for reason in missed), missed


def test_a_query_with_no_subject_is_not_said_to_be_near(real_store):
    real_store.thread().add("The kettle is broken.")
    [only] = real_store.recall("What do you know about me?", explain=True).considered
    assert (only.included, "any memory" in only.reason) == (True, True)


def test_what_this_recall_may_not_give_is_named_without_its_text(store):
    ana = store.for_user("ana")
    store.for_user("bob").thread().add("kiwi of bob's")
    store.space("team").thread().add("kiwi of the team's")
    ana.thread(agent_id="other").add("kiwi secret one")
    ana.facts.remember("kiwi secret two", agent_id="other")
    ana.thread("here").add("kiwi secret three")
    ana.facts.forget(ana.facts.remember("Likes it", source=ana.thread().add("kiwi secret four")).id)
    found = ana.recall("kiwi", agent_id="guide", outside="here", explain=True)
    assert [(each.text, each.included) for each in found.considered] == [("", False)] * 4
    assert [
        sum(words in each.reason for each in found.considered) for words in ("agent", "outside", "forgotten")
    ] == [2, 1, 1]


def test_the_command_prints_the_block_and_the_reasons(store, cli):
    store.for_user("ana").thread("t").add("kiwi \x1b[31m\x9b", created_at="2024-05-09T01:00Z")
    store.for_user("ana").facts.remember("Is deaf")
    store.space("team").facts.remember("Buys kiwi")
    printed = cli(
        "recall", "kiwi", "--user", "ana", "--space", "team", "--timezone", "America/Lima", "--explain"
    ).stdout
    assert all(
        words in printed for words in ("- 2024-05-08 user", "Buys kiwi", "t #1", "holds the query's words")
    )
    assert not {"\x1b", "\x9b"} & set(printed)
    assert [
        fact["content"] for fact in json.loads(cli("recall", "--user", "ana", "--json").stdout)["facts"]
    ] == ["Is deaf"]
    assert cli("recall", "kiwi").stdout == ""
