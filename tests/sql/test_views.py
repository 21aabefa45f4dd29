from datetime import UTC, date, datetime, timedelta

import psycopg
import pytest

import pgmemory
from pgmemory import MemoryStorage, Message
from tests.support import PAST, WordEmbedder

VIEWS = [
    "live_messages", "thread_stats", "agent_activity", "action_stats", "daily_activity", "tool_calls",
    "handoffs", "current_facts", "consumer_lag", "embedding_coverage",
    "token_usage", "turns", "stored_memories", "learning_backlog", "dead_letters", "stored_items",
    "recalled_memories",
]  # fmt: skip
NOON = datetime(2024, 5, 17, 12, tzinfo=UTC)


def at(seconds):
    return NOON + timedelta(seconds=seconds)


def calls(*pairs, **fields):
    tool_calls = [{"id": call_id, "name": name} for call_id, name in pairs]
    return Message("", role="assistant", tool_calls=tool_calls, **fields)


def result(call_id, content, **fields):
    return Message(content, role="tool", tool_call_id=call_id, **fields)


def busy_message(**fields):
    """One that shows in every view of messages."""
    return calls(
        ("c", "search"),
        sent_from="planner",
        send_to="booker",
        cause_by="Plan",
        usage={"input_tokens": 1},
        **fields,
    )


def test_every_table_view_column_and_function_has_a_comment(db):
    uncommented = db.execute("""
        WITH relations AS (
            SELECT oid, relname FROM pg_class WHERE relnamespace = 'pgmemory'::regnamespace AND relkind IN ('r', 'v'))
        SELECT relname::text FROM relations WHERE obj_description(oid, 'pg_class') IS NULL
        UNION ALL
        SELECT relname || '.' || attname FROM relations JOIN pg_attribute ON attrelid = oid
        WHERE attnum > 0 AND NOT attisdropped AND col_description(oid, attnum) IS NULL
        UNION ALL
        SELECT proname::text FROM pg_proc
        WHERE pronamespace = 'pgmemory'::regnamespace AND obj_description(oid, 'pg_proc') IS NULL""")
    assert uncommented.fetchall() == []


def test_views_and_functions_run_with_the_callers_rights(db):
    views = db.execute("""
        SELECT relname, reloptions, attname FROM pg_class JOIN pg_attribute ON attrelid = oid AND attnum = 1
        WHERE relnamespace = 'pgmemory'::regnamespace AND relkind = 'v' AND relname <> 'schema_version'""").fetchall()
    assert sorted(views) == [(name, ["security_invoker=true"], "namespace") for name in sorted(VIEWS)]
    definers = "SELECT proname FROM pg_proc WHERE pronamespace = 'pgmemory'::regnamespace AND prosecdef"
    assert db.execute(definers).fetchall() == [
        ("_revoke_keys",)
    ]  # an application's role may not read the keys


def test_expired_rows_copies_and_other_namespaces_change_no_view(store, view):
    def everything():
        skip = "- 'updated_at' - 'last_seq' - 'lag' - 'lag_seconds'"
        return {
            name: view(f"{name} v", f"to_jsonb(v) {skip}")
            for name in VIEWS
            if name
            not in ("stored_memories", "stored_items", "dead_letters", "token_usage", "recalled_memories")
        }

    thread = store.thread("t")
    thread.add("Plan a trip")
    thread.add(busy_message())
    with thread.consume("booker"):
        thread.add(busy_message())
    store.facts.remember("Lives in Lisbon", key="home")
    before = everything()
    assert all(before.values())

    thread.add(busy_message(expires_at=PAST))
    thread.add(result("c", "too late", expires_at=PAST))
    store.facts.remember("Is hungry", ttl=1e-6)
    storage = MemoryStorage(store=store)
    storage.recover_memory("planner")
    assert storage.add(Message("A copy", sent_from="planner", send_to="booker", tool_calls=[{"name": "x"}]))
    elsewhere = store.with_namespace(store.namespace + "-other").thread("t")
    elsewhere.add_many([busy_message(), busy_message(), result("c", "not yours")])
    assert everything() == before


