import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

import pgmemory
from pgmemory import Conflict, InvalidInput, Message
from pgmemory.agents import AgentThread, ChatMessageStore, MemoryProvider, build_prompt
from pgmemory.integrations.openai_agents import PgSession
from tests.support import contents
from tests.transcripts.support import LONG, call, chat, held, result


@pytest.mark.parametrize("ids", [False, True])
@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        ("q1 | q1 | q1 a1 | q1 a1 | q1 a1 q2", "q1 a1 q2"),
        ("q1 a1 q2 a2 | q1 a1", "q1 a1 q2 a2"),
        ("q1 a1 | q2 a2", "q1 a1 q2 a2"),
        ("q1 a1 q2 a2 | q2 a2 q3 | a2 q3 a3", "q1 a1 q2 a2 q3 a3"),
        ("q1 a1 q2 a2 q3 a3 | q1 a1 q3 a3 q4", "q1 a1 q2 a2 q3 a3 q4"),
        ("q1 a1 q2 a2 | q1 a2 q3", "q1 a1 q2 a2 q3"),
        (f"{LONG} a1 q2 a2 | {LONG} q3", f"{LONG} a1 q2 a2 q3"),
        ("q1 a1 q2 a2 | q-summary q2 a2 q3 | q-summary q2 a2 q3 a3", "q1 a1 q2 a2 q3 a3"),
        ("q1 a1 q2 a2 | q1 a1 q3", "q1 a1 (q2) (a2) q3"),
        ("q1 a1 q2 a2 | q1 a1 q2", "q1 a1 q2 (a2)"),
        ("q1 a1 q2 a2 | q1 a1 q2 a3", "q1 a1 q2 (a2) a3"),
        (f"{LONG} a1 | {LONG} | {LONG} a2", f"{LONG} (a1) a2"),
        ("q1 a1 q2 a2 | q1 a1 q3 a3 | q1 a1 q2 a2 q4", "q1 a1 q2 a2 (q3) (a3) q4"),
        ("q1 a1 q2 a2 | q1 a1 q3 a3 | q1 a1 q2 a2 | q1 a1 q3 a3", "q1 a1 (q2) (a2) q3 a3"),
        ("s1 q1 a1 | s1 q1 a1 q2 a2 | s2 q1 a1 q2 a2 q3 | s2 q3 a3", "s1 q1 a1 q2 a2 s2 q3 a3"),
    ],
)
def test_the_thread_follows_its_client(thread, sent, expected, ids):
    for words in sent.split("|"):
        thread.record(chat(words, ids))
    assert held(thread) == expected


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        ("q-yes a-ok | q-yes", "q-yes a-ok q-yes"),
        ("q1 a-ok | q2 a-ok", "q1 a-ok q2 a-ok"),
        ("q1 a-ok | q1 a-ok q2 a-ok q3", "q1 a-ok q2 a-ok q3"),
        ("q1 a1 q2 a-ok | q1 a1 q3 a-ok", "q1 a1 (q2) (a-ok) q3 a-ok"),
        ("q-yes a-ok q-yes a-ok | q-yes a-ok q-no", "q-yes a-ok q-yes a-ok q-no"),
        (f"{LONG} a1 q2 a2 | {LONG}", f"{LONG} a1 q2 a2 {LONG}"),
        ("q1 a1 q2 a2 q3 a3 | q1 a1 q4 a2 q3 a3", "q1 a1 (q2) (a2) (q3) (a3) q4 a2 q3 a3"),
    ],
)
def test_words_that_repeat_lose_no_turn(thread, sent, expected):
    for words in sent.split("|"):
        thread.record(chat(words))
    assert held(thread) == expected


def test_other_ids_are_other_turns_and_what_add_stored_is_known_by_its_words(thread):
    thread.add_many(chat("q1 a1"))
    assert contents(thread.record(chat("q1 a1 q2", ids=True))) == ["q2"]
    assert contents(thread.record([{"id": "other", "role": "user", "content": "q2"}])) == ["q2"]


