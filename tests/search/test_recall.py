"""What reaches a prompt: what bears on the query, the pinned facts, and nothing else."""

import asyncio

import pytest

import pgmemory
from pgmemory import InvalidInput, Message, SearchWeights
from pgmemory.agents import MemoryProvider
from pgmemory.prompts import intent
from pgmemory.transfer import export, import_files
from tests.support import WordEmbedder, contents

FILLER = "We talked about lunch, the rain, the new sofa and a holiday. Then we saw the garden."


def reply(text):
    return Message(text, role="assistant")


@pytest.fixture
def ana(real_store):
    ana = real_store.for_user("ana")
    ana.thread("home").add_many(["We moved to Lisbon last spring", reply("A lovely choice.")])
    ana.thread("pet").add_many([reply("What is your dog called?"), "Rex"])
    ana.thread("notes").add_many(["I need a hotel in New York", "Peanuts give me a rash"])
    ana.facts.remember("Works as a nurse")
    return ana


@pytest.mark.parametrize("query", ["How do volcanoes form?", "Explain how a diesel engine works.", ""])
def test_an_unrelated_query_recalls_no_message_though_search_has_a_best_match(ana, query):
    assert ana.recall(query).hits == []
    assert ana.recall(query, max_distance=0.7) == pgmemory.Recalled([], [], "")
    assert bool(ana.search(query)) == bool(query)


def test_what_is_related_is_recalled_with_the_other_speakers_turn_and_no_other_neighbour(ana):
    assert contents(ana.recall("Where is my trip to?").hits)[0] == "I need a hotel in New York"
    assert "Peanuts" not in ana.recall("Where is my trip to?").text
    assert "Rex" in ana.recall("What is the name of my dog?").text
    assert contents(ana.recall("What is my job?").facts) == ["Works as a nurse"]


@pytest.mark.parametrize("query", ["Who won the Super Bowl yesterday?", "What type of rock is basalt?"])
def test_a_date_or_a_common_word_in_a_tool_call_does_not_make_a_query_related(ana, query):
    ana.thread().add(role="assistant", tool_calls=[{"name": "book_flight", "arguments": {"type": "economy"}}])
    assert not ana.recall(query).hits


@pytest.mark.parametrize(
    "query", ["What do you know about me?", "What did we discuss?", "Summarize our conversations"]
)
def test_a_question_about_the_memory_itself_gets_the_best_there_is(ana, query):
    assert all(text in ana.recall(query).text for text in ("nurse", "Lisbon"))


def test_a_pinned_fact_is_given_beside_a_newer_one_of_its_key_within_a_thread_and_whole(store, caplog):
    store.facts.remember("Is deaf", key="access", pinned=True)
    assert contents(store.recall("volcano", within="t").facts) == ["Is deaf"]
    store.facts.remember("Prefers dark mode", key="access", application_id="app")
    assert contents(store.recall("volcano").facts) == ["Is deaf", "Prefers dark mode"]
    long = store.facts.remember(FILLER * 20, pinned=True)
    assert long.content in store.recall("volcano").text
    assert not caplog.text
    assert 600 < len(store.recall("volcano", max_tokens=400).text) < len(long.content)
    assert "do not fit whole" in caplog.text


@pytest.mark.parametrize("word", ["QX7731", "88412", "quokka", "puppy", "Texas"])
@pytest.mark.parametrize("options", [{}, {"max_distance": 0.2}])
def test_a_rare_word_is_enough_however_far_the_meaning(ana, word, options):
    ana.thread().add(f"{FILLER} It was {word}. {FILLER}")
    ana.facts.remember(f"{FILLER} {word}.")
    found = ana.recall(
        f"Could you please remind me whatever became of that {word} business in the end?", **options
    )
    assert sum(word in text for text in contents(found.facts + found.hits)) == 2


def test_one_common_word_is_not_enough_unless_the_model_has_no_known_threshold(real_store, store):
    query = "Why are volcanoes in a garden of stone so hot and dangerous?"
    real_store.thread().add("The invoice for the garden office is overdue, and the bank wants a signature.")
    assert not real_store.recall(query).text
    assert "invoice" in store.recall(query).text
    assert not store.recall("volcanoes").text


def test_an_embedder_can_state_its_threshold(url, namespace):
    embedder = WordEmbedder()
    embedder.max_distance = 0.5
    with pgmemory.connect(url, namespace=namespace, embedder=embedder) as store:
        store.thread().add("it is what it is")
        assert store.recall("what is it").hits


def test_a_named_sender_or_date_is_related(ana):
    ana.thread().add("Tuesday suits me", sent_from="Marta", created_at="2023-05-08")
    assert "Tuesday" in ana.recall("What did Marta say?").text
    assert "Tuesday" in ana.recall("What happened on 8 May 2023?").text


def test_the_query_is_embedded_once(store, embedder, monkeypatch):
    store.thread().add("kiwi")
    store.facts.remember("Likes kiwi")
    asked, embed = [], embedder.embed
    monkeypatch.setattr(embedder, "embed", lambda texts: asked.extend(texts) or embed(texts))
    assert len(store.recall("kiwi fruit").text.splitlines()) == 6
    assert asked == ["kiwi fruit"]