def test_thread_stats_counts_each_thread_and_keeps_empty_ones(store, view):
    trip = store.thread("trip", user_id="ana", agent_id="planner")
    trip.add("héllo", created_at=at(0))
    trip.add(calls(("a", "x"), ("b", "y"), created_at=at(90)))
    store.thread("empty").set(title="Nothing yet")
    columns = """thread_id, title, user_id, agent_id, message_count, user_message_count, assistant_message_count,
        tool_call_count, character_count, first_message_at, duration"""
    assert view("thread_stats", columns) == [
        ("empty", "Nothing yet", None, None, 0, 0, 0, 0, 0, None, None),
        ("trip", None, "ana", "planner", 2, 1, 1, 2, 5, NOON, timedelta(seconds=90)),
    ]


def test_a_message_counts_for_its_sender_or_else_its_agent(store, view):
    store.thread("a", user_id="ana", agent_id="planner").add_many(
        ["hi", calls(("c", "x"), sent_from="booker")]
    )
    store.thread("b", user_id="bo", agent_id="planner").add("done", role="assistant")
    store.thread("c").add("nobody's")
    columns = """agent, message_count, user_message_count, assistant_message_count, tool_call_count,
        thread_count, user_count"""
    assert view("agent_activity", columns) == [("booker", 1, 0, 1, 1, 1, 1), ("planner", 1, 0, 1, 0, 1, 1)]


def test_action_stats_agree_with_python(store, view):
    store.thread("a").add_many(["ask", busy_message(), Message("no action", role="assistant")])
    store.thread("b").add("again", cause_by="Plan", sent_from="critic")
    assert view("action_stats", "cause_by, message_count, thread_count, agent_count, tool_call_count") == [
        ("Plan", store.count(cause_by="Plan"), 2, 2, 1),
        ("UserRequirement", 1, 1, 0, 0),
    ]


def test_days_are_in_utc_whatever_the_sessions_zone(thread, db, namespace):
    for moment in ("2024-05-17T23:59:59Z", "2024-05-18T08:00+09:00", "2024-05-18T00:00Z"):
        thread.add("tick", created_at=moment)
    with db.transaction():
        db.execute("SET LOCAL TimeZone = 'Asia/Tokyo'")
        query = "SELECT day, message_count, thread_count FROM pgmemory.daily_activity WHERE namespace = %s ORDER BY 1"
        assert db.execute(query, [namespace]).fetchall() == [
            (date(2024, 5, 17), 2, 1),
            (date(2024, 5, 18), 1, 1),
        ]


def test_each_call_gets_its_own_result_and_delay(thread, view):
    thread.add_many(
        [
            calls(("a", "weather"), ("b", "hotels"), ("c", "flights"), created_at=at(0)),
            result("b", "three", created_at=at(2)),
            result("a", "sunny", created_at=at(5)),
            result("a", "sent twice"),
            result("z", "asked by nobody"),
        ]
    )
    assert view("tool_calls", "call_number, name, result, result_seq, delay") == [
        (1, "weather", "sunny", 3, timedelta(seconds=5)),
        (2, "hotels", "three", 2, timedelta(seconds=2)),
        (3, "flights", None, None, None),
    ]


def test_repeated_call_ids_never_share_a_result(store, view):
    store.thread("one").add_many(
        [
            result("0", "before any call"),
            calls(("0", "unanswered")),
            calls(("0", "retried")),
            result("0", "for the retry"),
            calls(("0", "first twin"), ("0", "second twin")),
            result("0", "for the first"),
            result("0", "for the second"),
            calls(("0", "last")),
        ]
    )
    store.thread("two").add_many([*["filler"] * 10, result("0", "another thread's")])
    assert view("tool_calls", "name, result", "seq, call_number") == [
        ("unanswered", None),
        ("retried", "for the retry"),
        ("first twin", "for the first"),
        ("second twin", "for the second"),
        ("last", None),
    ]


def test_arguments_in_a_string_are_opened_unless_they_are_broken(thread, view):
    given = [
        {"city": "Rome"},
        ' {"city": "Oslo"}',
        '{"city": ',
        '{"a": "\\u0000"}',
        "12",
        [1],
        '{"a":' * 100_000,
    ]
    thread.add("", tool_calls=[{"name": "x", "arguments": arguments} for arguments in given])
    assert [row[1] for row in view("tool_calls", "call_number, arguments")] == [
        {"city": "Rome"},
        {"city": "Oslo"},
        *given[2:],
    ]


