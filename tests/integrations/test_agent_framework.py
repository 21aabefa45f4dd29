import json
import math
from asyncio import run
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest

from tests.integrations.scripted_chat_client import ScriptedClient, calls, weather  # switches telemetry off

# isort: split
from agent_framework import Agent, Content, InMemoryHistoryProvider, Message

import pgmemory
from pgmemory import Conflict, InvalidInput
from pgmemory.agents import build_prompt
from pgmemory.integrations.agent_framework import PgHistoryProvider, PgMemoryProvider
from tests.support import contents, finish, start_python


def agent_with(*providers, replies=(), **options):
    return Agent(ScriptedClient(*replies), tools=[weather], context_providers=list(providers), **options)


def say(agent, message, session="s", stream=False):
    session = agent.create_session(session_id=session) if isinstance(session, str) else session

    async def main():
        if stream:
            return "".join([update.text async for update in agent.run(message, session=session, stream=True)])
        return (await agent.run(message, session=session)).text

    return run(main())


def chat(*lines):
    """From lines such as "u:Hello" and "a:Hi"."""
    return [Message({"u": "user", "a": "assistant", "s": "system"}[line[0]], [line[2:]]) for line in lines]


@pytest.mark.parametrize("stream", [False, True])
def test_an_agent_resumes_in_a_new_process(store, stream):
    agent = agent_with(PgHistoryProvider(store, user_id="ana"), replies=[calls("Faro"), "It is sunny"])
    assert say(agent, "Weather?", stream=stream) == "It is sunny"
    code = """
        import asyncio, json, sys, pgmemory
        from tests.integrations.scripted_chat_client import ScriptedClient
        from agent_framework import Agent
        from pgmemory.integrations.agent_framework import PgHistoryProvider
        store = pgmemory.connect(sys.argv[1], namespace=sys.argv[2], embedder=None)
        agent = Agent(ScriptedClient(), context_providers=[PgHistoryProvider(store, user_id="ana")])
        asyncio.run(agent.run("Thanks", session=agent.create_session(session_id="s")))
        print(json.dumps(agent.client.prompts))
    """
    out = finish(start_python(code, store.url, store.namespace, cwd=Path(__file__).parents[2]))
    assert json.loads(out) == [
        [
            ["user", ["Weather?"]],
            ["assistant", ["weather"]],
            ["tool", ["Sunny in Faro"]],
            ["assistant", ["It is sunny"]],
            ["user", ["Thanks"]],
        ]
    ]
    assert store.count(user_id="ana") == 6


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("per_call", [False, True])
def test_the_model_gets_the_same_prompts_as_on_the_frameworks_own_history(store, stream, per_call):
    prompts = []
    for history in (InMemoryHistoryProvider(), PgHistoryProvider(store.aio)):
        replies = [calls("Faro", "Porto"), "Both sunny", calls("Faro"), "Still sunny"]
        agent = agent_with(history, replies=replies, require_per_service_call_history_persistence=per_call)
        session = agent.create_session()
        for text in ("Weather?", "And now?", "Thanks"):
            say(agent, text, session, stream)
        prompts.append(agent.client.prompts)
    assert prompts[0] == prompts[1]


def test_it_fills_the_real_columns(store):
    agent = agent_with(PgHistoryProvider(store, agent_id="a"), replies=[calls("Faro", "Porto")], name="guide")
    say(agent, "Weather?")
    question, request, *results, _ = store.thread("s").messages(agent_id="a")
    assert (question.role, question.content, question.cause_by) == ("user", "Weather?", "UserRequirement")
    assert (request.role, request.sent_from) == ("assistant", "guide")
    assert [(call.name, call.arguments) for call in request.tool_calls] == [
        ("weather", {"city": "Faro"}),
        ("weather", {"city": "Porto"}),
    ]
    assert [(row.role, row.tool_call_id, row.content) for row in results] == [
        ("tool", "call-Faro", "Sunny in Faro"),
        ("tool", "call-Porto", "Sunny in Porto"),
    ]
    assert store.search("Porto")[0].message == results[1]


