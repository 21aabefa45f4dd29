import asyncio
import json
import math
import random

import pytest
from agents import Agent, Runner, SQLiteSession, function_tool, set_tracing_disabled
from agents.memory import Session
from agents.testing import ScriptedModel, assistant_message, function_call

from pgmemory import Conflict, InvalidInput
from pgmemory.integrations.openai_agents import PgSession
from tests.support import contents

set_tracing_disabled(True)

IMAGE = {"type": "input_image", "image_url": "data:image/png;base64,AAAA"}
ITEMS = [
    {"role": "user", "content": "yes"},
    {"role": "user", "content": [{"type": "input_text", "text": "what is this?"}, IMAGE]},
    {"role": "developer", "content": "机器学习 \x00 \ud800"},
    {
        "id": "same",
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": "a cat"}],
    },
    {"id": "same", "type": "message", "role": "assistant", "content": [{"type": "refusal", "refusal": "no"}]},
    {
        "type": "reasoning",
        "id": "r1",
        "summary": [{"type": "summary_text", "text": "hm"}],
        "encrypted_content": "x",
    },
    {"type": "function_call", "call_id": "c1", "name": "weather", "arguments": '{"z": 1,  "a": 2}'},
    {"type": "function_call_output", "call_id": "c1", "output": "sunny"},
    {"type": "function_call_output", "call_id": "c1", "output": [IMAGE]},
    {"type": "web_search_call", "id": "w1", "action": {"query": "cats", "score": math.inf}},
    {"type": "computer_call_output", "call_id": "c2", "output": {"type": "computer_screenshot"}},
    {"type": "something_new", "z": 1e30, "a": [None, 1.0, 2**70], "content": 7},
    {},
]


@function_tool
def weather(city: str) -> str:
    return f"It is sunny in {city}"


@pytest.mark.parametrize(("seed", "settings"), [(0, None), (1, None), (2, {"limit": 3})])
def test_it_behaves_as_sqlite_session(store, seed, settings):
    async def compare():
        rng = random.Random(seed)
        oracle = SQLiteSession("s", session_settings=settings)
        for _ in range(150):
            operations = [
                ("add_items", [rng.choices(ITEMS, k=rng.randrange(4))]),
                ("get_items", [rng.choice([None, 0, 1, 5, -1, 10**12])]),
                ("pop_item", []),
                ("clear_session", []),
            ]
            [(name, arguments)] = rng.choices(operations, [8, 6, 4, 0.4])
            ours = PgSession("s", store, session_settings=settings)
            answers = [await getattr(session, name)(*arguments) for session in (ours, oracle)]
            if name == "get_items" and answers[1]:  # ours may reach back for a call or for reasoning
                answers[0] = answers[0][-len(answers[1]) :]
            # As text, so that the order of keys and the types of numbers count too.
            assert json.dumps(answers[0]) == json.dumps(answers[1])
        oracle.close()

    asyncio.run(compare())


@pytest.mark.parametrize("streamed", [False, True])
def test_a_runner_with_a_tool_sends_what_it_sends_with_sqlite_session(store, streamed):
    async def converse(open_session):
        call = function_call("weather", {"city": "Lisbon"}, call_id="c1")
        model = ScriptedModel([[call], [assistant_message("Sunny today")], [assistant_message("No coat")]])
        agent = Agent(name="guide", model=model, tools=[weather])
        for text in ("Weather in Lisbon?", "Do I need a coat?"):
            if streamed:
                async for _ in Runner.run_streamed(agent, text, session=open_session()).stream_events():
                    pass
            else:
                await Runner.run(agent, text, session=open_session())
        return [call.input for call in model.calls]

    oracle = SQLiteSession("trip")
    inputs = asyncio.run(converse(lambda: PgSession("trip", store, user_id="ana", agent_id="guide")))
    assert inputs == asyncio.run(converse(lambda: oracle))
    assert len(inputs[-1]) == 5
    oracle.close()

    _, call, output, *_ = rows = store.messages(thread_id="trip", user_id="ana", agent_id="guide")
    assert [row.role for row in rows] == ["user", "assistant", "tool", "assistant", "user", "assistant"]
    assert [(c.id, c.name, json.loads(c.arguments)) for c in call.tool_calls] == [
        ("c1", "weather", {"city": "Lisbon"})
    ]
    assert (output.tool_call_id, output.content) == ("c1", "It is sunny in Lisbon")
    assert store.messages(cause_by="weather") == [call, output]
    assert contents(store.search("coat", role="assistant", limit=1)) == ["No coat"]


