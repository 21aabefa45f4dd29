import asyncio
from dataclasses import dataclass, replace

import pytest
from pydantic_ai import Agent, BinaryContent, ModelRetry, UsageLimitExceeded, UsageLimits
from pydantic_ai.capabilities import AbstractCapability, ProcessHistory
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, ToolCallPart, UserPromptPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.ui.vercel_ai import VercelAIAdapter
from pydantic_ai.ui.vercel_ai.request_types import UIMessage

from pgmemory import InvalidInput
from pgmemory.integrations.pydantic_ai import PgMemoryCapability
from tests.support import contents


def agent_on(store, prompts, **options):
    """Its model calls the tool when it is asked to feed the bird."""

    def wants_tool(messages):
        prompts.append(repr(messages))
        return "Feed" in repr(messages[-1].parts[-1])

    def whole(messages, info):
        return ModelResponse([ToolCallPart("feed", {}, "c") if wants_tool(messages) else TextPart("ok")])

    async def streamed(messages, info):
        yield {0: DeltaToolCall("feed", "{}", tool_call_id="c")} if wants_tool(messages) else "ok"

    def feed() -> str:
        raise ModelRetry("no seeds")

    model = FunctionModel(whole, stream_function=streamed, model_name="small")
    return Agent(
        model,
        name="guide",
        tools=[feed],
        instructions="Be kind",
        capabilities=[PgMemoryCapability(store, **options)],
    )


@pytest.mark.parametrize("streamed", [False, True])
def test_it_recalls_for_one_user_and_never_into_the_history(store, streamed):
    agent = agent_on(store, prompts := [])

    async def say(text, **options):
        if not streamed:
            return (await agent.run(text, **options)).all_messages()
        async with agent.run_stream(text, **options) as result:
            await result.get_output()
        return result.all_messages()

    asyncio.run(say(["My parrot is Kiwi", BinaryContent(b"x", media_type="image/png")], user_id="ana"))
    history = asyncio.run(say("Feed my parrot", deps={"user_id": "ana"}))
    assert all("Kiwi" in prompt for prompt in prompts[-2:])
    history = asyncio.run(say("Thanks", message_history=history, user_id="ana"))
    assert "Kiwi" not in repr(history)
    asyncio.run(say("What is my parrot called?", user_id="bo"))
    assert "Kiwi" not in prompts[-1]

    second, first = (thread.messages() for thread in store.threads(user_id="ana"))
    assert first[0].parts[1]["image_url"] == {"url": "data:image/png;base64,eA=="}
    assert [(m.role, m.is_error) for m in second] == [
        (role, role == "tool") for role in ("user", "assistant", "tool", "assistant", "user", "assistant")
    ]
    assert {(row["agent"], row["model"]) for row in store.sql("SELECT * FROM pgmemory.token_usage")} == {
        ("guide", "small")
    }
    with pytest.raises(InvalidInput, match="missing login"):
        asyncio.run(say("Hi"))


def test_a_run_that_fails_keeps_what_was_said(store):
    def broken(messages, info):
        raise ConnectionError

    with pytest.raises(ConnectionError):
        asyncio.run(
            Agent(FunctionModel(broken), capabilities=[PgMemoryCapability(store, user_id="ana")]).run("Hi")
        )
    assert contents(store.messages(user_id="ana")) == ["Hi"]


def test_a_prompt_that_comes_in_the_history_is_stored(store):
    agent = Agent(
        FunctionModel(lambda messages, info: ModelResponse([TextPart("ok")])),
        capabilities=[PgMemoryCapability(store, user_id="ana")],
    )
    asyncio.run(agent.run(message_history=[ModelRequest([UserPromptPart("I am vegan")])]))
    assert contents(store.messages()) == ["I am vegan", "ok"]


def test_a_run_that_is_cancelled_keeps_what_was_said(store):
    async def cancelled(messages, info):
        running.cancel()
        await asyncio.sleep(60)

    agent = Agent(FunctionModel(cancelled), capabilities=[PgMemoryCapability(store, user_id="ana")])
    with asyncio.Runner() as runner:
        running = runner.get_loop().create_task(agent.run("Hi"))
        runner.run(asyncio.wait([running]))
    assert (running.cancelled(), contents(store.messages())) == (True, ["Hi"])


def test_a_run_that_begins_while_another_streams_is_still_the_users(store):
    agent = agent_on(store, [], user_id="ana")

    async def both():
        async with agent.run_stream("One") as result:
            await agent.run("Two")
            await result.get_output()

    asyncio.run(both())
    assert contents(store.messages(role="user")) == ["One", "Two"]


def test_what_is_changed_for_one_request_is_stored_as_the_model_got_it(store):
    @dataclass
    class Guard(AbstractCapability):
        async def before_model_request(self, ctx, request_context):
            first, *rest = request_context.messages
            first = replace(
                first, parts=[UserPromptPart("A page"), replace(first.parts[0], content="Feed [hidden]")]
            )
            return replace(request_context, messages=[first, *rest])

    agent_on(store, [], user_id="ana").run_sync("Feed Kiwi", capabilities=[Guard()])
    assert [(m.role, m.content) for m in store.messages(role=["user", "notification"])] == [
        ("user", "Feed [hidden]")
    ]


@pytest.mark.parametrize("is_processed", [False, True])
def test_a_result_that_no_processor_has_seen_waits_for_one(store, is_processed):
    others = [ProcessHistory(lambda messages: messages)] * is_processed
    with pytest.raises(UsageLimitExceeded):
        agent_on(store, [], user_id="ana").run_sync(
            "Feed", capabilities=others, usage_limits=UsageLimits(request_limit=1)
        )
    assert store.count(role="tool") == (not is_processed)


def test_a_web_clients_request_is_known_by_its_id(store):
    agent, sent = (
        agent_on(store, [], user_id="ana"),
        {"id": "u", "role": "user", "parts": [{"type": "text", "text": "Hi"}]},
    )
    for _ in range(2):
        agent.run_sync(
            message_history=VercelAIAdapter.load_messages([UIMessage(**sent)]), conversation_id="t"
        )
    assert (contents(store.thread("t").window()), store.count()) == (["Hi", "ok"], 3)


def test_two_capabilities_each_store_the_turn(store):
    other = store.with_namespace(store.namespace + "2")
    agent_on(store, [], user_id="ana").run_sync("Hi", capabilities=[PgMemoryCapability(other, user_id="ana")])
    both = [PgMemoryCapability(each, user_id="ana") for each in (store, other)]
    Agent(FunctionModel(lambda messages, info: ModelResponse([TextPart("ok")])), capabilities=both).run_sync(
        "Bye"
    )
    assert contents(store.messages()) == contents(other.messages()) == ["Hi", "ok", "Bye", "ok"]
