import json
import re
from asyncio import run

import pytest
from pydantic import BaseModel

from pgmemory import InvalidInput, LongTermContext, Message, WorkingContext
from pgmemory.agents import AgentThread, ChatMessageStore, Context, MemoryProvider, build_prompt
from pgmemory.models.window import estimate_tokens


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
    system, block, *rest = run(build_prompt(agent, max_tokens=500, instructions="Be brief.", **contexts))
    assert system == {"role": "system", "content": "Be brief.\n\n# Current Goal\nBook\n\n# Observation\nRain"}
    assert (block["role"], "quiet hotel" in block["content"]) == ("user", True)
    assert "Find a hotel" not in block["content"]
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
        assert not any(f'"{message["content"]}"' in chat[-2]["content"] for message in chat[:-2])
        with_memories += "<memories>" in chat[-2]["content"]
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


def texts(chat):
    return [message["content"] for message in chat]


@pytest.mark.parametrize("own_store", [False, True])
def test_the_rules_and_the_request_stay_and_older_exchanges_give_way_whole(thread, own_store):
    thread.add_many([Message("Rule", role="system"), Message("More", role="developer")])
    for n in range(4):
        thread.add_many(
            [f"Ask {n}", call(f"c{n}"), result(f"c{n}", f"r{n}"), Message(f"Say {n}", role="assistant")]
        )
    thread.add_many(["Last", *(each for n in range(6) for each in (call(f"d{n}"), result(f"d{n}", f"s{n}")))])

    class Listed:
        async def list_messages(self):
            return thread.messages()

        add_messages = list_messages

    everything, lengths = texts(run(build_prompt(thread, max_tokens=5000))), set()
    for budget in range(52, 480, 7):
        chat = run(build_prompt(Listed() if own_store else thread, max_tokens=budget, count_tokens=len))
        said = texts(chat)
        assert size(chat) <= budget
        assert said[:2] == ["Rule", "More"]
        assert chat[2]["role"] == "user"
        assert said[3:] == everything[3 - len(said) :]
        assert said[2] in ("Last", everything[2 - len(said)])
        lengths.add(len(chat))
    assert (min(lengths), max(lengths), len(lengths) > 3) == (5, 31, True)


def test_every_result_of_a_call_is_kept(thread):
    thread.add_many(
        [call("x", "x"), result("x", "a"), result("x", "b"), call("y"), result("y", "c"), result("y", "d")]
    )
    assert texts(run(build_prompt(thread, max_tokens=500))) == [None, "a", "b", None, "c", "d"]


def test_reasoning_and_empty_items_are_not_speech(thread):
    thread.add_many(
        ["Hi", Message("Hm", role="assistant", cause_by="reasoning"), Message(role="assistant"), "Well?"]
    )
    assert texts(run(build_prompt(thread, max_tokens=500))) == ["Hi", "Well?"]


def test_no_repr_reaches_a_prompt(thread):
    class Task(BaseModel):
        title: str

    goals = LongTermContext(past_tasks=[Task(title="Pack"), {"next": Task(title="Go")}, Message("Hi")])
    steps = [WorkingContext(observation="Shut"), Task(title="Open")]
    [system] = run(build_prompt(thread, max_tokens=500, long_term=goals, working=steps))
    assert system["content"].splitlines() == [
        "# Past Tasks", '- {"title": "Pack"}', '- {"next": {"title": "Go"}}', "- user: Hi", "",
        "# Observation", "Shut", "", "# Title", "Open",
    ]  # fmt: skip
    with pytest.raises(InvalidInput, match="__str__"):
        run(build_prompt(thread, max_tokens=500, working=object()))


def test_a_prompt_that_left_steps_out_is_not_stored_again(store):
    thread = store.thread("t", user_id="ana")
    thread.add_many(["Go", *(each for n in range(30) for each in (call(f"c{n}"), result(f"c{n}")))])
    chat = run(build_prompt(thread, max_tokens=100))
    run(MemoryProvider(store, user_id="ana").invoked(chat, "Done", thread_id="t"))
    assert len(chat) < 20
    assert thread.count() == 62


@pytest.mark.parametrize(
    "text",
    [
        "2024-05-17,31.5,911\n" * 9,
        "1 2 3 4 5 6 7 8 9",
        "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
        "123e4567-e89b-12d3-a456-426614174000",
        '{"a":[1,2],"b":{"c":null,"d":"x"}}',
    ],
)
def test_the_estimate_errs_high_where_tokenizers_cut_finely(text):
    pieces = len(re.findall(r"\d{1,3}|[a-z]+|[^\w\s]+|\n| (?=\d)", text))
    assert pieces <= estimate_tokens(text) <= 2 * pieces


def test_the_estimate_of_prose_is_a_token_for_four_characters():
    assert estimate_tokens("Please book me a quiet hotel near Washington Square.") == 13


@pytest.mark.parametrize("role", ["function", "critic"])
def test_the_users_request_and_instructions_after_a_greeting_are_kept(thread, role):
    opening = [Message("Hello", role="assistant"), Message("Be brief", role="system")]
    thread.add_many([*opening, "Request", Message("w " * 300, role="assistant"), Message("Fine", role=role)])
    assert [m["content"] for m in run(build_prompt(thread, max_tokens=60))] == ["Be brief", "Request", "Fine"]


def test_a_hosted_tools_output_is_not_the_assistants_speech(thread):
    thread.add_many(["Request", call("c1").model_copy(update={"content": "42", "cause_by": "find"})])
    assert [m["content"] for m in run(build_prompt(thread, max_tokens=100))] == ["Request"]


def test_calls_and_results_that_were_stored_as_parts_are_sent_as_such(thread, db):
    thread.add("Weather?")
    for role, block in {
        "assistant": {"type": "tool_use", "id": "t1", "name": "weather", "input": {}},
        "user": {"type": "tool_result", "tool_use_id": "t1", "content": "sunny"},
    }.items():
        adding = "SELECT pgmemory.add_message(%s, %s, %s, NULL, parts => %s)"
        db.execute(adding, [thread.namespace, thread.id, role, json.dumps([block])])
    thread.add("It is sunny", role="assistant")
    _, asked, answered, _ = run(build_prompt(thread, max_tokens=4000))
    assert asked["tool_calls"][0]["function"]["name"] == "weather"
    assert answered == {"role": "tool", "content": "sunny", "tool_call_id": "t1"}
