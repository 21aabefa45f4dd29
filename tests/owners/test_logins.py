"""What each adapter does with spaces, and with a run that has no user."""

import asyncio
import re

import pytest
from google.adk.events import Event
from google.adk.sessions import Session
from google.genai.types import UserContent
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from pgmemory import Conflict, InvalidInput
from pgmemory.agents import AgentThread, AggregateContextProvider, MemoryProvider
from pgmemory.integrations.adk import PgMemoryService
from pgmemory.integrations.anthropic import PgMemoryTool
from pgmemory.integrations.langgraph import PgMemoryMiddleware, PgStore
from pgmemory.integrations.openai_agents import PgSession
from tests.integrations.test_agent_framework import PgHistoryProvider, PgMemoryProvider, agent_with
from tests.integrations.test_agent_framework import say as say_to
from tests.integrations.test_langgraph import Context, model
from tests.integrations.test_mcp import caller, texts
from tests.integrations.test_pydantic_ai import agent_on
from tests.support import contents

# Each makes a function from a user, a thread and a text to the prompt that the model got.


def langgraph(store, **options):
    agent = create_agent(llm := model(), middleware=[PgMemoryMiddleware(store, **options)])

    def say(user, thread, text):
        agent.invoke({"messages": [text]}, {"configurable": {"thread_id": thread}}, context=Context(user))
        return repr(llm.prompts[-1])

    return say


def pydantic_ai(store, **options):
    agent = agent_on(store, prompts := [], **options)

    def say(user, thread, text):
        agent.run_sync(text, conversation_id=thread, deps=Context(user))
        return prompts[-1]

    return say


def provider(store, **options):
    def say(user, thread, text):
        memory = MemoryProvider(store, user_id=user or ..., **options)
        recalled = asyncio.run(memory.invoking(text, thread_id=thread))
        asyncio.run(memory.invoked(text, "ok", thread_id=thread))
        return recalled.instructions or ""

    return say


def agent_framework(store, **options):
    def say(user, thread, text):
        agent = agent_with(PgHistoryProvider(store), PgMemoryProvider(store, user_id=user or ..., **options))
        say_to(agent, text, thread)
        return str(agent.client.prompts[-1][-2:-1])

    return say


PER_RUN = [langgraph, pydantic_ai]


@pytest.fixture(autouse=True)
def spaces(store):
    store.space("handbook").facts.remember("A lost card is replaced for free")
    store.space("board").facts.remember("The card business is for sale")


@pytest.mark.parametrize("adapter", [*PER_RUN, provider, agent_framework])
@pytest.mark.parametrize("names", [["handbook"], lambda run: ["handbook"]], ids=["list", "function"])
def test_users_and_visitors_read_the_spaces_and_not_each_other(store, adapter, names):
    say = adapter(store.ownerless(), spaces=names, agent_id="shop")
    say(None, "one", "My card is 4242")
    say("ana", "two", "My card is 5555")
    for user, own in (None, set()), ("bo", set()), ("ana", {"5555"}):
        prompt = say(user, f"new {user}", "Which card is mine?")
        # Not inside a time or a random id.
        found = re.findall(r"(?<![\w-])(?:4242|5555)(?![\w-])|for free|for sale", prompt)
        assert set(found) == {"for free", *own}


@pytest.mark.parametrize("adapter", PER_RUN)
@pytest.mark.parametrize(
    "options", [{}, {"agent_id": "shop"}, {"application_id": "a", "user_id": lambda run: None}]
)
def test_a_missing_login_is_refused_and_the_error_names_the_choices(store, adapter, options):
    say = adapter(store, **options)
    store.for_user("ana").thread("hers").add("My card is 5555")
    for thread in "new", "hers":
        with pytest.raises(InvalidInput, match=r"ownerless\(\).*shared=True"):
            say(None, thread, "My card is 4242")
    assert store.count() == 1


@pytest.mark.parametrize("adapter", PER_RUN)
def test_runs_share_when_that_is_asked_for(store, adapter):
    for say in adapter(store, shared=True), adapter(store.space("apollo"), user_id=lambda run: "bo"):
        thread = str(store.count())
        assert "Friday" not in say(None, f"{thread}a", "We ship soon")
        say(None, f"{thread}b", "We ship on Friday")
        assert "Friday" in say(None, f"{thread}c", "When do we ship?")


def test_only_a_resumed_interrupt_keeps_its_user(store):
    def pay() -> str:
        """Pays."""
        return interrupt("Sure?")

    llm = model(AIMessage("", tool_calls=[{"id": "c", "name": "pay", "args": {}}]))
    memory = PgMemoryMiddleware(
        store, user_id=lambda run: run.context.user_id, spaces=lambda run: ["handbook"]
    )
    agent = create_agent(llm, [pay], middleware=[memory], checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "t"}}
    agent.invoke({"messages": ["Pay for my lost card"]}, config, context=Context("ana"))
    agent.invoke(Command(resume="paid"), config)
    assert "for free" in llm.prompts[-1][0].text
    assert contents(store.for_user("ana").messages())[-2:] == ["paid", "ok 0"]
    with pytest.raises(InvalidInput, match="missing login"):
        agent.invoke({"messages": ["What did I pay?"]}, config, context=Context(None))


