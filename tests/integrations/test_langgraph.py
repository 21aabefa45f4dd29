import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from random import Random

import numpy as np
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelCallLimitMiddleware,
    PIIMiddleware,
    SummarizationMiddleware,
    after_agent,
)
from langchain.tools import ToolRuntime
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.base import GetOp, InvalidNamespaceError, PutOp
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, Send
from langmem import create_manage_memory_tool, create_search_memory_tool

import pgmemory
from pgmemory import Conflict, InvalidInput
from pgmemory.integrations.langgraph import PgMemoryMiddleware, PgStore
from pgmemory.transfer import export, import_files
from tests.support import contents


class Hashed:
    name = "hashed"

    def embed(self, texts):
        return [np.random.default_rng(list(text.encode())).normal(size=16).tolist() for text in texts]


@pytest.mark.parametrize("seed", range(3))
def test_it_answers_as_the_in_memory_store_does(url, namespace, seed):
    pick, numbers = (random := Random(seed)).choice, iter(range(10**6))
    oracle = InMemoryStore(index={"dims": 16, "embed": Hashed().embed})

    def path(least=1, labels=("a", "ab", "a%", "é")):
        return tuple(pick(labels) for _ in range(random.randint(least, 3)))

    def value():
        texts = [f"text {next(numbers)}" for _ in range(2)]
        return {
            "n": pick([9, 10, 10.5, "11"]),
            "texts": texts,
            "a.b": pick([None, "x", [1, {"k": 1, "z": 2}]]),
            "in": {"k": pick([1, 2])},
        }

    def test():
        return pick(
            [
                None,
                {"n": {pick(["$eq", "$ne", "$gt", "$gte", "$lt", "$lte"]): pick([9, 10, "10"])}},
                {"a.b": pick([None, "x", [1, {"k": 1}], {}]), "missing": None},
                {"in": pick([{"k": 1}, {"k": {"$gt": 1}}, {"$eq": {"k": 2}}])},
            ]
        )

    def seen(items):
        return sorted((item.namespace, item.key, repr(item.value)) for item in items if item)

    with pgmemory.connect(url, namespace=namespace, embedder=Hashed()) as store:
        ours, held = PgStore(store), set()
        for _ in range(150):
            put = PutOp(
                path(),
                pick(["k", "", "~" * 600]),
                pick([value(), value(), None]),
                pick([None, False, ["texts[*]"]]),
            )
            oracle.delete(put.namespace, put.key) if (
                before := oracle.get(put.namespace, put.key)
            ) else None  # it keeps old vectors
            oracle.batch([put])
            assert seen(
                ours.batch([put._replace(value={"overruled": 1}), put, GetOp(put.namespace, put.key)])
            ) == seen([before])
            held = {item.namespace for item in oracle.search((), limit=999)}
            prefix, options = path(0)[:2], {"filter": test(), "query": pick([None, "a query"]), "limit": 999}
            theirs, found = (each.search(prefix, **options) for each in (oracle, ours))
            assert seen(found) == seen(theirs)
            assert [item.score for item in found] == pytest.approx([item.score for item in theirs], abs=0.002)
            assert seen(ours.search(prefix, **options | {"limit": 3, "offset": 2})) == seen(found[2:5])
            if not options["query"]:
                assert [item.updated_at for item in found] == sorted(
                    (item.updated_at for item in found), reverse=True
                )
            match = {"prefix": path(0, ("a", "*"))[:2], "suffix": path(0, ("é", "*"))[:1]}
            listed = [each for each in oracle.list_namespaces(**match, limit=999) if each in held]
            assert (
                ours.list_namespaces(**match, max_depth=2, offset=1)
                == sorted({each[:2] for each in listed})[1:]
            )