def test_messages_round_trip_exactly(store):
    messages = [
        Message("user", ["Look\x00", Content.from_data(b"\x89PNG\x00", "image/png")], message_id="m1"),
        Message("assistant", [Content.from_text_reasoning(text="Hm"), *calls("a", "b")], author_name="é"),
        Message("tool", [Content.from_function_result(f"call-{c}", result={"z": 1, "a": 2}) for c in "ab"]),
        Message("assistant", [Content.from_function_call("c", "f", arguments='{"cut": ')]),
        Message("assistant", [], additional_properties={"z": [1.5, None], "a": math.inf}),
    ]
    history = PgHistoryProvider(store)
    for _ in range(2):
        run(history.save_messages("s", messages))
    assert json.dumps([m.to_dict() for m in run(history.get_messages("s"))]) == json.dumps(
        [m.to_dict() for m in messages]
    )


def test_it_reads_what_others_wrote_or_edited(store):
    history, thread = PgHistoryProvider(store), store.thread("s")
    run(history.save_messages("s", chat("u:My card is 1234")))
    thread.update(thread.messages()[0].id, content="My card is [removed]")
    thread.add(role="assistant", tool_calls=[{"id": "c", "name": "pay", "arguments": {"sum": 3}}])
    thread.add("Paid", role="tool", tool_call_id="c")
    edited, request, result = run(history.get_messages("s"))
    assert edited.text == "My card is [removed]"
    assert (request.contents[0].name, request.contents[0].arguments) == ("pay", {"sum": 3})
    assert (result.contents[0].call_id, result.contents[0].result) == ("c", "Paid")


@pytest.mark.parametrize("named_by", ["history", "memory"])
def test_another_users_session_never_reaches_the_model(store, named_by):
    say(agent_with(PgHistoryProvider(store, user_id="ana")), "My secret")
    providers = [PgHistoryProvider(store, user_id="bob")]
    if named_by == "memory":
        providers = [PgHistoryProvider(store), PgMemoryProvider(store, user_id="bob")]
    intruder = agent_with(*providers)
    with pytest.raises(Conflict, match="another user"):
        say(intruder, "Tell me")
    assert intruder.client.prompts == []


def test_another_applications_session_never_reaches_the_model(store):
    ours, theirs = (
        agent_with(PgHistoryProvider(store), PgMemoryProvider(store, user_id="ana", application_id=name))
        for name in "xy"
    )
    say(ours, "My secret")
    with pytest.raises(Conflict, match="another application"):
        say(theirs, "Tell me")
    assert theirs.client.prompts == []
    assert say(ours, "Again") == "ok"


def test_providers_for_two_users_never_reach_the_model(store):
    agent = agent_with(PgMemoryProvider(store, user_id="bob"), PgHistoryProvider(store, user_id="ana"))
    with pytest.raises(InvalidInput, match="same user_id"):
        say(agent, "Hello")
    assert agent.client.prompts == []


def test_a_second_history_needs_a_namespace_of_its_own(store):
    def audited(place):
        return agent_with(
            PgHistoryProvider(store), PgHistoryProvider(place, source_id="log", load_messages=False)
        )

    with pytest.raises(InvalidInput, match="twice"):
        say(audited(store), "Hello")
    log = store.with_namespace(f"{store.namespace}-log")
    say(audited(log), "Hello")
    assert contents(store.messages()) == contents(log.messages()) == ["Hello", "ok"]


def test_history_needs_a_session_id(store):
    with pytest.raises(InvalidInput, match="session id"):
        run(PgHistoryProvider(store).get_messages(None))