def test_a_pinned_fact_comes_first_in_every_recall_of_its_user(store):
    ana = store.for_user("ana")
    for n in range(30):
        ana.facts.remember(f"Likes kiwi {n}")
    ana.facts.remember("Is deaf", pinned=True)
    store.facts.remember("Is blind", user_id="bo", pinned=True)
    for query in ("kiwi", "volcano", "", [Message("Is deaf")]):
        assert contents(ana.recall(query, limit=1, max_tokens=70).facts)[0] == "Is deaf"
        assert "blind" not in ana.recall(query).text
    assert "Is deaf" in asyncio.run(MemoryProvider(ana).invoking([])).instructions
    assert not store.recall("deaf").text
    assert len(store.recall("volcano", all_users=True).facts) == 2
    with pytest.raises(InvalidInput, match="every user"):
        ana.recall("deaf", all_users=True)


def test_a_pin_outlasts_repeating_superseding_and_export_until_it_is_taken_off(store, tmp_path):
    remember = store.facts.remember
    assert not remember("Speaks German", key="language").pinned
    assert remember("Speaks German", key="language", pinned=True).pinned
    assert remember("Speaks German", key="language").pinned
    assert remember("Speaks Dutch", key="language").pinned
    export(store, tmp_path / "all.jsonl")
    import_files(copy := store.with_namespace(f"{store.namespace} copy"), tmp_path / "all.jsonl")
    assert contents(copy.recall("volcano", max_distance=0).facts) == ["Speaks Dutch"]
    assert not remember("Speaks Dutch", key="language", pinned=False).pinned
    assert not store.recall("volcano", max_distance=0).text
    with pytest.raises(InvalidInput, match="pinned"):
        remember("Speaks Dutch", pinned="no")


def test_of_one_key_the_applications_own_fact_is_recalled_and_otherwise_the_newer(store):
    ana = store.for_user("ana")
    ana.facts.remember("Lives in Rome", key="home", application_id="shop")
    ana.facts.remember("Lives in Paris", key="home", agent_id="planner")
    ana.facts.remember("Moved to Lisbon", key="home")
    assert contents(ana.recall("Paris", agent_id="planner").facts) == ["Moved to Lisbon"]
    assert contents(ana.recall("home", application_id="shop").facts) == ["Lives in Rome"]


def test_a_follow_up_is_recalled_by_the_turns_before_it(ana):
    before = [Message("Find me somewhere to stay in New York"), reply("Shall I look for a room?")]
    assert "I need a hotel" in ana.recall([*before, Message("Yes, do that")]).text
    assert "hotel" not in ana.recall([*before, Message("What is my job?")]).text
    assert "Peanuts" in ana.recall([*before, Message("What about dinner without peanuts?")]).text
    ana.thread("now").add_many(before)
    alone = asyncio.run(MemoryProvider(ana).invoking("Yes, do that", thread_id="now"))
    assert "I need a hotel" in alone.instructions


@pytest.mark.parametrize(
    "text",
    [
        "yes, do that",
        "Book the second one",
        "And for Friday?",
        "why?",
        "How so?",
        "Sounds good to me",
        "Yes, add it to my project",
        "ja, mach das",
        "好的",
    ],
)
def test_follow_ups(text):
    assert intent.is_follow_up(text)


@pytest.mark.parametrize(
    "text",
    [
        "Where do I live?",
        "Explain black holes",
        "Who wrote Hamlet?",
        "Book a table for two tonight",
        "Great Britain visa rules",
        "No one answers the phone",
        "Sounds of the rainforest",
        "Is there a pharmacy nearby?",
        "Plan meals for this week",
        "Who runs IT support?",
    ],
)
def test_requests_that_stand_alone(text):
    assert not intent.is_follow_up(text)


@pytest.fixture
def chat(store):
    """Each short request has a long reply that repeats its words."""
    for n in range(12):
        advice = f"For a parser, mind the parser library and test step {n}. " * 3 + FILLER
        store.thread().add_many([f"My parser has bug {n}", reply(advice)])
    store.thread().add_many(
        ["What should I use for tables?", reply(f"I recommend the camelot library. {FILLER}")]
    )
    return store


def test_long_replies_do_not_crowd_out_what_the_user_said(chat):
    assert {hit.message.role for hit in chat.search("parser library")[1:]} == {"user"}
    plain = chat.search("parser library", weights=SearchWeights(assistant=1))
    assert {hit.message.role for hit in plain} == {"assistant"}


@pytest.mark.parametrize("query", ["Which library did you recommend?", "camelot", "¿camelot era el nombre?"])
def test_what_only_the_assistant_said_is_found(chat, query):
    chat.thread().add(query)
    assert any("I recommend" in text for text in contents(chat.search(query, limit=2)))


def test_an_assistant_that_is_as_brief_as_the_user_is_not_discounted(store):
    store.thread().add_many(["red kite", reply("red fox"), "red sky", reply("red car")])
    assert not any("assistant" in hit.why.boosts for hit in store.search("red kite"))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("which library did you recommend?", True),
        ("the command you gave me", True),
        ("What was your advice?", True),
        ("Summarise our work", True),
        ("Can you suggest a film?", False),
        ("Do you need my address?", False),
        ("What did I tell you before you answered?", False),
        ("Where do we live?", False),
        ("How do I add reCAPTCHA?", False),
        ("What is your favourite film?", False),
        ("Can we discuss my diet?", False),
    ],
)
def test_questions_about_the_assistant(query, expected):
    assert intent.asks_about_assistant(query) == expected