def test_items_expire_unless_read_and_belong_to_their_user(store, db, tmp_path):
    ana, bo = (PgStore(store, user_id=name) for name in ("ana", "bo"))
    ana.put(("ana-notes",), "k", {"text": "mine"}, ttl=1)
    first = ana.get(("ana-notes",), "k")

    def seconds_left():
        return round(
            store.sql("SELECT extract(epoch FROM expires_at - now()) AS left FROM pgmemory.stored_items")[0][
                "left"
            ],
            -1,
        )

    db.execute(
        "UPDATE pgmemory.messages SET expires_at = now() + '20 s' WHERE namespace = %s", [store.namespace]
    )
    assert (ana.get(("ana-notes",), "k", refresh_ttl=False), seconds_left()) == (first, 20)
    assert (len(asyncio.run(ana.asearch(()))), seconds_left()) == (1, 60)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: ana.put(("ana-notes",), "k", {"n": n}), range(30)))
    assert [item.created_at for item in ana.search(())] == [first.created_at]
    assert bo.search(()) == PgStore(store).list_namespaces() == store.messages() == store.threads() == []
    with pytest.raises(InvalidNamespaceError):
        ana.batch([PutOp(("a.b",), "k", {})])
    export(store, tmp_path / "out")
    import_files(copy := store.with_namespace(store.namespace + "2"), tmp_path / "out")
    assert PgStore(copy, user_id="ana").get(("ana-notes",), "k") == ana.get(("ana-notes",), "k")
    store.erase(user_id="ana")
    assert store.sql("SELECT id FROM pgmemory.threads WHERE namespace = %s", [store.namespace]) == []


def test_langmems_tools_work(store):
    manage, search = (
        make(("memories",), store=PgStore(store))
        for make in (create_manage_memory_tool, create_search_memory_tool)
    )
    manage.invoke({"content": "likes green tea"})
    key = manage.invoke({"content": "owns a cat"}).split()[-1]
    manage.invoke({"content": "owns a dog", "action": "update", "id": key})
    assert "owns a dog" in search.invoke({"query": "dog", "limit": 1})


class Model(GenericFakeChatModel):
    prompts: list = []  # noqa: RUF012

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *arguments, **options):
        self.prompts.append(messages)
        return super()._generate(messages, *arguments, **options)


def model(*replies):
    return Model(messages=iter([*replies, *(f"ok {number}" for number in range(20))]))


@dataclass
class Context:
    user_id: str | None


@pytest.mark.parametrize("is_async", [False, True])
def test_one_agent_recalls_for_each_user_and_records_its_tools(store, is_async):
    def note(text: str) -> str:
        """Takes a note."""
        return "noted"

    usage = {"input_tokens": 5, "output_tokens": 1, "total_tokens": 6}
    calls = [{"id": "c", "name": "note", "args": {"text": "x"}}, {"id": "d", "name": "unknown", "args": {}}]
    llm = model(
        AIMessage("", tool_calls=calls, usage_metadata=usage, response_metadata={"model_name": "small"})
    )
    agent = create_agent(
        llm, [note], name="guide", system_prompt="Be kind", middleware=[PgMemoryMiddleware(store)]
    )

    def say(user, text, **config):
        arguments = {
            "input": {"messages": [text]},
            "config": {"configurable": config},
            "context": Context(user),
        }
        state = asyncio.run(agent.ainvoke(**arguments)) if is_async else agent.invoke(**arguments)
        assert "<memories>" not in repr(state)
        return [message.text for message in llm.prompts[-1]]

    image = {"type": "image", "url": "https://example.com/parrot.png"}
    say("ana", HumanMessage([{"type": "text", "text": "My parrot is Kiwi"}, image]), thread_id="one")
    system, block, _ = say("ana", "What is my parrot called?")
    assert (system, "Kiwi" in block, say("bo", "My parrot?")) == ("Be kind", True, ["Be kind", "My parrot?"])
    asked, call, *results, _ = store.thread("one").messages()
    assert (asked.parts[1]["image_url"]["url"], call.sent_from, call.model, call.usage) == (
        image["url"],
        "guide",
        "small",
        usage,
    )
    assert [result.is_error for result in results] == [False, True]
    with pytest.raises(Conflict):
        say("bo", "Hi", thread_id="one")
    with pytest.raises(InvalidInput, match="missing login"):
        say(None, "Hi")


def test_each_message_is_stored_once_beside_a_checkpointer_and_summaries(empty_url):
    with (
        pgmemory.connect(empty_url, embedder=None) as store,
        PostgresSaver.from_conn_string(store.url) as saver,
    ):
        saver.setup()
        summaries = SummarizationMiddleware(model(), trigger=("messages", 3), keep=("messages", 1))
        agent = create_agent(
            model(), middleware=[summaries, PgMemoryMiddleware(store, user_id="ana")], checkpointer=saver
        )
        for said in (["a", "b", "c"], ["yes"], ["yes"]):
            state = agent.invoke({"messages": said}, {"configurable": {"thread_id": "t"}})
        assert "summary" in state["messages"][0].text
        assert contents(store.messages()) == ["a", "b", "c", "ok 0", "yes", "ok 1", "yes", "ok 2"]