def test_results_come_in_any_order_and_a_client_may_leave_steps_out(thread):
    opening = [*chat("q1"), call("x", "y")]
    thread.record([*opening, result("y")])
    thread.record([*opening, result("x")])
    assert thread.record([*opening, result("x"), result("y"), *chat("a1")]) == thread.messages(last=1)
    thread.record([*opening, result("x", "[cleared]"), result("y"), *chat("a1 q2 a2")])
    thread.record(chat("q1 a1 q2 a2 q3"))
    assert held(thread) == "q1  y x a1 q2 a2 q3"
    thread.record([*opening, result("x", "again")])
    assert contents(thread.window()) == ["q1", "", "y", "again"]


def test_a_withdrawn_turn_reaches_no_model_and_still_cost_its_tokens(store, call):
    ana = store.for_user("ana")
    thread, reply = (
        ana.thread("t"),
        {"role": "assistant", "content": "Paid Kit", "usage": {"input_tokens": 7}},
    )
    asked = thread.record([*chat("q1 a1"), "Pay Kit", reply])[2]
    ana.facts.remember("Pays Kit", source=asked)
    thread.record([*chat("q1 a1"), "Pay Lee"])
    reads = [
        thread.window(),
        thread.exchanges(500),
        asyncio.run(build_prompt(thread, max_tokens=500)),
        asyncio.run(ChatMessageStore(thread).list_messages()),
        asyncio.run(PgSession("t", ana).get_items()),
        pgmemory.Memory(thread).get(),
        ana.recall("Pay Kit").text,
        ana.search("Pay Kit"),
        ana.similar("Pay Kit"),
        call("search", "Pay Kit"),
    ]
    assert [("Lee" in str(read), "Kit" in str(read)) for read in reads] == [(True, False)] * len(reads)
    assert store.sql("SELECT input_tokens FROM pgmemory.token_usage") == [{"input_tokens": 7}]


def test_a_turn_that_stands_again_is_learned_again(store):
    thread, seen = store.for_user("ana").thread("t"), []

    def learner(batch):
        seen.extend(contents(batch.messages) if batch.needs_facts else [])
        return pgmemory.learning.Learned()

    for words in ("q1 a1 q2", "q1 a1 q3", "q1 a1 q2"):
        thread.record(chat(words))
        store.learn(learner)
    assert seen == ["q1", "a1", "q2", "q3", "q2"]


def test_recalls_block_is_never_stored_or_searched_for(store):
    ana = store.for_user("ana")
    ana.facts.remember("Is allergic to peanuts", pinned=True)
    ana.thread().add("My parrot is Kiwi")
    block, own = ana.recall("Dinner?").text, "<memories>\n- my own tag\n</memories>"
    sent = [{"role": "system", "content": f"Be kind\n\n{block}"}, block, f"{block}\n\nDinner?", own]
    assert contents(ana.thread("t").record(sent)) == ["Be kind", "Dinner?", own]
    asyncio.run(MemoryProvider(ana).invoked([block, "Lunch?"], "Soup", thread_id="p"))
    assert contents(ana.thread("p").messages()) == ["Lunch?", "Soup"]
    assert ana.recall([ana.recall("parrot").text, "Train times?"]).hits == []


def test_a_message_that_cannot_be_stored_leaves_a_placeholder(thread):
    sent = [
        *chat("q1"),
        call("x"),
        result("x", b"\xff"),
        {"role": "assistant", "content": "a" * 2**25},
        *chat("q2"),
    ]
    for _ in range(2):
        thread.record(sent)
    _, _, answer, reply, _ = thread.messages()
    assert (answer.tool_call_id, reply.role) == ("x", "assistant")
    assert "left out: content" in answer.content
    assert "over the limit" in reply.content
    for bad, cause in (
        ([3], r"messages\[0\]"),
        ("q1", "list of messages"),
        ([{"text": "q1"}], "no field 'text'"),
    ):
        with pytest.raises(InvalidInput, match=cause):
            thread.record(bad)


def test_it_keeps_to_its_owner_and_leaves_other_peoples_turns(store):
    store.for_user("ana").thread("t").record(chat("q1"))
    with pytest.raises(Conflict):
        store.for_user("bo").thread("t").record(chat("q1"))
    ana, bo = (store.for_user(name, spaces=["team"]).space("team").thread("s") for name in ("ana", "bo"))
    ana.record(chat("q1 a1 q-yes"))
    bo.record(chat("q-yes"))
    ana.record(chat("q1 a1 q2"))
    assert held(ana) == "q1 a1 (q-yes) q-yes q2"