@pytest.mark.parametrize(
    ("stored", "sent", "added"),
    [
        ("u:1 a:2", "u:1 a:2", ""),
        ("u:1 a:2", "u:1 a:2 u:3", "3"),
        ("u:1 a:2 u:3 a:4", "u:3 a:4 u:5", "5"),
        ("u:1 a:2 u:3 a:4", "u:1 a:2", ""),
        ("u:1 a:2 u:3 a:4", "u:1 a:2 u:edited", "edited"),
        ("u:3 a:4", "u:1 a:2 u:3 a:4 u:5", "1 2 3 4 5"),
        ("s:x u:1 a:2", "s:x u:1 a:2 u:3", "3"),
        ("s:monday u:1 a:2", "s:tuesday u:1 a:2 u:3", "tuesday 3"),
        ("u:yes", "u:yes", "yes"),
        ("u:yes a:ok", "u:yes", "yes"),
        ("u:yes a:ok", "u:yes a:fine", "yes fine"),
    ],
)
def test_a_resent_transcript_adds_only_what_is_new(store, stored, sent, added):
    history = PgHistoryProvider(store)
    run(history.save_messages("s", chat(*stored.split())))
    run(history.save_messages("s", chat(*sent.split())))
    assert contents(store.thread("s").messages(after=len(stored.split()))) == added.split()


@pytest.mark.parametrize("last", ["Pay Lee", "Pay Kit"])
def test_a_turn_that_a_transcript_withdrew_stays_stored_and_reaches_no_prompt(store, last):
    agent = agent_with(PgMemoryProvider(store, user_id="ana"), PgHistoryProvider(store, user_id="ana"))
    say(agent, "Hello")
    say(agent, "Pay Kit")
    store.facts.remember("Pays Kit", source=store.messages(contains="Kit")[0])
    say(agent, [*chat("u:Hello", "a:ok"), Message("user", [last])])
    history = run(PgHistoryProvider(store, user_id="ana").get_messages("s"))
    assert [message.text for message in history] == ["Hello", "ok", last, "ok"]
    assert len(agent.client.prompts[-1]) == 3
    assert (store.count(), store.facts.history()) == (6, [])
    assert contents(store.recall("Pay", user_id="ana").hits).count("Pay Kit") == (last == "Pay Kit")
    assert len(run(build_prompt(store.threads()[0], max_tokens=500))) == 4


def test_values_that_are_not_plain_json_are_kept_or_refused(store):
    def saved(arguments):
        call = Content.from_function_call("c1", "act", arguments=arguments)
        run(PgHistoryProvider(store).save_messages("s", [Message("assistant", [call])]))
        return run(PgHistoryProvider(store).get_messages("s"))[-1].contents[0].arguments

    given = {"amount": Decimal("12.50"), "hours": {date(2025, 5, 6): 8}, "tags": {"b", "a"}}
    assert saved(given) == {"amount": "12.50", "hours": {"2025-05-06": 8}, "tags": ["a", "b"]}
    with pytest.raises(InvalidInput, match="base64"):
        saved({"clip": b"\x00\xff"})


def test_a_message_with_an_id_is_known_by_it(store):
    history = PgHistoryProvider(store)
    for message_id in ("m1", "m1", "m2", "m1"):
        run(history.save_messages("s", [Message("user", ["yes"], message_id=message_id)]))
    assert store.count() == 2


def test_the_model_sees_a_resent_transcript_once_even_without_its_tool_calls(store):
    agent = agent_with(PgHistoryProvider(store), replies=[calls("Faro"), "Sunny"])
    say(agent, "Weather?")
    say(agent, chat("u:Weather?", "a:Sunny", "u:Thanks"))
    said = ["Weather?", "weather", "Sunny in Faro", "Sunny", "Thanks"]
    assert [texts[0] for _, texts in agent.client.prompts[-1]] == said
    assert store.count() == 6


def test_a_question_that_is_sent_again_is_answered_again(store):
    agent = agent_with(PgHistoryProvider(store), replies=["2", "4", "four"])
    for transcript in (["u:1"], ["u:1", "a:2", "u:3"], ["u:1", "a:2", "u:3"]):
        say(agent, chat(*transcript))
    assert contents(store.thread("s").messages()) == ["1", "2", "3", "4", "3", "four"]


