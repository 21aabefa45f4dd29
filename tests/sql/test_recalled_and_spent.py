"""What each reply was given, and what was spent, through deleting, erasing, export and import."""

import json
from asyncio import Barrier, gather, run

import pytest

from pgmemory import InvalidInput, Message
from pgmemory.agents import (
    AgentThread,
    AggregateContextProvider,
    ChatMessageStore,
    MemoryProvider,
    build_prompt,
)
from pgmemory.learning import Learned
from pgmemory.transfer import export, import_files
from tests.support import PAST

USAGE = {"model": "small", "usage": {"input_tokens": 100, "output_tokens": 5}, "role": "assistant"}


def given(store):
    columns = "thread_id, seq, rank, fact_id, source_thread_id, source_seq"
    return [
        tuple(row.values())
        for row in store.sql(f"SELECT {columns} FROM pgmemory.recalled_memories ORDER BY 1, 2, 3")
    ]


def kept(store):
    return str(store.sql("SELECT memories FROM pgmemory.recalls WHERE namespace = %s", [store.namespace]))


def spent(store):
    rows = store.sql("SELECT user_id, space_id, sum(input_tokens) FROM pgmemory.token_usage GROUP BY 1, 2")
    return {(row["user_id"], row["space_id"]): row["sum"] for row in rows}


@pytest.fixture
def ana(store):
    ana = store.for_user("ana")
    ana.thread("old").add("kiwi jam", id="1")
    ana.thread("other").add("plum", id="1")
    ana.fact = ana.facts.remember("Is deaf").id
    return ana


def expected(ana, seq=2):
    return [("t", seq, 1, ana.fact, None, None), ("t", seq, 2, None, "old", 1)]


@pytest.mark.parametrize("how", ["add", "add_many", "many", "record", "again"])
def test_a_reply_keeps_references_to_what_it_was_given(store, ana, how):
    thread, found, reply = ana.thread("t"), ana.recall("kiwi"), Message("Yes", role="assistant")
    earlier = [Message("Hello", role="assistant") for _ in range(20 * (how == "many"))]
    if how in ("add", "again"):
        thread.add("Any?")
        for _ in range(1 + (how == "again")):
            thread.add(reply, recalled=found)
    else:
        (thread.record if how == "record" else thread.add_many)([*earlier, "Any?", reply], recalled=found)
    assert given(store) == expected(ana, len(earlier) + 2)
    assert "kiwi" not in kept(store)
    thread.remove(reply.id)
    assert given(store) == []
    with pytest.raises(InvalidInput, match="recalled"):
        thread.add("Yes", recalled=found.text)


def test_a_source_that_is_gone_leaves_no_name_and_is_not_taken_for_another(store):
    team = store.for_user("ana", spaces=["team"]).space("team")
    team.thread("of-ana").add("kiwi jam", id="1")
    bob = store.for_user("bob", spaces=["team"])
    bob.thread("t").add("Yes", role="assistant", recalled=bob.recall("kiwi"))
    store.erase(user_id="ana")
    store.thread("of-ana", user_id="cy").add("plum", id="1")
    assert given(store) == [("t", 1, 1, None, None, None)]
    assert "ana" not in kept(store)


@pytest.mark.parametrize(
    "how", ["invoked", "agent thread", "invoked first", "plain add", "two providers", "no id"]
)
def test_a_provider_records_what_it_gave(store, ana, how):
    memory, thread = MemoryProvider(ana), ana.thread("t")
    provider = (
        AggregateContextProvider([memory, MemoryProvider(ana, max_tokens=0)])
        if how == "two providers"
        else memory
    )
    agent = AgentThread(message_store=ChatMessageStore(thread), context_provider=provider)
    question, answer = Message("kiwi"), Message("Yes", role="assistant")

    async def turn():
        if how in ("invoked", "no id"):
            named = {"thread_id": "t"} if how == "invoked" else {}
            await memory.thread_created("t")
            await memory.invoking(question, **named)
            await memory.invoked(question, answer, **named)
            return
        await agent.on_new_messages(question)
        await build_prompt(agent, max_tokens=2000)
        if how == "invoked first":
            await provider.invoked(question, answer, thread_id="t")
        await (ana.aio.thread("t").add if how == "plain add" else agent.on_new_messages)(answer)
        await provider.invoked(question, answer, thread_id="t")
        await agent.on_new_messages(["kiwi", Message("Recalled nothing", role="assistant")])

    run(turn())
    assert given(store) == expected(ana)


