import json
from datetime import timedelta

import psycopg

import pgmemory
from pgmemory import MemoryStorage, Message
from tests.sql.test_views import at, calls, result
from tests.store.test_plans import rows_read


def reply(content, **fields):
    return Message(content, role="assistant", **fields)


def test_usage_adds_up_under_each_providers_names(store, view, db):
    thread = store.thread("t", user_id="ana", agent_id="bot")
    for model, usage in [
        ("a", {"input_tokens": 10, "output_tokens": 1}),
        ("a", {"prompt_tokens": 20, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 5}}),
        ("b", {"input_tokens": 3, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 7}),
        ("c", None),
        ("d", {"input_tokens": 1, "cache_read_input_tokens": 1e30}),
    ]:
        thread.add(reply("x", model=model, usage=usage, created_at=at(0)))
    columns = "model, user_id, agent, day, input_tokens, output_tokens, cached_tokens, message_count"
    assert view("token_usage", columns) == [
        ("a", "ana", "bot", at(0).date(), 30, 3, 5, 2),
        ("b", "ana", "bot", at(0).date(), 110, 0, 100, 1),
        ("d", "ana", "bot", at(0).date(), 1, 0, 0, 1),
    ]


def test_a_turn_ends_with_the_last_reply_before_the_next_request(store, view):
    store.thread("t", user_id="ana", agent_id="triage").add_many(
        [
            reply("Welcome"),
            Message("one", created_at=at(0)),
            reply("Let me see", created_at=at(1), usage={"input_tokens": 5}),
            calls(("a", "x"), ("b", "y"), usage={"input_tokens": 6}),
            result("a", "fine"),
            result("b", "broke", is_error=True),
            reply("done", sent_from="billing", created_at=at(9)),
            Message("unanswered"),
            Message("still working"),
            reply("One moment"),
            calls(("c", "x")),
        ]
    )
    store.thread("u").add_many(["together", {"role": "assistant", "content": "stored at once"}])
    columns = "request, reply, agent, latency, latency_seconds, tool_call_count, error_count, input_tokens"
    assert view("turns", columns, "thread_id, seq") == [
        ("one", "done", "billing", timedelta(seconds=9), 9, 2, 1, 11),
        ("unanswered", None, None, None, None, 0, 0, None),
        ("still working", None, None, None, None, 1, 0, None),
        ("together", "stored at once", None, None, None, 0, 0, None),
    ]


def test_a_delay_that_is_not_known_is_null(thread, view):
    thread.add_many(
        [
            calls(("a", "x"), ("b", "y"), created_at=at(0)),
            result("a", "", is_error=True, created_at=at(0.0001)),
        ]
    )
    assert view("tool_calls", "name, is_error, delay, delay_seconds") == [
        ("x", True, None, None),
        ("y", None, None, None),
    ]


def test_a_storages_rows_have_a_view_and_are_not_an_empty_namespace(store, view, cli):
    storage = MemoryStorage(store=store)
    storage.recover_memory("planner")
    storage.add(Message("A copy"))
    store.with_namespace(store.namespace + "2").thread("memory-storage:planner").add("another tenant's")
    assert view("stored_memories", "role_id, content") == [("planner", "A copy")]
    done = cli("stats")
    assert "empty" not in done.stderr
    assert "stored memories   1" in done.stdout


def test_the_command_binds_a_texts_vector(real_store, cli):
    real_store.thread("t").add_many(["You will get your money back", "The train leaves at nine"])
    for query in (
        "SELECT content FROM pgmemory.similar_to_vector(:namespace, :q, :model, 2) LIMIT 1",
        """SELECT content FROM pgmemory.live_messages JOIN pgmemory.embeddings USING (namespace, thread_id, seq)
           WHERE namespace = :namespace ORDER BY embedding <=> :q LIMIT 1""",
    ):
        done = cli("sql", "--embedder", "default", "--embed", "q=refunds", "--json", query)
        assert json.loads(done.stdout) == [{"content": "You will get your money back"}]
    assert "NAME=TEXT" in cli("sql", "--embed", "refunds", "SELECT 1", check=False).stderr


def test_a_view_filtered_to_one_user_agent_or_day_reads_only_those_rows(empty_url):
    with (
        pgmemory.connect(empty_url, embedder=None) as store,
        psycopg.connect(empty_url, autocommit=True) as db,
    ):
        for n in range(250):
            turn = [
                {"content": "q", "send_to": "desk"},
                {"role": "assistant", "tool_calls": [{"id": "c", "name": "f"}], "usage": {"input_tokens": 1}},
                {"role": "tool", "tool_call_id": "c"},
                {"role": "assistant", "content": "a"},
            ]
            thread = store.thread(f"t{n}", user_id=f"u{n}", agent_id=f"a{n}")
            thread.add_many([each | {"created_at": at(86_400 * n)} for each in turn * 5])
        db.execute("ANALYZE")
        every = ["user_id = 'u7'", "agent = 'a7'", "day = '2024-05-24'"]
        for name, conditions in {
            **dict.fromkeys(["live_messages", "tool_calls", "turns", "token_usage"], every),
            "thread_stats": every[:1],
            "agent_activity": every[1:2],
            "daily_activity": every[2:],
            "handoffs": ["sender = 'u7'"],
        }.items():
            for condition in conditions:
                query = f"SELECT * FROM pgmemory.{name} WHERE {condition}"
                assert store.sql(query)
                plan = "\n".join(row["QUERY PLAN"] for row in store.sql(f"EXPLAIN ANALYZE {query}"))
                assert rows_read(plan) < 400, f"{query}\n{plan}"
