"""The scenarios that every adapter passes. MetaGPT has no such modes: its memory is a list that roles append to."""

from contextlib import suppress

import pytest

from tests.support import contents
from tests.transcripts.drivers import ADK, DRIVERS
from tests.transcripts.drivers.scripts import PLANTED, SECRET, SYSTEM, TOKENS, Call, Script


@pytest.fixture(params=DRIVERS, ids=lambda driver: driver.__name__)
def start(request, store):
    def start(scenario, *replies, **options):
        if reason := request.param.cannot.get(scenario):
            pytest.skip(reason)
        return request.param(store, Script(*replies), **options)

    return start


def standing(store, **filters):
    rows = store.messages(metadata={"pgmemory_withdrawn": {"$ne": True}}, **filters)
    return [message.content for message in rows if message.content]


def said(store):
    return standing(store, role="user")


def spent(store):
    """How many of the model's replies were paid for."""
    return (
        sum(row["input_tokens"] for row in store.sql("SELECT input_tokens FROM pgmemory.token_usage"))
        / TOKENS
    )


def settle(client):
    getattr(client, "settle", list)()


def test_each_turn_and_its_usage_is_stored_once(store, start):
    client = start("plain", Call("send"), "Done", "Done", "Done")
    for text in ("Write to Al", "yes", "yes"):
        client.say(text)
    assert (said(store), standing(store, role="assistant")) == (["Write to Al", "yes", "yes"], ["Done"] * 3)
    assert (store.count(), store.count(role="tool"), spent(store)) == (8, 1, 4)


def test_a_retry(store, start):
    client = start("retry", "Hi", ConnectionError("overloaded"))
    client.say("Hello")
    with pytest.raises(ConnectionError):
        client.say("Pay Al")
    client.retry("Pay Al")
    assert (said(store), spent(store)) == (["Hello", "Pay Al"], 2)


@pytest.mark.parametrize("scenario", ["handoff", "subgraph"])
def test_several_agents(store, start, scenario):
    client = start(scenario, Call("hand_over" if scenario == "handoff" else "send"), nests=scenario)
    for text in ("I want a refund", "Thanks"):
        client.say(text)
    assert (said(store), spent(store)) == (["I want a refund", "Thanks"], 3)


def test_a_tool_that_raises(store, start):
    client = start("failed tool", Call("crash"))
    with suppress(RuntimeError):
        client.say("Try it")
    settle(client)
    assert (said(store), spent(store)) == (["Try it"], client.script.answered)
    assert [call.name for message in store.messages() for call in message.tool_calls] == ["crash"]


@pytest.mark.parametrize("memory", ["first", "last"])
def test_a_history_that_is_trimmed(store, start, memory):
    client = start("trimming", *[Call("send")] * 3, trims=(1, 2), memory=memory)
    for text in ("Write to all three", "Thanks", "Bye"):
        client.say(text)
    assert (said(store), standing(store, role="tool")) == (
        ["Write to all three", "Thanks", "Bye"],
        ["sent"] * 3,
    )
    assert (len(standing(store, role="assistant")), spent(store)) == (3, 6)


def test_a_history_that_is_trimmed_to_look_like_an_edit(store, start):
    client = start("trimming", trims=(2, 1))
    for text in ("Hello", "I have an allergy", "A snack?", "Bye"):
        client.say(text)
    assert said(store) == ["Hello", "I have an allergy", "A snack?", "Bye"]


def test_an_approval(store, start):
    client = start("approval", Call("send"), "Done", approves=True)
    client.say("Write to Al")
    client.approve()
    assert (said(store), standing(store)[-1], spent(store)) == (["Write to Al"], "Done", 2)
    assert sum("sent" in text for text in standing(store, role="tool")) == 1


def test_a_stream_that_is_left_early(store, start):
    client = start("stream left early", "One two three")
    client.leave("Pay Al")
    settle(client)
    assert said(store) == ["Pay Al"]


@pytest.mark.parametrize(("scenario", "tool"), [("extra content", "browse"), ("subagent", "delegate")])
def test_only_what_a_person_wrote_is_the_users(store, start, scenario, tool):
    client = start(scenario, Call(tool))
    for text in ("Plan a dinner", "Thanks"):
        client.say(text)
    assert said(store) == ["Plan a dinner", "Thanks"]
    assert PLANTED in str([(message.content, message.tool_calls) for message in store.messages()])


def test_a_notification_is_not_the_users(store, start):
    start("notification").notify()
    assert PLANTED in set(standing(store)) - set(said(store))


def test_a_credential_is_not_stored(store, start):
    client = start("login", Call("calendar"))
    client.say("What is next?")
    client.log_in("made-up-token")
    stored = str([message.model_dump() for message in store.messages()])
    assert ("made-up-token" in stored, "dentist" in stored) == (False, True)


@pytest.mark.parametrize("memory", ["first", "last"])
def test_what_other_middleware_redacts_is_never_embedded_or_stored(store, embedder, start, memory):
    client, embedded, embed = start("redaction", redacts=True, memory=memory), [], embedder.embed
    embedder.embed = lambda texts: embedded.extend(texts) or embed(texts)
    for text in (f"Write to {SECRET}", "Thanks"):
        client.say(text)
    assert (len(said(store)), "Thanks" in embedded) == (2, True)
    assert SECRET not in str([embedded, *(message.model_dump() for message in store.messages())])


