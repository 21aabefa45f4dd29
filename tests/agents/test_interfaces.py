import asyncio
import subprocess
import sys
from pathlib import Path

import pytest

from pgmemory import InvalidInput, LongTermMemory, Memory, MemoryStorage, Message
from pgmemory.agents import AgentThread, ChatMessageStore, build_prompt
from pgmemory.interfaces import MemoryInterface, MemoryStorageInterface, MessageStoreInterface
from tests.agents import own_classes
from tests.agents.own_classes import ListStorage, ListStore
from tests.support import contents


def test_ours_and_a_users_own_satisfy_the_protocols(store, thread):
    assert isinstance(Memory(thread), MemoryInterface)
    assert all(
        isinstance(each, MemoryStorageInterface) for each in (MemoryStorage(store=store), ListStorage())
    )
    assert all(isinstance(each, MessageStoreInterface) for each in (ChatMessageStore(thread), ListStore()))
    with pytest.raises(InvalidInput, match="methods of a MemoryStorage"):
        LongTermMemory(thread, storage=ListStore())
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", own_classes.__file__],
        cwd=Path(__file__).parents[2],
        capture_output=True,
    )
    assert checked.returncode == 0, checked.stdout


def test_a_long_term_memory_works_on_a_users_own_storage_and_keeps_users_apart(store):
    storage = ListStorage()
    ana, bo = (LongTermMemory(store.for_user(name).thread(), storage=storage) for name in ("ana", "bo"))
    for memory in (ana, bo):
        memory.recover_memory("pm", watch="Ask")
    ana.add_batch(
        [first := Message("Book a hotel", cause_by="Ask"), Message("A car", cause_by="Ask"), Message("Hi")]
    )
    bo.add(Message("A train", cause_by="Ask"))
    assert contents(storage.messages) == ["Book a hotel", "A car", "A train"]
    heard = [Message("BOOK A HOTEL")]
    assert (asyncio.run(ana.find_news(heard)), asyncio.run(bo.find_news(heard))) == ([], heard)
    ana.add(first)
    with pytest.raises(InvalidInput, match=r"other users' messages.*delete\(message\)"):
        ana.clear()
    assert len(storage.messages) == 3
    storage.delete = storage.messages.remove
    ana.delete(first)
    assert contents(ana.recover_memory("pm")) == ["A car"]
    ana.clear()
    assert contents(storage.messages) == ["A train"]


@pytest.mark.parametrize("wrap", [lambda own: own, lambda own: AgentThread(message_store=own)])
def test_a_prompt_is_built_from_a_users_own_message_store(thread, wrap):
    own = ListStore()
    own.messages = thread.add_many([f"Message number {n}" for n in range(50)])
    prompt = asyncio.run(build_prompt(wrap(own), max_tokens=100, instructions="Be brief."))
    assert prompt == asyncio.run(build_prompt(thread, max_tokens=100, instructions="Be brief."))
    assert 2 < len(prompt) < 50
