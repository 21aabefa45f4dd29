import logging
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from pgmemory import Conflict, InvalidInput, Message
from tests.support import PAST, contents

MIB = 1024 * 1024


@pytest.fixture(params=["add", "add_many"])
def add(request, thread):
    """Both write paths: one statement, and COPY."""
    if request.param == "add":
        return thread.add
    return lambda message, **options: thread.add_many([Message("filler"), message], **options)[1]


def test_every_field_reads_back(add, thread):
    message = Message(
        "Booked",
        role="assistant",
        cause_by="Book",
        sent_from="booker",
        send_to={"a", 'b,"{c}'},
        instruct_content={"z": 1, "a": [1.5, None]},
        tool_calls=[{"id": "c1", "name": "pay", "arguments": {"z": 1, "a": 2}}],
        tool_call_id="c0",
        metadata={"n": 1, "large": 1e30, "text": "1e+30"},
        payload={"z": "", "a": 10**40},
        user_id="bo",
        agent_id="booker",
    )
    added = add(message)
    stored = thread.get(message.id)
    assert stored == message
    assert stored.model_dump() == added.model_dump()
    assert (stored.thread_id, stored.created_at) == ("t", message.created_at)
    for ordered in (stored.payload, stored.instruct_content, stored.tool_calls[0].arguments):
        assert list(ordered) == ["z", "a"]
    assert message.seq is None


def test_order_is_by_seq_whatever_the_times_and_ids(thread):
    thread.add_many([Message(str(i), id=f"id-{999 - i}", created_at=PAST) for i in range(100)])
    thread.update("id-990", metadata={"edited": True})
    thread.add("last", created_at=PAST - timedelta(days=1))
    assert contents(thread.messages()) == [*map(str, range(100)), "last"]
    assert [message.seq for message in thread.messages()] == list(range(1, 102))


def test_saving_a_transcript_again_adds_only_what_is_new(thread):
    first, second = Message("yes"), Message("yes")
    thread.add_many([first])
    assert [message.seq for message in thread.add_many([first, second, second])] == [1, 2, 2]
    assert thread.add(first).seq == 1
    assert contents(thread.messages()) == ["yes", "yes"]
    assert thread.info().last_seq == 2


def test_the_same_id_with_other_content_is_a_conflict(add, thread):
    thread.add("one", id="1")
    with pytest.raises(Conflict, match="'1' and another content"):
        add(Message("two", id="1"))
    assert contents(thread.messages()) == ["one"]


def test_an_expired_id_can_be_added_again(add, thread):
    thread.add("old", id="1", expires_at=PAST)
    assert add(Message("new", id="1")).seq > 1
    assert thread.get("1").content == "new"


def test_an_id_is_unique_only_within_its_thread(store, namespace):
    other = store.with_namespace(namespace + "-other")
    for text, handle in {"a": store.thread("a"), "b": store.thread("b"), "c": other.thread("a")}.items():
        handle.add(text, id="1")
    assert (contents(store.messages()), contents(other.messages())) == (["a", "b"], ["c"])


def test_a_batch_with_a_bad_message_names_it_and_writes_nothing(thread, store):
    spoiled = Message("x")
    spoiled.metadata["n"] = float("nan")
    for bad in ({"content": "x", "role": 5}, spoiled, 42):
        with pytest.raises(InvalidInput, match=r"messages\[2\]"):
            thread.add_many(["a", "b", bad])
    with pytest.raises(InvalidInput, match="a list of messages"):
        thread.add_many("abc")
    assert store.threads() == []