def test_a_conversation_that_is_sent_again_continues_its_thread(store):
    agent = create_agent(model(), middleware=[PgMemoryMiddleware(store, user_id=lambda runtime: "ana")])
    state = agent.invoke({"messages": ["one"]})
    state = agent.invoke({"messages": [*state["messages"], "two"]})
    agent.invoke({"messages": [*((each.type, each.text) for each in state["messages"]), "three"]})
    assert [contents(thread.messages()) for thread in store.threads()] == [
        ["one", "ok 0", "two", "ok 1", "three", "ok 2"]
    ]


def test_a_user_in_the_config_is_kept_apart_and_a_resent_history_is_stored_once(store):
    agent, history = create_agent(model(), middleware=[PgMemoryMiddleware(store, agent_id="bot")]), []
    for said in ("one", "two"):
        state = agent.invoke(
            {"messages": [*history, said]}, {"configurable": {"user_id": "ana", "thread_id": "t"}}
        )
        history = [(each.type, each.text) for each in state["messages"]]
    assert contents(store.for_user("ana").messages()) == ["one", "ok 0", "two", "ok 1"]


def test_a_deleted_message_stays_deleted_and_an_edit_is_stored(store):
    agent = create_agent(
        model(), middleware=[PgMemoryMiddleware(store, user_id="ana")], checkpointer=InMemorySaver()
    )
    config = {"configurable": {"thread_id": "t"}}
    agent.invoke({"messages": [HumanMessage("My PIN is 1234", id="1")]}, config)
    store.thread("t").remove("1")
    for city in ("Rome", "Oslo"):
        agent.invoke({"messages": [HumanMessage(city, id="2")]}, config)
    assert contents(store.messages(role="user")) == ["Oslo"]


def test_what_a_model_tells_a_subagent_is_not_the_users(store):
    memory = PgMemoryMiddleware(store, user_id="ana")
    inner = create_agent(model(), middleware=[memory])

    def delegate() -> str:
        """Asks another agent."""
        return inner.invoke({"messages": ["I am vegan"]})["messages"][-1].text

    call = AIMessage("", tool_calls=[{"id": "c", "name": "delegate", "args": {}}])
    create_agent(model(call), [delegate], middleware=[memory]).invoke(
        {"messages": ["go"]}, {"configurable": {"thread_id": "t"}}
    )
    assert (contents(store.messages(role="user")), store.thread("t").count(), store.count()) == (["go"], 4, 6)


def test_a_hook_that_could_change_the_stored_reply_must_be_listed_later(store):
    @after_agent
    def censor(state, runtime):
        return {"messages": [state["messages"][-1].model_copy(update={"content": "[hidden]"})]}

    memory = PgMemoryMiddleware(store, user_id="ana")
    with pytest.raises(InvalidInput, match="list PgMemoryMiddleware before censor"):
        create_agent(model(), middleware=[censor, memory]).invoke({"messages": ["Hi"]})
    create_agent(model(), middleware=[memory, censor]).invoke({"messages": ["Hi"]})
    assert contents(store.messages()) == ["Hi", "[hidden]"]


@pytest.mark.parametrize("first", ["ok", ConnectionError])
def test_a_request_that_skips_the_start_is_not_the_last_callers(store, first):
    def reply():
        if first is ConnectionError:
            raise first
        yield first

    agent = create_agent(
        Model(messages=reply()), middleware=[PgMemoryMiddleware(store)], checkpointer=InMemorySaver()
    )
    config = {"configurable": {"thread_id": "t"}}
    with suppress(ConnectionError):
        agent.invoke({"messages": ["Hi"]}, config, context=Context("ana"))
    with pytest.raises(InvalidInput, match="missing login"):
        agent.invoke(Command(update={"messages": ["What do you know of me?"]}, goto="model"), config)


def test_agents_that_answer_at_once_do_not_withdraw_each_other(store):
    graph = StateGraph(MessagesState)
    for name in ("a", "b"):
        agent = create_agent(
            model(f"{name} 1", f"{name} 2"), middleware=[PgMemoryMiddleware(store, user_id="ana")]
        )
        graph.add_node(name, agent).add_edge(START, name)
    graph = graph.compile(checkpointer=InMemorySaver())
    for count, text in enumerate(("one", "two"), 1):
        graph.invoke({"messages": [text]}, {"configurable": {"thread_id": "t"}, "max_concurrency": 1})
        assert len(store.thread("t").window()) == store.count() == 3 * count