def test_the_content_column_holds_words_and_no_images(store):
    session = PgSession("s", store)
    assert isinstance(session, Session)
    asyncio.run(session.add_items(ITEMS))
    texts = [text for text in contents(session.thread.messages()) if text]
    assert texts == ["yes", "what is this?", "机器学习 \ufffd \ufffd", "a cat", "no", "hm", "sunny"]


def test_it_continues_a_thread_that_others_wrote_or_edited(store, thread):
    session = PgSession(thread.id, store)
    asyncio.run(session.add_items([ITEMS[3], ITEMS[7]]))
    for row in thread.messages():
        thread.update(row.id, content="[removed]")
    thread.add("Hello", role="Human")
    thread.add("Looking", role="assistant", tool_calls=[{"id": "c", "name": "find", "arguments": {"q": 1}}])
    thread.add("Found", role="tool", tool_call_id="c")
    items = [
        {"role": "assistant", "content": "[removed]"},
        {"type": "function_call_output", "call_id": "c1", "output": "[removed]"},
        {"role": "user", "content": "Hello"},
        {"role": "assistant", "content": "Looking"},
        {"type": "function_call", "call_id": "c", "name": "find", "arguments": '{"q": 1}'},
        {"type": "function_call_output", "call_id": "c", "output": "Found"},
    ]
    assert asyncio.run(session.get_items()) == items
    assert asyncio.run(session.get_items(2)) == items[-2:]


def test_another_users_session_never_reaches_the_model(store):
    asyncio.run(PgSession("s", store, user_id="ana").add_items(ITEMS[:1]))
    model, session = ScriptedModel([[assistant_message("hi")]]), PgSession("s", store, user_id="bo")
    for attempt in (Runner.run(Agent(name="a", model=model), "hi", session=session), session.pop_item()):
        with pytest.raises(Conflict):
            asyncio.run(attempt)
    assert not model.calls
    assert store.count() == 1


@pytest.mark.parametrize("bad", ["text", {"role": "user", "content": object()}])
def test_a_batch_with_a_bad_item_adds_nothing(store, bad):
    with pytest.raises(InvalidInput, match=r"items\[1\]"):
        asyncio.run(PgSession("s", store).add_items([ITEMS[0], bad]))
    assert store.count() == 0


def test_a_missing_session_id_or_a_path_for_a_store_is_refused(store):
    for arguments in [(None, store), ("s", "sessions.db")]:
        with pytest.raises(InvalidInput):
            PgSession(*arguments)


def test_a_session_that_a_user_took_over_is_refused_to_others(store):
    asyncio.run(PgSession("s", store.aio).add_items(ITEMS[:1]))
    store.thread("s").set(user_id="ana", title="After logging in")
    assert asyncio.run(PgSession("s", store, user_id="ana").get_items()) == ITEMS[:1]
    with pytest.raises(Conflict):
        asyncio.run(PgSession("s", store, user_id="bo").get_items())


@pytest.mark.parametrize(("limit", "count"), [(1, 1), (2, 62), (40, 62), (62, 62), (63, 63)])
def test_a_limit_parts_no_output_from_its_call_and_no_call_from_its_reasoning(store, limit, count):
    calls = [{"type": "function_call", "call_id": str(n), "name": "f", "arguments": "{}"} for n in range(30)]
    outputs = [{"type": "function_call_output", "call_id": str(n), "output": "x"} for n in range(30)]
    items = [ITEMS[0], ITEMS[0], ITEMS[5], *calls, *outputs, ITEMS[3]]
    session = PgSession("s", store)
    asyncio.run(session.add_items(items))
    assert asyncio.run(session.get_items(limit)) == items[-count:]


def test_pop_item_removes_only_the_item_that_it_gives(store, thread):
    thread.add("Looking", role="assistant", tool_calls=[{"id": i, "name": "find"} for i in "xy"])

    async def drain(session):
        items = await session.get_items()
        while items:
            assert await session.pop_item() == items.pop()
            assert await session.get_items() == items
        session.close()
        await session.close()
        return await session.pop_item()

    assert asyncio.run(drain(PgSession(thread.id, store))) is None


def test_a_limit_gives_a_call_that_still_waits(store):
    """The Runner looks for it to recover a write whose reply was lost."""
    calls = [{"type": "function_call", "call_id": name, "name": "pay", "arguments": "{}"} for name in "abc"]
    outputs = [{"type": "function_call_output", "call_id": name, "output": "paid"} for name in "bc"]
    session = PgSession("waiting", store)
    asyncio.run(session.add_items([{"role": "user", "content": "Pay"}, *calls, *outputs]))
    assert asyncio.run(session.get_items(1)) == [*calls, *outputs]