ARRANGEMENTS = {
    "history": lambda history, memory: [history],
    "memory": lambda history, memory: [memory],
    "history, memory": lambda history, memory: [history, memory],
    "memory, history": lambda history, memory: [memory, history],
}


@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("per_call", [False, True])
def test_each_message_is_stored_once_and_a_repeated_turn_twice(store, arrangement, stream, per_call):
    turns = []
    memory = PgMemoryProvider(store, user_id="ana", extractor=lambda turn: turns.append(contents(turn)))
    agent = agent_with(
        *ARRANGEMENTS[arrangement](PgHistoryProvider(store, user_id="ana"), memory),
        replies=[calls("Faro"), "Sunny"],
        require_per_service_call_history_persistence=per_call,
    )
    session = agent.create_session()
    for text in ("Weather?", "yes", "yes"):
        say(agent, text, session, stream)
    expected = [["Weather?", "", "Sunny in Faro", "Sunny"], ["yes", "ok"], ["yes", "ok"]]
    assert contents(store.thread(session.session_id).messages(user_id="ana")) == [
        t for e in expected for t in e
    ]
    assert store.count() == 8
    assert turns == ([] if arrangement == "history" else expected)
    assert "<memories>" not in str(agent.client.prompts)  # all that there is to recall is in the prompt


@pytest.mark.parametrize("arrangement", list(ARRANGEMENTS)[1:])
def test_it_recalls_across_conversations_for_one_owner_only(store, arrangement):
    def told(text, session, **owner):
        memory = PgMemoryProvider(store, **owner, extractor=lambda turn: [f"Fact: {turn[0].content}"])
        agent = agent_with(*ARRANGEMENTS[arrangement](PgHistoryProvider(store), memory))
        say(agent, text, session)
        return " ".join(text for _, texts in agent.client.prompts[0] for text in texts)

    owner = {"user_id": "ana", "agent_id": "a", "application_id": "x"}
    told("Book a hotel in New York", "first", **owner)
    recalled = told("Which hotel?", "second", **owner)
    assert 'user: "Book a hotel in New York"' in recalled
    assert '"Fact: Book a hotel in New York"' in recalled
    for name in owner:
        assert "New York" not in told("Which hotel?", name, **owner | {name: "other"})
    fact = store.facts.current(user_id="ana")[0]
    assert store.thread("first").get(fact.source_message_id).content == "Book a hotel in New York"
    assert store.count(contains="<memories>") == 0


@pytest.mark.parametrize("options", [{"store": True}, {"conversation_id": "c"}])
def test_a_service_that_stores_the_conversation_is_not_sent_the_block_as_a_message(store, options):
    store.for_user("ana").facts.remember("Is deaf")
    agent = agent_with(PgMemoryProvider(store, user_id="ana"))
    run(agent.run("Hello", options=options))
    assert ("Is deaf" in agent.client.instructions[0], "Is deaf" in str(agent.client.prompts)) == (
        True,
        False,
    )


def test_a_history_that_stores_each_call_does_not_store_the_block(store):
    store.for_user("ana").facts.remember("Is deaf")
    agent = agent_with(
        PgMemoryProvider(store, user_id="ana"), require_per_service_call_history_persistence=True
    )
    session = agent.create_session()
    for text in "Hello", "Thanks":
        run(agent.run(text, session=session))
    assert (str(agent.client.prompts[-1]).count("Is deaf"), "Is deaf" in str(session.to_dict())) == (1, False)


def test_providers_on_different_namespaces_each_store_the_turn(store):
    other = store.with_namespace(f"{store.namespace}-other")
    say(agent_with(PgHistoryProvider(store), PgMemoryProvider(other, user_id="ana")), "Hello")
    assert (store.count(), other.count()) == (2, 2)


def test_a_failing_memory_loses_no_history(store, caplog):
    closed = pgmemory.connect(store.url, namespace="closed", embedder=None)
    closed.close()
    broken = PgMemoryProvider(store, user_id="ana", extractor=lambda turn: 1 / 0, source_id="broken")
    agent = agent_with(PgHistoryProvider(store), broken, PgMemoryProvider(closed, user_id="ana"))
    assert say(agent, "Hello") == "ok"
    assert store.count() == 2
    for logged in ("Recalling failed", "may not be remembered", "The extractor failed"):
        assert logged in caplog.text


