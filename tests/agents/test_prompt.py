from asyncio import run

import pytest

from pgmemory import InvalidInput, LongTermContext, Message, WorkingContext
from pgmemory.agents import AgentThread, ChatMessageStore, Context, MemoryProvider, build_prompt


def call(*ids):
    return Message(
        role="assistant", tool_calls=[{"id": i, "name": "find", "arguments": {"q": "é"}} for i in ids]
    )


def result(call_id, text="found"):
    return Message(text, role="tool", tool_call_id=call_id)


def size(chat):
    calls = [request["function"] for message in chat for request in message.get("tool_calls", [])]
    return sum(4 + len(m["content"] or "") for m in chat) + sum(4 + len("".join(c.values())) for c in calls)


def test_it_assembles_contexts_memory_and_the_window(store, thread):
    store.facts.remember("Likes a quiet hotel", user_id="ana")
    agent = AgentThread(
        message_store=ChatMessageStore(thread), context_provider=MemoryProvider(store, user_id="ana")
    )
    run(agent.on_new_messages(["Find a hotel", call("c1"), result("c1")]))
    contexts = {
        "long_term": LongTermContext(current_goal="Book"),
        "working": WorkingContext(observation="Rain"),
    }
    system, *rest = run(build_prompt(agent, max_tokens=500, instructions="Be brief.", **contexts))
    assert system["role"] == "system"
    assert system["content"].startswith(
        "Be brief.\n\n# Current Goal\nBook\n\n# Observation\nRain\n\n## Memories"
    )
    assert "quiet hotel" in system["content"]
    assert "Find a hotel" not in system["content"]
    request = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"q": "é"}'}}
    assert rest == [
        {"role": "user", "content": "Find a hotel"},
        {"role": "assistant", "content": None, "tool_calls": [request]},
        {"role": "tool", "tool_call_id": "c1", "content": "found"},
    ]


def test_every_budget_is_kept_and_no_call_is_parted_from_its_results(store):
    thread = store.thread(user_id="ana")
    for n in range(8):
        thread.add_many([f"Find hotel {n}", call(f"a{n}", f"b{n}"), result(f"a{n}"), result(f"b{n}")])
    thread.add("Which hotel?")
    memory, with_memories = MemoryProvider(store, user_id="ana"), 0
    for budget in range(30, 900, 23):
        chat = run(
            build_prompt(thread, max_tokens=budget, instructions="Go", memory=memory, count_tokens=len)
        )
        assert size(chat) <= budget
        assert chat[-1]["content"] == "Which hotel?"
        asked = [request["id"] for message in chat for request in message.get("tool_calls", [])]
        assert asked == [message["tool_call_id"] for message in chat if message["role"] == "tool"]
        assert not any(f'"{message["content"]}"' in chat[0]["content"] for message in chat[1:])
        with_memories += "<memories>" in chat[0]["content"]
    assert with_memories > 10


def test_results_follow_their_call_and_an_unanswered_call_is_dropped(thread):
    thread.add_many(
        [call("c", "lost"), "Hurry", result("c", "one"), call("c"), result("c", "two"), call("z")]
    )
    chat = run(build_prompt(thread, max_tokens=500))
    assert [message["content"] for message in chat] == [None, "one", "Hurry", None, "two"]
    assert [request["id"] for request in chat[0]["tool_calls"]] == ["c"]


def test_what_must_be_there_is_never_cut_silently(thread):
    thread.add("word " * 100)
    with pytest.raises(InvalidInput, match="max_tokens=50 cannot hold"):
        run(build_prompt(thread, max_tokens=50))


def test_a_context_that_cannot_fit_is_left_out(thread, caplog):
    thread.add("Hello")
    assert len(run(build_prompt(thread, max_tokens=50, memory=Context("Hint", [Message("Example")])))) == 3
    assert len(run(build_prompt(thread, max_tokens=50, memory=Context("word " * 100)))) == 1
    assert "left out" in caplog.text


def test_an_empty_thread_gives_the_system_message_alone(store):
    chat = run(build_prompt(store.aio.thread(), max_tokens=50, instructions="Go"))
    assert chat == [{"role": "system", "content": "Go"}]
