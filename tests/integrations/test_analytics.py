"""Each adapter fills the columns that its framework knows."""

import asyncio
from datetime import UTC, datetime

import pytest

from tests.integrations.scripted_chat_client import ScriptedClient  # switches telemetry off

# isort: split
import agent_framework as af
from agents import Agent, Runner, Usage, function_tool, set_tracing_disabled
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

from pgmemory.integrations.agent_framework import PgHistoryProvider
from pgmemory.integrations.openai_agents import PgRunHooks, PgSession

set_tracing_disabled(True)

URL = "data:image/png;base64,AAAA"
IMAGE = {"type": "image_url", "image_url": {"url": URL}}


def rows(store, query):
    return [tuple(row.values()) for row in store.sql(f"SELECT {query}")]


def openai_agent():
    @function_tool
    async def slow() -> str:
        await asyncio.sleep(0.2)
        return "fine"

    @function_tool
    def broken() -> str:
        raise OSError

    @function_tool(failure_error_function=lambda context, error: "Try later")
    def excused() -> str:
        raise OSError

    tools = [slow, broken, excused]
    steps = [
        ModelStep(
            output=[function_call(tool.name, {}, call_id=tool.name) for tool in tools],
            usage=Usage(requests=1, input_tokens=100, output_tokens=10),
        ),
        ModelStep(
            output=[assistant_message("Done")], usage=Usage(requests=1, input_tokens=150, output_tokens=5)
        ),
    ]
    return Agent(name="guide", model=ScriptedModel(steps), tools=tools)


@pytest.mark.parametrize("streamed", [False, True])
def test_run_hooks_record_usage_errors_and_true_times(store, streamed):
    session = PgSession("s", store, user_id="ana")
    asked = [{"role": "user", "content": [{"type": "input_image", "image_url": URL}]}]
    options = {"session": session, "hooks": PgRunHooks(session, model="small")}

    async def main():
        if not streamed:
            return await Runner.run(openai_agent(), asked, **options)
        return [
            event async for event in Runner.run_streamed(openai_agent(), asked, **options).stream_events()
        ]

    asyncio.run(main())
    assert session.thread.messages()[0].parts == [IMAGE]
    assert rows(store, "agent, model, input_tokens, output_tokens FROM pgmemory.token_usage") == [
        ("guide", "small", 250, 15)
    ]
    assert rows(store, "name, agent, is_error, delay IS NULL FROM pgmemory.tool_calls ORDER BY seq") == [
        ("slow", "guide", False, False),
        ("broken", "guide", True, False),
        ("excused", "guide", True, False),
    ]
    assert rows(store, "delay_seconds >= 0.2 FROM pgmemory.tool_calls WHERE name = 'slow'") == [(True,)]
    assert rows(store, "reply, latency_seconds >= 0.2, tool_call_count FROM pgmemory.turns") == [
        ("Done", True, 3)
    ]


def test_without_hooks_a_tools_delay_is_not_known(store):
    asyncio.run(Runner.run(openai_agent(), "Go", session=PgSession("s", store)))
    assert rows(store, "DISTINCT delay, result IS NULL FROM pgmemory.tool_calls") == [(None, False)]
    assert rows(store, "name FROM pgmemory.tool_calls WHERE is_error") == [("broken",)]


def test_an_image_that_something_else_stored_reaches_each_framework(store):
    store.thread("s").add([IMAGE])
    [item] = asyncio.run(PgSession("s", store).get_items())
    assert item == {"role": "user", "content": [{"type": "input_image", "image_url": URL, "detail": "auto"}]}
    [message] = asyncio.run(PgHistoryProvider(store).get_messages("s"))
    assert [(content.uri, content.media_type) for content in message.contents] == [(URL, "image/png")]


@pytest.mark.parametrize("streamed", [False, True])
def test_agent_framework_records_images_usage_and_errors(store, streamed):
    async def broken() -> str:
        """Fails."""
        await asyncio.sleep(0.1)
        raise OSError

    client = ScriptedClient([af.Content.from_function_call("c", "broken", arguments={})], "Sorry")
    client.usage = {"input_token_count": 100, "output_token_count": 10}
    agent = af.Agent(client, name="guide", tools=[broken], context_providers=[PgHistoryProvider(store)])
    asked = af.Message("user", [af.Content.from_uri(URL, media_type="image/png")])

    async def main():
        run = agent.run(asked, session=agent.create_session(session_id="s"), stream=streamed)
        return [update async for update in run] if streamed else await run

    asyncio.run(main())
    assert store.thread("s").messages()[0].parts == [IMAGE]
    assert rows(store, "agent, model, input_tokens, output_tokens FROM pgmemory.token_usage") == [
        ("guide", "scripted", 200, 20)
    ]
    assert rows(store, "agent, is_error, delay FROM pgmemory.tool_calls") == [("guide", True, None)]
    assert rows(store, "reply, latency_seconds >= 0.1 FROM pgmemory.turns") == [("Sorry", True)]


@pytest.mark.parametrize("approved", [True, False])
def test_the_wait_for_approval_is_no_part_of_a_delay(store, approved):
    @function_tool(needs_approval=True)
    def pay() -> str:
        return "paid"

    steps = [[function_call("pay", {}, call_id="c")], [assistant_message("Done")]]
    agent, session = Agent(name="a", model=ScriptedModel(steps), tools=[pay]), PgSession("s", store)

    async def main():
        state = (await Runner.run(agent, "Go", session=session, hooks=PgRunHooks(session))).to_state()
        (state.approve if approved else state.reject)(state.get_interruptions()[0])
        waited = datetime.now(UTC)
        await Runner.run(agent, state, session=session, hooks=PgRunHooks(session))
        return waited

    waited = asyncio.run(main())
    [(called_at, delay)] = rows(store, "called_at, delay FROM pgmemory.tool_calls")
    assert (called_at > waited, delay is not None) == (True, approved)