def test_conversations_that_say_the_same_words_at_once_keep_their_own(store, ana):
    memory, both = MemoryProvider(ana), Barrier(2)

    async def chat(fruit):
        await memory.thread_created(f"about {fruit}")
        await memory.invoking([f"Any {fruit}?", Message("Shall I look?", role="assistant"), "Yes"])
        await both.wait()
        await memory.invoked("Yes", None, ConnectionError())
        await memory.invoked("Yes", "Done")

    async def at_once():
        await gather(chat("kiwi"), chat("plum"))

    run(at_once())
    assert [(row[0], row[4]) for row in given(store) if row[4]] == [
        ("about kiwi", "old"),
        ("about plum", "other"),
    ]


def test_a_request_that_is_answered_again_without_a_recall_has_no_record(store, ana):
    agent = AgentThread(message_store=ChatMessageStore(ana.thread("t")), context_provider=MemoryProvider(ana))
    for recalls in True, False:
        run(agent.on_new_messages("kiwi"))
        if recalls:
            run(build_prompt(agent, max_tokens=2000))
        run(agent.on_new_messages(Message("Yes", role="assistant")))
    assert given(store) == expected(ana)


def test_what_was_spent_outlasts_its_messages_and_its_owner(store, db):
    ana, team = store.for_user("ana"), store.space("team")
    first = ana.thread("t").add("a", **USAGE)
    for text in "bcd":
        ana.thread("t").add(text, **USAGE)
    ana.thread("u").add("e", expires_at=PAST, **USAGE)
    team.thread("s").add("f", **USAGE)
    store.learn(lambda batch: Learned(usage={"input_tokens": 7}))
    whole = {("ana", None): 500, (None, "team"): 100}
    for delete in (
        lambda: ana.thread("t").remove(first.id),
        lambda: ana.thread("t").add(first),  # which then counts once
        lambda: db.execute(
            "DELETE FROM pgmemory.messages WHERE namespace = %s AND content = 'b'", [store.namespace]
        ),
        store.maintain,
        ana.thread("t").delete,
    ):
        delete()
        assert spent(store) == whole
    assert (store.stats(user_id="ana")["learning_tokens"], store.stats()["learning_tokens"]) == (7, 14)
    store.erase(user_id="ana")
    store.erase(space_id="team")
    assert (spent(store), store.stats(user_id="ana")["learning_tokens"]) == ({(None, None): 600}, 0)
    assert store.stats()["learning_tokens"] == 14
    store.erase(whole_namespace=True)
    assert (spent(store), store.stats()["learning_tokens"]) == ({}, 0)


def test_both_go_through_an_export(store, ana, tmp_path):
    ana.thread("t").add("Any?")
    ana.thread("t").add("Yes", recalled=ana.recall("kiwi"), **USAGE)
    ana.thread("u").add("expired", expires_at=PAST, **USAGE)
    ana.thread("v").add("deleted", **USAGE)
    ana.thread("v").delete()
    export(store, tmp_path / "all.jsonl")
    for _ in range(2):
        import_files(
            copy := store.with_namespace(f"{store.namespace} copy"),
            tmp_path / "all.jsonl",
            thread_prefix="x/",
        )
    assert given(copy) == [("x/t", 2, 1, ana.fact, None, None), ("x/t", 2, 2, None, "x/old", 1)]
    assert spent(copy) == spent(store) == {("ana", None): 300}


def test_stats_for_one_user(store, ana, cli):
    ana.thread("t").add("Yes", sent_from="guide", **USAGE)
    store.for_user("bob").thread().add("No", sent_from="other", **USAGE)
    shown = json.loads(cli("stats", "--user", "ana", "--json").stdout)
    assert (shown["threads"], shown["messages"], shown["facts"], shown["users"]) == (3, 3, 1, 1)
    assert ([row["agent"] for row in shown["top_agents"]], shown["tokens"][0]["input_tokens"]) == (
        ["guide"],
        100,
    )
