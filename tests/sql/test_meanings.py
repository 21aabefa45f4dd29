"""Whom a message counts for, and which threads a search reads."""

import json

from pgmemory import MemoryStorage, Message


def test_only_what_an_agent_wrote_counts_for_it(store, view, cli):
    store.thread("t", user_id="ana", agent_id="planner").add_many(
        [
            Message("unsigned"),
            Message("signed by the user", sent_from="ana"),
            Message("an agent in the default role", sent_from="critic"),
            Message("", role="assistant", tool_calls=[{"id": "c", "name": "python"}]),
            Message("a result", role="tool", sent_from="python", tool_call_id="c"),
            Message("a guest", role="assistant", sent_from="booker"),
        ]
    )
    agents = [agent for (agent,) in view("live_messages", "agent", "seq")]
    assert agents == [None, None, "critic", "planner", None, "booker"]
    assert view("agent_activity", "agent, message_count") == [("booker", 1), ("critic", 1), ("planner", 1)]
    assert view("action_stats", "cause_by, agent_count") == [("UserRequirement", 1)]
    assert view("daily_activity", "max(agent_count)") == [(3,)]
    assert view("tool_calls", "agent") == [("planner",)]
    assert json.loads(cli("stats", "--json").stdout)["agents"] == 3


def test_keyword_search_reads_a_storage_thread_only_when_it_is_named(store, call):
    storage = MemoryStorage(store=store)
    storage.recover_memory("planner")
    storage.add(Message("A hotel in Lisbon"))
    [kept] = store.sql("SELECT id FROM pgmemory.threads WHERE namespace = %s", [store.namespace])
    assert call("keyword_search", "hotel") == []
    [hit] = store.search("hotel", thread_id=kept["id"])
    assert [row[2] for row in call("keyword_search", "hotel", in_thread=kept["id"])] == [hit.message.id]