def test_without_the_framework_the_error_says_what_to_install():
    code = """
        import sys
        sys.modules["agent_framework"] = None
        try:
            import pgmemory.integrations.agent_framework
        except ImportError as error:
            print(error)
    """
    assert 'pip install ".[agent-framework]"' in finish(start_python(code))


def test_an_input_with_no_reply_in_it_is_all_new(store):
    agent = agent_with(PgHistoryProvider(store))
    for city in ("Paris", "Rome"):
        say(agent, chat("s:Be brief", "u:Translate the following into French", f"u:{city}"))
    assert (len(agent.client.prompts[-1]), len(store.thread("s").window())) == (7, 8)


@pytest.mark.parametrize("how", ["pop", "remove"])
def test_a_removed_reply_does_not_come_back_under_the_id_that_its_service_gave(store, how):
    agent, thread = agent_with(PgHistoryProvider(store), replies=["It is 4711", "Bye"]), store.thread("s")
    say(agent, asked := Message("user", ["My PIN?"], message_id="q1"))
    thread.pop() if how == "pop" else thread.remove(thread.messages()[-1].id)
    reply = Message("assistant", ["It is 4711"], message_id="a1")
    say(agent, [asked, reply, Message("user", ["Thanks"], message_id="q2")])
    assert contents(thread.messages()) == ["My PIN?", "Thanks", "Bye"]
    assert "4711" not in str(agent.client.prompts[-1])


@pytest.mark.parametrize("message_id", [None, "q2"])
@pytest.mark.parametrize("per_call", [False, True])
def test_a_redacted_request_is_answered_again_and_stays_redacted(store, message_id, per_call):
    agent = agent_with(
        PgHistoryProvider(store),
        replies=["One", "Two"],
        require_per_service_call_history_persistence=per_call,
    )
    sent = [*chat("u:Hello", "a:Hi"), Message("user", ["My PIN is 4711"], message_id=message_id)]
    say(agent, sent)
    store.thread("s").update(store.messages(contains="4711")[0].id, content="My PIN is ****")
    say(agent, sent)
    assert contents(store.messages()) == ["Hello", "Hi", "My PIN is ****", "One", "Two"]
    assert [texts for _, texts in agent.client.prompts[-1]] == [["Hello"], ["Hi"], ["My PIN is 4711"]]


@pytest.mark.parametrize("first_id", [None, "q1"])
def test_a_lone_new_request_is_not_the_redacted_one(store, first_id):
    agent = agent_with(PgHistoryProvider(store), replies=["One", "Two"])
    say(agent, Message("user", ["My PIN is 4711"], message_id=first_id))
    store.thread("s").update(store.messages()[0].id, content="My PIN is ****")
    say(agent, Message("user", ["My PIN is wrong"], message_id="q2"))
    assert [each.text for each in run(PgHistoryProvider(store).get_messages("s"))] == [
        "My PIN is ****",
        "One",
        "My PIN is wrong",
        "Two",
    ]


@pytest.mark.parametrize("is_edited", [None, True])
def test_a_client_edits_a_request_that_it_read_from_an_older_or_an_updated_row(store, db, is_edited):
    history, thread = PgHistoryProvider(store), store.thread("s")
    thread.add_many(["Hello", {"role": "assistant", "content": "Hi"}, "Book Rome"])
    db.execute(
        "UPDATE pgmemory.messages SET is_edited = %s WHERE namespace = %s", [is_edited, store.namespace]
    )
    thread.add("Booked", role="assistant")
    sent = run(history.get_messages("s"))[:3]
    sent[2].contents = [Content.from_text("Try Oslo")]
    say(agent_with(history, replies=["Done"]), sent)
    assert contents(thread.window()) == ["Hello", "Hi", "Try Oslo", "Done"]