def test_handoffs_count_each_addressee(store, view):
    trip = store.thread("trip", user_id="ana", agent_id="planner")
    trip.add("please", send_to="planner")
    trip.add("go", role="assistant", send_to=["booker", "critic"])
    trip.add("to all", role="assistant")
    store.thread("other").add("again", sent_from="planner", send_to="booker")
    assert view("handoffs", "sender, recipient, message_count, thread_count", "1, 2") == [
        ("ana", "planner", 1, 1),
        ("planner", "booker", 2, 2),
        ("planner", "critic", 1, 1),
    ]


def test_current_facts_are_pythons(store, view):
    store.facts.remember("Paris", user_id="ana", key="home", valid_from="2020-01-01")
    store.facts.remember("Lisbon", user_id="ana", key="home")
    store.facts.remember("Mars", user_id="ana", key="home", valid_from="2999-01-01")
    store.facts.remember("Likes tea", user_id="bo")
    expected = sorted((fact.content, fact.id) for fact in store.facts.current())
    assert view("current_facts", "content, id") == expected
    assert [content for content, _ in expected] == ["Likes tea", "Lisbon"]


def test_consumer_lag_counts_what_consume_would_give(thread, view):
    thread.add("first")
    with thread.consume("booker"):
        assert view("consumer_lag", "is_working, unread_count") == [(True, 1)]
    assert view("consumer_lag", "is_working, unread_count, lag") == [(False, 0, timedelta(0))]
    thread.add("for all", created_at=PAST)
    thread.add("for it", send_to=["booker", "critic"])
    thread.add("for another", send_to="critic")
    thread.add("its own", sent_from="booker")
    critic, row = view("consumer_lag", "read_seq, last_seq, oldest_unread_at, lag >= '1 hour', unread_count")
    assert (critic[0], critic[-1]) == (0, 2)  # it has never read
    with thread.consume("booker") as unread:
        assert row == (1, 5, PAST, True, len(unread)) == (1, 5, PAST, True, 2)


def test_coverage_is_by_model_and_says_what_maintain_will_embed(url, namespace, store, view):
    columns = "model, dimensions, message_count, embedded_count, skipped_count, missing_count, coverage"
    with pgmemory.connect(url, namespace=namespace, embedder=None) as plain:
        plain.thread("t").add("no vector")
    assert view("embedding_coverage", columns) == [(None, None, 1, 0, 0, 1, 0)]
    store.thread("t").add("")
    assert view("embedding_coverage", columns) == [("words", None, 2, 0, 1, 1, 0.5)]
    store.thread("t").add("a long text, in chunks. " * 500)
    with pgmemory.connect(url, namespace=namespace, embedder=WordEmbedder("other", 8)) as other:
        other.thread("t").add("another model")
    assert view("embedding_coverage", columns) == [
        ("other", 8, 4, 1, 0, 3, 0.25),
        ("words", 128, 4, 1, 1, 2, 0.5),
    ]
    store.maintain()
    assert view("embedding_coverage", columns)[1] == ("words", 128, 4, 3, 1, 0, 1)


def _scans(plan):
    if "Relation Name" in plan:
        yield plan
    for child in plan.get("Plans", []):
        yield from _scans(child)


@pytest.mark.parametrize(
    ("name", "column"),
    [(name, "namespace") for name in VIEWS] + [("tool_calls", "thread_id"), ("thread_stats", "thread_id")],
)
@pytest.mark.usefixtures("one_server")
def test_a_filter_reaches_the_tables_before_any_grouping(db, name, column):
    query = psycopg.sql.SQL("EXPLAIN (FORMAT JSON) SELECT * FROM pgmemory.{} WHERE {} = 'wanted'")
    [[[explained]]] = db.execute(query.format(*map(psycopg.sql.Identifier, (name, column)))).fetchall()
    scans = list(_scans(explained["Plan"]))
    assert scans
    for scan in scans:
        conditions = " ".join(scan.get(key, "") for key in ("Index Cond", "Recheck Cond", "Filter"))
        assert "'wanted'" in conditions or f"{column} = " in conditions, scan