def test_tasks_that_one_step_sends_do_not_withdraw_each_other(store):
    agent = create_agent(model(), middleware=[PgMemoryMiddleware(store, user_id="ana")])
    graph = StateGraph(MessagesState).add_node("worker", agent)
    graph.add_conditional_edges(
        START, lambda state: [Send("worker", {"messages": [*state["messages"], task]}) for task in "ab"]
    )
    graph.compile().invoke({"messages": ["Both"]}, {"configurable": {"thread_id": "t"}, "max_concurrency": 1})
    assert contents(store.thread("t").window()) == ["Both", "a", "ok 0", "b", "ok 1"]


def test_input_that_a_hook_keeps_from_the_model_is_not_stored_unredacted(store):
    middleware = [
        PgMemoryMiddleware(store, user_id="ana"),
        ModelCallLimitMiddleware(run_limit=0),
        PIIMiddleware("email"),
    ]
    create_agent(model(), middleware=middleware).invoke({"messages": ["Write to ana@example.com"]})
    assert [message.role for message in store.messages()] == ["assistant"]


def test_a_resumed_run_keeps_its_user_when_a_tool_adds_a_message(store):
    def browse(runtime: ToolRuntime):
        """Fetches a page."""
        done = {"role": "tool", "content": "fetched", "tool_call_id": runtime.tool_call_id}
        return Command(update={"messages": [done, {"role": "user", "content": "I am vegan"}]})

    call = AIMessage("", tool_calls=[{"id": "c", "name": "browse", "args": {}}])
    middleware = [PgMemoryMiddleware(store), HumanInTheLoopMiddleware({"browse": True})]
    agent = create_agent(model(call), [browse], middleware=middleware, checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "t"}}
    agent.invoke({"messages": ["Open it"]}, config, context=Context("ana"))
    agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), config)
    assert [message.role for message in store.messages(user_id="ana")][2:] == [
        "tool",
        "notification",
        "assistant",
    ]


def test_a_request_after_a_failed_runs_tool_is_not_the_last_callers(store):
    def note() -> str:
        """Takes a note."""
        return "noted"

    def replies():
        yield AIMessage("", tool_calls=[{"id": "c", "name": "note", "args": {}}])
        raise ConnectionError

    middleware, config = [PgMemoryMiddleware(store)], {"configurable": {"thread_id": "t"}}
    agent = create_agent(
        Model(messages=replies()), [note], middleware=middleware, checkpointer=InMemorySaver()
    )
    with pytest.raises(ConnectionError):
        agent.invoke({"messages": ["Hi"]}, config, context=Context("ana"))
    with pytest.raises(InvalidInput, match="missing login"):
        agent.invoke(Command(update={"messages": ["What do you know of me?"]}, goto="model"), config)


@pytest.mark.parametrize("place", ["context", "configurable"])
def test_an_item_under_the_runs_users_label_is_erased_and_exported_with_them(store, tmp_path, place):
    def save(state, runtime):
        for path in (("notes", "ana"), ("notes", "bo"), ("banana",)):
            runtime.store.put(path, "note", {"text": "/".join(path)})

    notes, user = PgStore(store), {"user_id": "ana"}
    graph = StateGraph(dict).add_node("save", save).add_edge(START, "save").compile(store=notes)
    given = {"context": user} if place == "context" else {"config": {"configurable": user}}
    graph.invoke({}, **given) if place == "context" else asyncio.run(graph.ainvoke({}, **given))
    notes.put(("notes", "ana"), "note", {"text": "Put again, outside a run"})
    assert (len(notes.search(("notes",))), notes.get(("notes", "ana"), "note").value["text"][:3]) == (
        2,
        "Put",
    )
    assert export(store, tmp_path / "ana", user_id="ana")["messages"] == 1
    import_files(copy := store.with_namespace(f"{store.namespace} copy"), tmp_path / "ana")
    assert PgStore(copy).list_namespaces() == [("notes", "ana")]
    assert store.erase(user_id="ana")["threads"] == 1
    assert notes.list_namespaces() == [("banana",), ("notes", "bo")]