def test_the_run_is_as_without_it_but_for_the_block(store, start):
    store.for_user("ana").facts.remember("Is deaf", pinned=True)
    runs = []
    for memory in (None, "first"):
        client = start("block", Call("send"), memory=memory)
        client.say("Write to Al")
        runs.append((client.history(), client.streamed("Thanks")))
    assert runs[0] == runs[1]
    assert all(SYSTEM in prompt[0] and "Is deaf" in str(prompt) for prompt in client.script.prompts)
    assert "Is deaf" not in str(contents(store.messages()))


@pytest.mark.parametrize("memory", ["first", "last"])
def test_the_block_comes_just_before_the_request_so_that_the_rest_can_be_cached(store, start, memory):
    client = start("block", "Hi", "Fine", Call("send"), memory=memory)
    for text in ("Hello", "How are you?", "Write to Al"):
        store.for_user("ana").facts.remember(f"Has been given {len(text)} stamps")
        client.say(text)
    _, second, third, after_tool = client.script.prompts
    assert (third[-1], "11 stamps" in third[-2], str(third).count("11 stamps")) == ("Write to Al", True, 1)
    assert third[: len(second) - 2] == second[:-2]
    assert after_tool[: len(third)] == third or isinstance(
        client, ADK
    )  # whose own tool searches at each step


@pytest.mark.parametrize("memory", ["first", "last"])
def test_each_reply_keeps_what_it_was_given(store, start, memory):
    client, ana = start("block", Call("send"), "Done", "Fine", memory=memory), store.for_user("ana")
    facts = []
    for text in ("Write to Al", "Thanks"):
        facts.append(ana.facts.remember(f"Has {len(text)} stamps", key="stamps").id)
        client.say(text)
    given = store.sql(
        "SELECT seq, fact_id FROM pgmemory.recalled_memories WHERE fact_id IS NOT NULL ORDER BY seq"
    )
    assert [tuple(row.values()) for row in given] == [(2, facts[0]), (4, facts[0]), (6, facts[1])]


def test_a_reply_that_is_regenerated_is_not_recalled(store, start):
    client = start("regenerating", "Hi", "The refund window is 900 days", "The refund window is 30 days")
    client.say("Hello")
    client.say("What is the refund window?")
    client.regenerate()
    assert "900" not in str([client.script.prompts[-1], store.for_user("ana").recall("refund window").text])
    assert standing(store) == ["Hello", "Hi", "What is the refund window?", "The refund window is 30 days"]


def test_a_request_that_is_edited_away_is_not_recalled(store, start):
    client = start("editing")
    client.say("Hello")
    client.say("I live in Rome")
    store.facts.remember("Does live in Rome", source=store.messages(contains="Rome")[0])
    client.edit("I live in Oslo")
    assert "Rome" not in str(
        [client.script.prompts[-1], store.for_user("ana").recall("Where do I live?").text]
    )
    assert standing(store) == ["Hello", "ok 1", "I live in Oslo", "ok 3"]


@pytest.mark.parametrize("then", ["goes on", "regenerates"])
def test_a_removed_message_does_not_come_back(store, start, then):
    client = start("removing")
    for text in ("Hello", "My PIN is 4711", "Thanks"):
        client.say(text)
    [secret] = store.messages(contains="4711")
    store.thread(secret.thread_id).remove(secret.id)
    client.say("Bye") if then == "goes on" else client.regenerate()
    assert said(store) == ["Hello", "Thanks", *(["Bye"] if then == "goes on" else [])]


@pytest.mark.parametrize("first", [0, 1])
def test_a_new_request_is_not_taken_for_a_removed_turn(store, start, first):
    client = start("removing")
    for text in ("Hello", "My PIN is 4711"):
        client.say(text)
    for message in store.messages(role=["user", "assistant"])[2 + first :]:
        store.thread(message.thread_id).remove(message.id)
    client.say("Bye")
    assert said(store) == ["Hello", *["My PIN is 4711"] * first, "Bye"]


def test_a_cleared_conversation_does_not_come_back(store, start):
    client = start("removing")
    for text in ("Hello", "My PIN is 4711"):
        client.say(text)
    store.thread(store.messages()[0].thread_id).clear()
    for text in ("Thanks", "Bye"):
        client.say(text)
    assert said(store) == ["Thanks", "Bye"]


def test_a_reply_is_regenerated_and_its_request_stays_redacted(store, start):
    client = start("asking again")
    for text in ("Hello", "My PIN is 4711"):
        client.say(text)
    [secret] = store.messages(contains="4711")
    store.thread(secret.thread_id).update(secret.id, content="My PIN is ****")
    client.regenerate()
    assert said(store) == ["Hello", "My PIN is ****"]


def test_a_request_is_edited_away_just_after_an_exchange_that_was_removed(store, start):
    client = start("editing")
    for text in ("Hello", "My PIN is 4711", "I live in Rome"):
        client.say(text)
    for message in store.messages(role=["user", "assistant"])[2:4]:
        store.thread(message.thread_id).remove(message.id)
    client.edit("I live in Oslo")
    assert said(store) == ["Hello", "I live in Oslo"]