def test_two_agents_conversations_in_one_thread_leave_each_other_alone(store):
    first, second = (store.thread("t", agent_id=name) for name in ("one", "two"))
    first.record(chat("q1 a1"))
    second.record(chat("q2 a2"))
    first.record(chat("q1 a1 q3"))
    assert held(first) == "q1 a1 q2 a2 q3"


def test_clients_that_retry_at_once_store_a_turn_once(store, thread):
    with ThreadPoolExecutor(6) as pool:
        added = list(pool.map(thread.record, [chat("q1 a1 q2")] * 12))
    assert (sum(map(len, added)), asyncio.run(store.aio.thread("t").record(chat("q1 a1 q2")))) == (3, [])


@pytest.mark.parametrize("kind", ["ids", "words", "repeated words"])
def test_a_long_conversation_goes_on_and_forks_far_back(url, namespace, kind):
    words = [f"{role}{'' if kind == 'repeated words' else n}" for n in range(400) for role in "qa"]
    sent = chat(" ".join(words), kind == "ids")
    with pgmemory.connect(url, namespace=namespace, embedder=None) as store:
        thread = store.thread("t")
        assert [len(thread.record(sent[:size])) for size in (300, 798, 800, 800)] == [300, 498, 2, 0]
        if kind != "repeated words":
            for size in (500, 20):
                thread.record([*sent[:size], f"Another way at {size}"])
                assert contents(thread.window()) == [*words[:size], f"Another way at {size}"]
            thread.record(sent)
        assert contents(thread.window()) == words


def test_a_provider_records_a_history_that_comes_with_the_request(store):
    memory = MemoryProvider(store, user_id="ana")
    thread = AgentThread(context_provider=memory)
    for request, reply in (("q1", "a1"), ("q1 a1 q2", "a2"), ("q1 a1 q3", "a2")):
        asyncio.run(memory.invoked(chat(request), reply))
    asyncio.run(thread.on_new_messages(Message("q4")))
    assert held(store.thread(thread.id)) == "q1 a1 (q2) (a2) q3 a2 q4"


def test_rating_a_withdrawn_reply_does_not_bring_it_back(thread):
    bad = thread.record(chat("q1 a1 q2 a-bad"))[-1]
    thread.record(chat("q1 a1 q2 a-good"))
    thread.update(bad.id, metadata={"rating": "down"})
    assert held(thread) == "q1 a1 q2 (a-bad) a-good"


def test_a_bad_detail_costs_no_text_and_a_placeholder_edits_nothing(thread):
    asked, reply = chat("q1 a1", ids=True)
    thread.record([asked, reply | {"metadata": "odd", "usage": {"total_tokens": 5}}])
    thread.record([asked, reply | {"content": 3}])
    assert (held(thread), thread.get("a1").payload["given_usage"]) == ("q1 a1", {"total_tokens": 5})


def test_steps_that_only_the_server_has_stay(thread):
    thread.record(chat(LONG))
    thread.add_many([call("x"), result("x")])
    thread.record(chat(f"{LONG} a1"))
    assert held(thread) == f"{LONG}  x a1"


def test_an_instruction_that_returns_is_the_latest_again(thread):
    for words in ("s1 q1 a1", "s2 q1 a1 q2 a2", "s1 q1 a1 q2 a2 q3", "s1 q1 a1 q2 a2 q3 a3"):
        thread.record(chat(words))
    assert held(thread) == "s1 q1 a1 s2 q2 a2 s1 q3 a3"


def test_a_provider_stores_a_retried_turn_once(store):
    memory = MemoryProvider(store, user_id="ana")
    for request, reply in (("q1", None), ("q1", "a1"), ("q1 a1 q2", "a2"), ("q1 a1 q2", "a2")):
        asyncio.run(memory.invoked(chat(request), reply, thread_id="t"))
    assert held(store.thread("t")) == "q1 a1 q2 a2"


def test_text_that_only_begins_like_a_block_is_stored_as_it_is(thread):
    """Each line can be read in several ways, which must not be tried in every combination."""
    text = "<memories>\n" + '- a: "b: "c: "\n' * 60 + "- " + ': "' * 100_000
    assert contents(thread.record([text])) == [text]
