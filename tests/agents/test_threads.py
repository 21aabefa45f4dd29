import json
from asyncio import run

import pytest

from pgmemory import Conflict, InvalidInput, Message
from pgmemory.agents import AgentThread, ChatMessageStore, MemoryProvider, build_prompt
from tests.support import contents, finish, start_python


@pytest.mark.parametrize("aio", [False, True])
def test_a_message_store_takes_either_handle_and_one_message_or_several(store, aio):
    messages = ChatMessageStore((store.aio if aio else store).thread("t"))
    first = Message("Hello")
    run(messages.add_messages(first))
    run(messages.add_messages([first, {"role": "assistant", "content": "Hi"}]))
    run(messages.add_messages("yes"))
    run(messages.add_messages("yes"))
    assert contents(run(messages.list_messages())) == ["Hello", "Hi", "yes", "yes"]
    assert messages.messages[0] == first


def test_another_process_resumes_from_a_small_pointer(store):
    thread = AgentThread(message_store=ChatMessageStore(store.thread("trip", user_id="ana")))
    run(thread.on_new_messages([f"Secret number {n}" for n in range(50)]))
    pointer = json.dumps(run(thread.serialize()))
    assert len(pointer) < 250
    assert "Secret" not in pointer
    assert "postgres" not in pointer

    code = """
        import asyncio, json, sys, pgmemory
        from pgmemory.agents import AgentThread
        store = pgmemory.connect(sys.argv[1], namespace=sys.argv[2], embedder=None)
        thread = asyncio.run(AgentThread.deserialize(json.loads(sys.argv[3]), store))
        asyncio.run(thread.on_new_messages("Back again"))
        print(len(thread.message_store.messages))
    """
    assert finish(start_python(code, store.url, store.namespace, pointer)) == "51\n"
    assert store.messages(last=1)[0].user_id == "ana"


def test_a_pointer_cannot_choose_the_namespace(store, thread):
    pointer = run(AgentThread(message_store=ChatMessageStore(thread)).serialize())
    with pytest.raises(InvalidInput, match="namespace"):
        run(AgentThread.deserialize(pointer, store.with_namespace("other")))


@pytest.mark.parametrize("state", ["{}", {}, {"chat_message_store_state": {"messages": []}}])
def test_a_state_that_is_no_pointer_is_refused(store, state):
    with pytest.raises(InvalidInput, match="serialize"):
        run(AgentThread.deserialize(state, store))


def test_a_service_thread_stores_nothing_and_round_trips(store):
    thread = AgentThread(service_thread_id="conv_1", context_provider=MemoryProvider(store, user_id="ana"))
    run(thread.on_new_messages("Hello"))
    assert store.count() == 0
    resumed = run(AgentThread.deserialize(run(thread.serialize())))
    assert (resumed.service_thread_id, resumed.message_store) == ("conv_1", None)
    with pytest.raises(InvalidInput, match="one place"):
        resumed.message_store = ChatMessageStore(store.thread())


def test_with_no_message_store_it_uses_the_default_store(store, monkeypatch):
    for name, value in {"URL": store.url, "NAMESPACE": store.namespace, "EMBEDDER": "none"}.items():
        monkeypatch.setenv(f"PGMEMORY_{name}", value)
    thread = AgentThread()
    run(thread.on_new_messages(Message("Hello")))
    assert contents(store.thread(thread.id).messages()) == ["Hello"]
    assert run(AgentThread.deserialize(run(thread.serialize()))).id == thread.id


def test_with_no_message_store_it_uses_its_providers_store_and_owner(store):
    run(AgentThread(context_provider=MemoryProvider(store, user_id="ana")).on_new_messages("Hello"))
    assert contents(store.messages(user_id="ana")) == ["Hello"]


def test_the_wrong_kind_of_handle_is_named(store, thread):
    with pytest.raises(InvalidInput, match=r"store\.thread\(\), not Store"):
        ChatMessageStore(store)
    with pytest.raises(InvalidInput, match="not a Thread"):
        AgentThread(message_store=thread)
    with pytest.raises(InvalidInput, match="AggregateContextProvider"):
        AgentThread(context_provider=[MemoryProvider(store, user_id="ana")])
    with pytest.raises(InvalidInput, match="ContextProvider or a Context, not str"):
        run(build_prompt(thread, max_tokens=50, memory="Likes tea"))
    with pytest.raises(InvalidInput, match="service keeps"):
        run(build_prompt(AgentThread(service_thread_id="conv_1"), max_tokens=50))


def test_another_users_history_is_not_read(store):
    bobs = AgentThread(message_store=ChatMessageStore(store.thread("t", user_id="bob")))
    run(bobs.on_new_messages("My secret"))
    as_ana, ana = store.thread("t", user_id="ana"), MemoryProvider(store, user_id="ana")
    for attempt in (
        ChatMessageStore(as_ana).list_messages(),
        build_prompt(as_ana, max_tokens=50),
        build_prompt(AgentThread(message_store=bobs.message_store, context_provider=ana), max_tokens=50),
        AgentThread.deserialize(run(bobs.serialize()), context_provider=ana),
    ):
        with pytest.raises(Conflict, match="another user"):
            run(attempt)
