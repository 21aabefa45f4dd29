"""One provider, and several conversations or users."""

import asyncio
from asyncio import run

import pytest

from pgmemory import Conflict, Message
from pgmemory.agents import (
    AgentThread,
    AggregateContextProvider,
    ChatMessageStore,
    MemoryProvider,
    build_prompt,
)
from tests.support import contents


def linked(thread, provider):
    return AgentThread(message_store=ChatMessageStore(thread), context_provider=provider)


def transcripts(store):
    return {thread.id: contents(thread.messages()) for thread in store.threads() if thread.count()}


@pytest.fixture(params=["alone", "in an aggregate"])
def provider(request, store):
    provider = MemoryProvider(store.for_user("ana"))
    return provider if request.param == "alone" else AggregateContextProvider(provider)


def test_turns_without_ids_go_to_the_thread_that_was_given_their_question(store, provider):
    threads = {name: linked(store.thread(name), provider) for name in "ab"}

    async def main():
        for name, thread in threads.items():
            await thread.on_new_messages(f"{name}?")
        for name in threads:
            await provider.invoked({"role": "user", "content": f"{name}?"}, f"{name}!")

    run(main())
    assert transcripts(store) == {"a": ["a?", "a!"], "b": ["b?", "b!"]}


@pytest.mark.parametrize("told_by", ["stored thread", "service thread", "thread_created"])
def test_tasks_that_say_the_same_at_once_each_store_in_their_own_thread(store, provider, told_by):
    async def converse(name, together):
        thread = (
            AgentThread(service_thread_id=name, context_provider=provider) if "service" in told_by else None
        )
        if told_by == "stored thread":
            thread = linked(store.thread(name), provider)
        await (thread.on_new_messages("yes") if thread else provider.thread_created(name))
        await together.wait()
        await provider.invoked("yes", name)

    async def main():
        together = asyncio.Barrier(3)
        await asyncio.gather(*(converse(name, together) for name in "abc"))

    run(main())
    assert transcripts(store) == {name: ["yes", name] for name in "abc"}


def test_it_refuses_where_nothing_tells_the_conversations_apart(store, provider):
    async def main():
        threads = [linked(store.thread(name), provider) for name in "ab"]
        with pytest.raises(Conflict, match="pass thread_id"):
            await provider.invoked("Hello", "Hi")
        for thread in threads:
            await thread.on_new_messages("yes")
        with pytest.raises(Conflict, match="pass thread_id"):
            await provider.invoked("yes", "Done")
        await provider.invoked("yes", "Done", thread_id="a")

    run(main())
    assert transcripts(store) == {"a": ["yes", "Done"], "b": ["yes"]}


def test_a_request_that_was_told_of_no_thread_does_not_get_another_requests(store, provider):
    async def server():
        for name in "ab":
            await asyncio.create_task(provider.thread_created(name))
        await asyncio.create_task(provider.invoked("Hello", "Hi"))

    with pytest.raises(Conflict, match="pass thread_id"):
        run(server())
    assert store.count() == 0


def test_what_an_agents_provider_learns_in_a_users_thread_is_that_users(store):
    nurse = MemoryProvider(store, agent_id="nurse", extractor=lambda turn: [turn[0].content])
    for user, text in (("ana", "I have diabetes"), ("bob", "Which illness do I have?")):
        thread, asked = linked(store.thread(user_id=user), nurse), Message(text)
        run(thread.on_new_messages(asked))
        assert run(build_prompt(thread, max_tokens=500)) == [{"role": "user", "content": text}]
        run(nurse.invoked(asked, "Noted"))
        assert contents(store.for_user(user).facts.current()) == [text]
    with pytest.raises(Conflict, match="belongs to a user"):
        run(nurse.invoked("Hello", thread_id=store.thread("t", user_id="ana").add("x").thread_id))


@pytest.mark.parametrize("handle", [{}, {"user_id": "ana"}], ids=["the operator's", "ana's"])
def test_a_prompt_of_one_users_thread_and_anothers_provider_is_a_conflict(store, handle):
    store.thread("t", user_id="ana").add("My PIN is quince")
    bobs = MemoryProvider(store, user_id="bob")
    for memory in (bobs, AggregateContextProvider([AggregateContextProvider(bobs)])):
        with pytest.raises(Conflict, match="another user"):
            run(build_prompt(store.thread("t", **handle), memory=memory, max_tokens=500))
