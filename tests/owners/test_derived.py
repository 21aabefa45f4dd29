"""What comes from a user's message stays that user's, however it was reached."""

import asyncio

import pytest

from pgmemory import Conflict, InvalidInput, LongTermMemory, MemoryStorage, Message, PgMemoryError
from pgmemory.agents import AgentThread, ChatMessageStore, MemoryProvider, build_prompt
from tests.support import contents


def test_an_edit_cannot_disown_a_message(store, thread):
    message = thread.add("my salary", user_id="ana")
    with pytest.raises(InvalidInput, match="user_id"):
        thread.update(message.id, user_id=None)
    assert store.ownerless().messages() == []


def test_a_provider_with_no_user_reads_no_users_thread_through_an_operators_handle(store):
    store.thread("t", user_id="ana").add("my PIN")
    with pytest.raises(Conflict):
        asyncio.run(
            build_prompt(store.thread("t"), memory=MemoryProvider(store, agent_id="a"), max_tokens=500)
        )


def test_a_strangers_turn_is_not_stored_in_the_thread_that_a_shared_provider_last_saw(store):
    provider = MemoryProvider(store, agent_id="a")

    async def ana():
        messages = ChatMessageStore(store.thread("t", user_id="ana"))
        await AgentThread(message_store=messages, context_provider=provider).on_new_messages("hi")
        await provider.invoked("hi", "hello")

    async def both():
        await asyncio.create_task(ana())
        with pytest.raises(PgMemoryError):
            await asyncio.create_task(provider.invoked("A stranger's secret", "sorry"))

    asyncio.run(both())
    assert contents(store.for_user("ana").messages()) == ["hi", "hello"]


def test_a_source_is_taken_as_it_is_stored_now(store):
    message = Message("I have diabetes")
    stored = store.thread("t", user_id="ana").add(message, ttl=100)
    for source in (message, stored):
        fact = store.facts.remember("Has diabetes", source=source)
        assert (fact.user_id, fact.expires_at) == ("ana", stored.expires_at)
    storage = MemoryStorage(store=store)
    storage.recover_memory("role")
    storage.add(message)
    assert MemoryStorage(store=store.ownerless()).recover_memory("role") == []


def test_a_copy_follows_every_edited_field(store):
    memory = LongTermMemory(store.thread("t", user_id="ana"))
    memory.recover_memory("role", watch="Pay")
    memory.add(message := Message("card 4111", cause_by="Pay", metadata={"card": "4111"}))
    memory.thread.update(message.id, content="redacted", metadata={})
    assert [(m.content, m.metadata) for m in memory.recover_memory("role")] == [("redacted", {})]


def test_handing_a_thread_over_leaves_the_facts_of_an_earlier_one_of_that_id(store, thread):
    store.facts.remember("A visitor's secret", source=thread.add("secret"))
    thread.delete()
    store.facts.remember("Says hello", source=thread.add("hello"))
    thread.set(user_id="bo")
    assert contents(store.for_user("bo").facts.current()) == ["Says hello"]


def test_setting_a_threads_own_user_gives_them_its_ownerless_messages(store, db):
    store.thread("t", user_id="ana").add("before signing in")
    db.execute("UPDATE pgmemory.messages SET user_id = NULL WHERE namespace = %s", [store.namespace])
    store.thread("t").set(user_id="ana")
    assert contents(store.for_user("ana").messages()) == ["before signing in"]
