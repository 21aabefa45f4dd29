"""Version 0.2 kept in LangGraph's checkpoints how far it had stored a conversation."""

import subprocess
import sys

import pgmemory
from tests.releases.support import ROOT, release
from tests.support import contents, finish

PROGRAM = """
import sys

import pgmemory
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langgraph.checkpoint.postgres import PostgresSaver
from pgmemory.integrations.langgraph import PgMemoryMiddleware

url, *texts = sys.argv[1:]
with pgmemory.connect(url, embedder=None) as store, PostgresSaver.from_conn_string(url) as saver:
    saver.setup()
    model = GenericFakeChatModel(messages=iter(["ok"] * 9))
    agent = create_agent(model, middleware=[PgMemoryMiddleware(store)], checkpointer=saver)
    for name in ("removed", "deleted", "erased"):
        for text in texts:
            agent.invoke({"messages": [text]}, {"configurable": {"thread_id": name, "user_id": name}})
    if "My PIN is 4711" in texts:
        for message in store.thread("removed").messages()[2:]:
            store.thread("removed").remove(message.id)
        store.thread("deleted").delete()
        store.erase(user_id="erased")
"""


def test_what_it_deleted_does_not_come_back(empty_url, tmp_path):
    finish(release("58d7573", tmp_path)("-c", PROGRAM, empty_url, "Hello", "My PIN is 4711"))
    subprocess.run([sys.executable, "-c", PROGRAM, empty_url, "Thanks", "Bye"], cwd=ROOT, check=True)
    with pgmemory.connect(empty_url, embedder=None) as store:
        assert contents(store.thread("removed").messages()) == ["Hello", "ok", "Thanks", "ok", "Bye", "ok"]
        for name in ("deleted", "erased"):
            assert contents(store.thread(name).messages()) == ["Thanks", "ok", "Bye", "ok"]