@pytest.mark.parametrize(
    "read",
    [
        lambda store: PgSession("t", store).get_items(),
        lambda store: PgHistoryProvider(store).get_messages("t"),
    ],
)
def test_history_with_no_user_reads_no_users_or_spaces_thread(store, read):
    for owner in store.for_user("ana"), store.space("apollo"):
        owner.thread("t").add("My PIN is 4711")
        with pytest.raises(Conflict):
            asyncio.run(read(store))
        assert len(asyncio.run(read(owner))) == 1
        owner.erase()


def test_a_session_with_no_user_is_general_and_leaves_a_visitors_thread_a_visitors(store):
    store.ownerless().thread("visit").add("Hello")
    for thread in "visit", "team":
        asyncio.run(PgSession(thread, store).add_items([{"role": "user", "content": f"kiwi {thread}"}]))
    assert contents(store.recall("kiwi").hits) == ["kiwi team"]


def test_adk_reads_spaces(store):
    memory = PgMemoryService(store, spaces=lambda run: {"ana": ["handbook"]}.get(run.user_id))
    said = Event(author="user", content=UserContent("My card is 5555"))
    asyncio.run(memory.add_session_to_memory(Session(id="1", app_name="shop", user_id="ana", events=[said])))
    for user, expected in ("ana", ["handbook", None]), ("bo", []):
        found = asyncio.run(memory.search_memory(app_name="shop", user_id=user, query="card"))
        assert [each.custom_metadata.get("space_id") for each in found.memories] == expected


def test_mcp_reads_spaces_and_writes_its_users_own(store):
    store.space("handbook").thread("cards").add("Report a card at once")
    ana = caller(store, user_id="ana", spaces=["handbook"])
    found = ana("recall", query="card")
    assert [each["space"] for each in found["facts"] + found["messages"]] == ["handbook", "handbook"]
    assert texts(ana("read_thread", thread_id="cards")["messages"]) == ["Report a card at once"]
    assert "no such" in ana("forget", id=found["facts"][0]["id"])
    assert ana("remember", content="Has a card")["space"] is None


def test_items_and_files_can_be_a_spaces(store):
    apollo = store.space("apollo")
    PgStore(apollo).put(("notes",), "k", {"text": "kiwi"})
    PgMemoryTool(apollo).call({"command": "create", "path": "/memories/a.md", "file_text": "kiwi"})
    for other in store, store.space("board"), store.for_user("apollo"):
        assert PgStore(other).search(("notes",)) == PgMemoryTool(other).history("/memories/a.md") == []
    assert PgStore(apollo).get(("notes",), "k").value == {"text": "kiwi"}
    assert contents(store.for_user("ana", spaces=["apollo"]).recall("kiwi").hits) == ["kiwi"]


def test_a_spaces_provider_does_not_publish_what_is_said_to_a_users(store):
    with pytest.raises(InvalidInput, match="spaces="):
        AggregateContextProvider(
            [MemoryProvider(store, user_id="ana"), MemoryProvider(store.space("handbook"))]
        )
    providers = (
        PgMemoryProvider(store, user_id="ana"),
        PgMemoryProvider(store.space("handbook"), source_id="h"),
    )
    with pytest.raises(InvalidInput, match="spaces="):
        say_to(agent_with(*providers), "My card is 4242")
    assert store.count() == 0


@pytest.mark.parametrize("one_thread", [False, True])
@pytest.mark.parametrize("thread_id", ["visit", None])
def test_a_visitor_who_names_no_thread_is_not_given_anothers(store, one_thread, thread_id):
    provider = MemoryProvider(store.ownerless(), scope_to_per_operation_thread_id=one_thread)

    async def first():
        if thread_id:
            await provider.thread_created(thread_id)
        await provider.invoked("My card is 4242", "Noted")

    asyncio.run(first())
    assert asyncio.run(provider.invoking("What is my card?")).instructions is None
    asyncio.run(provider.invoked("Hello", "Hi"))
    assert [thread.count() for thread in store.threads()] == [2, 2]


def test_a_pointer_opens_only_a_space_that_the_providers_user_is_in(store):
    def resume(provider, **pointer):
        state = {"chat_message_store_state": {"namespace": store.namespace, **pointer}}
        return asyncio.run(AgentThread.deserialize(state, store, context_provider=provider))

    for space in ("hr", "apollo"):
        store.space(space).thread(space).add(space)
    store.for_user("bo").thread("trip").add("Hello")
    ana = MemoryProvider(store, user_id="ana", spaces=["apollo"])
    assert contents(resume(ana, thread_id="apollo", space_id="apollo").message_store.messages) == ["apollo"]
    with pytest.raises(InvalidInput, match="'hr'"):
        resume(ana, thread_id="hr", space_id="hr")
    with pytest.raises(Conflict):
        resume(MemoryProvider(store.ownerless()), thread_id="trip", user_id="bo")


def test_visitors_share_no_memory_files(store):
    with pytest.raises(InvalidInput, match="visitors"):
        PgMemoryTool(store.ownerless())
