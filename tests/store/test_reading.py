import time
from datetime import UTC, date, datetime, timedelta, timezone

import pytest

import pgmemory
from pgmemory import InvalidInput, Memory, Message, NotFound
from tests.support import PAST, contents, wait_until, with_settings


class Search:
    pass


@pytest.fixture
def filled(store):
    trip, work = store.thread("trip", user_id="ana", agent_id="planner"), store.thread("work", user_id="bo")
    trip.add("word a", created_at="2030-01-01", metadata={"n": 9})
    work.add("word b", created_at="2030-01-02", role="assistant", cause_by=Search, metadata={"n": 10})
    trip.add(
        "word c", created_at="2030-01-03", role="tool", sent_from="maps", metadata={"n": 100, "ok": True}
    )
    work.add("Word d", created_at="2030-01-04", metadata={"n": "n/a", "tags": ["x"], "none": None})
    return store


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, "abcd"),
        ({"thread_id": "trip"}, "ac"),
        ({"thread_id": ["trip", "work"]}, "abcd"),
        ({"user_id": "bo"}, "bd"),
        ({"user_id": []}, ""),
        ({"agent_id": "planner", "role": "user"}, "a"),
        ({"role": {"tool", "assistant"}}, "bc"),
        ({"role": None}, "abcd"),
        ({"cause_by": Search}, "b"),
        ({"cause_by": [Search(), pgmemory.UserRequirement]}, "abd"),
        ({"sent_from": "maps"}, "c"),
        ({"contains": "Word"}, "d"),
        ({"since": date(2030, 1, 2), "until": "2030-01-04"}, "bc"),
        ({"metadata": {"n": 10}}, "b"),
        ({"metadata": {"n": {"$gte": 10}}}, "bc"),
        ({"metadata": {"n": {"$gt": 9, "$lt": 100}}}, "b"),
        ({"metadata": {"n": {"$lte": 9.5}}}, "a"),
        ({"metadata": {"n": {"$gt": "a"}}}, "d"),
        ({"metadata": {"n": {"$in": [9, "n/a", "10"]}}}, "ad"),
        ({"metadata": {"n": {"$in": []}}}, ""),
        ({"metadata": {"ok": {"$ne": True}}}, "abd"),
        ({"metadata": {"ok": 1}}, ""),
        ({"metadata": {"tags": ["x"], "none": None}}, "d"),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, dict) else value,
)
def test_a_filter_means_the_same_everywhere(filled, filters, expected):
    def letters(found):
        return "".join(text[-1] for text in contents(found))

    assert letters(filled.messages(**filters)) == expected
    assert filled.count(**filters) == len(expected)
    assert sorted(letters(filled.similar("word", **filters))) == list(expected)
    assert sorted(letters(filled.search("word", **filters))) == list(expected)
    assert letters(filled.thread("trip").messages(**filters)) == "".join(x for x in expected if x in "ac")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"user_id": None}, "every user"),
        ({"user_id": ["ana", None]}, "missing login"),
        ({"user_id": ""}, "must not be empty"),
        ({"user": "ana"}, "no filter 'user'"),
        ({"metadata": {"n": {"$like": 1}}}, r"cannot do \$like"),
        ({"metadata": {"n": {"$gt": None}}}, r"cannot do \$gt"),
        ({"metadata": {"$or": []}}, r"no \$or"),
        ({"since": 5}, "since must be"),
        ({"last": -1}, "last must be"),
        ({"limit": 10**30}, "limit must be"),
        ({"last": 1, "limit": 1}, "only one"),
        ({"after": 3}, "pass a message as after"),
    ],
    ids=str,
)
def test_a_bad_query_is_explained(store, arguments, cause):
    with pytest.raises(InvalidInput, match=cause):
        store.messages(**arguments)


def test_wildcards_are_literal(store, thread, namespace):
    thread.add_many(["100% sure", "100 sure", "a_b", "axb", r"c:\temp", "c:temp"])
    assert [contents(thread.messages(contains=part)) for part in "%_\\"] == [
        ["100% sure"],
        ["a_b"],
        [r"c:\temp"],
    ]
    store.with_namespace(f"{namespace}john-doe").thread("t").add("x")
    assert store.with_namespace(f"{namespace}john_doe").count() == 0