@pytest.mark.parametrize("bad", ["\0", "\ud800"])
def test_text_that_cannot_be_stored_is_repaired_and_an_id_is_refused(add, thread, store, bad):
    message = add(Message(f"a{bad}b word", metadata={"k": [{bad: bad}]}, payload=[bad]))
    stored = thread.get(message.id)
    assert (stored.content, stored.metadata, stored.payload) == (
        "a\ufffdb word",
        {"k": [{"\ufffd": "\ufffd"}]},
        ["\ufffd"],
    )
    assert thread.messages(contains=f"a{bad}b") == thread.messages(metadata={"k": [{bad: bad}]}) == [message]
    assert thread.similar(f"a{bad}b word")[0].message == message
    for refused in (lambda: thread.add("x", id=bad), lambda: store.thread(bad), lambda: thread.get(bad)):
        with pytest.raises(InvalidInput, match="NUL or a lone surrogate"):
            refused()


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"metadata": {"n": float("nan")}}, "metadata holds nan"),
        ({"metadata": {"n": [float("inf")]}}, "metadata holds inf"),
        ({"id": os.urandom(1500).hex()}, "3,000 bytes, over the limit of 512"),
        ({"role": "é" * 257}, "role is 514 bytes"),
        ({"content": "x" * (16 * MIB + 1)}, "content is 16,777,217 bytes"),
        ({"payload": "x" * 16 * MIB}, "payload is"),
        ({"metadata": {"k": "x" * MIB}}, "metadata is"),
        ({"payload": 10**5000}, "cannot be written as JSON"),
        ({"ttl": 0}, "ttl must be a positive"),
        ({"ttl": float("inf")}, "ttl must be a positive"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_over_a_limit_is_invalid_input(thread, fields, cause):
    with pytest.raises(InvalidInput, match=cause):
        thread.add(**fields)
    assert thread.count() == 0


def test_what_is_at_the_limits_is_stored(store):
    name, other = (os.urandom(256).hex() for _ in range(2))
    deep = "bottom"
    for _ in range(99):
        deep = [deep]
    wide = store.with_namespace(name)
    message = Message(
        "word " * (16 * MIB // 5),
        id=other,
        role=name,
        sent_from=other,
        payload="x" * (16 * MIB - 2),
        metadata={"d": deep},
    )
    thread = wide.thread(other, user_id=other[::-1], agent_id=name[::-1])
    thread.add(message)
    assert thread.get(other) == message
    assert wide.facts.remember("x", user_id=other, agent_id=name[::-1], key=other[::-1]).content == "x"


any_text = st.text(st.characters(), max_size=30)
names = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), min_size=1, max_size=20)
any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | any_text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
    max_leaves=8,
)
messages = st.builds(
    Message,
    any_text,
    id=names,
    role=names,
    cause_by=st.none() | names,
    sent_from=st.none() | names,
    send_to=st.sets(names, max_size=3),
    instruct_content=any_json,
    tool_calls=st.lists(
        st.fixed_dictionaries({"id": names, "name": any_text, "arguments": any_json}), max_size=2
    ),
    tool_call_id=st.none() | names,
    metadata=st.dictionaries(names.filter(lambda key: key[0] != "$"), any_json, max_size=3),
    payload=any_json,
    created_at=st.datetimes(),
    user_id=st.none() | names,
    agent_id=st.none() | names,
)


@seed(2)
@settings(max_examples=120, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(message=messages, tenant=names, thread_id=names, in_bulk=st.booleans())
def test_any_unicode_and_json_reads_back_and_is_found(store, message, tenant, thread_id, in_bulk):
    thread = store.with_namespace(store.namespace + tenant).thread(thread_id)
    thread.add_many([message] * (1 + in_bulk))
    wanted = {key: {"$eq": value} for key, value in message.metadata.items()}
    [stored] = thread.messages(role=message.role, contains=message.content, metadata=wanted)
    assert stored.model_dump() == message.model_dump() | {"thread_id": thread_id, "seq": 1}
    assert thread.add(message).seq == 1
    assert all(hit.message == message for hit in thread.search(message.content))
    thread.delete()


def test_a_message_is_its_threads_unless_it_says_otherwise(store):
    store.thread("t", user_id="ana", agent_id="planner").add("a")
    store.thread("t").add_many(["b", Message("c", user_id="bo")])
    store.thread("t", agent_id="booker").add("d")
    assert [(m.user_id, m.agent_id) for m in store.thread("t").messages()] == [
        ("ana", "planner"),
        ("ana", "planner"),
        ("bo", "planner"),
        ("ana", "booker"),
    ]


def test_writing_to_another_users_thread_is_a_conflict(store):
    kept = store.thread("t", user_id="ana").add("mine")
    theirs = store.thread("t", user_id="bo")
    for write in (
        lambda: theirs.add("x"),
        lambda: theirs.add_many(["x", "y"]),
        lambda: theirs.update(kept.id, content="x"),
        lambda: theirs.remove(kept.id),
        lambda: theirs.set(title="x"),
        theirs.pop,
        theirs.clear,
        theirs.delete,
    ):
        with pytest.raises(Conflict, match="another user"):
            write()
    assert store.messages() == [kept]


def test_fields_given_with_a_message_replace_its_own(thread):
    message = Message("x")
    message.metadata["kept"] = True
    stored = thread.add(message, role="assistant")
    assert (stored.id, stored.role, stored.metadata, message.role) == (
        message.id,
        "assistant",
        {"kept": True},
        "user",
    )


def test_a_ttl_runs_on_the_servers_clock(add, db):
    [(now,)] = db.execute("SELECT now()")
    assert abs(add(Message("x"), ttl=3600).expires_at - now - timedelta(hours=1)) < timedelta(minutes=5)


def test_text_is_stored_while_the_embedder_is_down(add, store, embedder, caplog):
    embedder.down = True
    with caplog.at_level(logging.WARNING):
        message = add(Message("cats purr"))
    assert "the model is down" in caplog.text
    embedder.down = False
    assert store.maintain()["embedded"] == store.count()
    assert store.similar("cats purr")[0].message == message


def test_racing_writers_store_one_message_once(thread):
    for round_ in range(10):
        with ThreadPoolExecutor(6) as pool:
            stored = list(pool.map(thread.add, [Message(str(round_))] * 6))
        assert len({message.seq for message in stored}) == 1
    assert contents(thread.messages()) == list(map(str, range(10)))