def test_last_and_paging(thread):
    thread.add_many(map(str, range(7)))
    assert contents(thread.messages(last=2)) == ["5", "6"]
    assert thread.messages(last=0) == thread.messages(limit=0) == []
    assert contents(thread.messages(after=2, limit=3)) == ["2", "3", "4"]


def test_paging_across_threads_loses_no_tied_message(store):
    for name in "ba":
        store.thread(name).add_many([Message(f"{name}{i}", created_at=PAST) for i in range(3)])
    seen = []
    while page := store.messages(after=seen[-1] if seen else None, limit=2):
        seen += page
    assert contents(seen) == ["a0", "a1", "a2", "b0", "b1", "b2"]


def test_an_expired_message_is_hidden_on_every_path(store, thread, db, namespace):
    kept = thread.add("cats stay")
    gone = thread.add("cats go", ttl=0.05)
    wait_until(lambda: thread.count() == 1)
    assert store.messages() == thread.messages(last=5) == thread.window() == Memory(thread).get() == [kept]
    assert contents(store.similar("cats go")) == contents(store.search("cats go")) == ["cats stay"]
    assert thread.info().message_count == 1
    with thread.consume("reader") as unread:
        assert unread == [kept]
    for lookup in (thread.get, lambda id_: thread.update(id_, role="x")):
        with pytest.raises(NotFound):
            lookup(gone.id)
    count = "SELECT count(*) FROM pgmemory.{} WHERE namespace = %s"
    assert db.execute(count.format("messages"), [namespace]).fetchone() == (2,)
    assert db.execute(count.format("live_messages"), [namespace]).fetchone() == (1,)
    assert thread.pop() == kept
    assert thread.remove(gone.id) is False


@pytest.mark.parametrize(
    "value", [1e30, 10**30, 0.1, None, True, "", "é'%s", [], {}, [1, [2]], {"a": {}}], ids=repr
)
def test_any_metadata_value_finds_its_own_message_alone(store, value):
    store.thread("t").add_many(
        [Message("it", metadata={"k": value}), Message("not", metadata={"k": [value]})]
    )
    for test in ({"$eq": value}, {"$in": [value, "other"]}):
        assert contents(store.messages(metadata={"k": test})) == ["it"]


def test_times_do_not_depend_on_a_time_zone(url, namespace, monkeypatch, on_citus):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    time.tzset()
    try:
        # Citus writes times for its workers in the session's style, which they must share.
        style = "" if on_citus else " -c datestyle=German"
        in_tokyo = with_settings(url, options=f"-c timezone=Asia/Tokyo{style}")
        with pgmemory.connect(in_tokyo, namespace=namespace, embedder=None) as store:
            store.thread("t").add("noon", created_at="2030-01-01T12:00")
            [message] = store.messages()
            assert message.created_at.tzinfo is UTC
            assert message.created_at == datetime(2030, 1, 1, 12, tzinfo=UTC)
            noon = datetime(2030, 1, 1, 21, tzinfo=timezone(timedelta(hours=9)))
            assert (store.count(since=noon), store.count(until=noon)) == (1, 0)
            assert store.count(since="2030-01-01T12:01") == 0
    finally:
        monkeypatch.undo()
        time.tzset()


@pytest.fixture
def with_a_call(thread):
    thread.add("Weather in Oslo and Rome?")
    thread.add(
        "", role="assistant", tool_calls=[{"id": "c1", "name": "weather"}, {"id": "c2", "name": "weather"}]
    )
    thread.add("cold", role="tool", tool_call_id="c1")
    thread.add("warm", role="tool", tool_call_id="c2")
    thread.add("Cold, and warm.", role="assistant")
    return thread


@pytest.mark.parametrize(("last", "size"), [(0, 0), (1, 1), (2, 1), (3, 1), (4, 4), (9, 5)])
def test_a_window_keeps_a_call_with_its_results(with_a_call, last, size):
    assert with_a_call.window(last=last) == with_a_call.messages(last=size)


def test_a_window_fits_its_tokens(with_a_call):
    assert {len(with_a_call.window(max_tokens=budget)) for budget in range(70)} == {0, 1, 4, 5}
    assert with_a_call.window(max_tokens=150, count_tokens=lambda text: 100) == with_a_call.messages(last=1)


def test_a_long_window_is_read_in_pages(thread):
    added = thread.add_many(map(str, range(300)))
    assert thread.window() == added
    assert thread.window(last=200, max_tokens=10**6) == added[100:]
