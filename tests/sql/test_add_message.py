import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import psycopg
import pytest
from psycopg import errors

import pgmemory
from pgmemory import Message
from tests.support import PAST, contents

JSON_FIELDS = ("tool_calls", "metadata", "instruct_content", "payload", "parts", "usage")
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
FULL = {
    "cause_by": "app.Search",
    "sent_from": "planner",
    "send_to": ["b", "é", "B", "b"],
    "instruct_content": {"z": 1, "a": [1.5, None]},
    "tool_calls": [{"id": "c1", "name": "search", "arguments": {"z": 1, "a": "12:30"}}],
    "tool_call_id": "c0",
    "metadata": {"n": 1},
    "payload": {"z": "%s :name", "a": 10**30},
}


@pytest.fixture
def add(call):
    def run(content="hello", *, role="user", thread_id="t", **fields):
        encoded = {name: json.dumps(value) for name, value in fields.items() if name in JSON_FIELDS}
        [(seq,)] = call("add_message", thread_id, role, content, **fields | encoded)
        return seq

    return run


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        FULL,
        {"model": "small", "usage": {"details": {"a": 1}, "prompt_tokens": 3}, "is_error": True},
        {
            "content": None,
            "parts": [{"type": "text", "text": "a"}, IMAGE, {"type": "refusal", "refusal": "b"}],
        },
        {"content": "", "parts": [IMAGE, {"type": "video", "z": 1}], "usage": {}},
        *({"role": role} for role in ("assistant", "system", "developer", "tool", "critic", "")),
        {"cause_by": "metagpt.actions.add_requirement.UserRequirement", "role": "assistant"},
        {"cause_by": "MyUserRequirement"},
        {"cause_by": "", "sent_from": "", "send_to": [], "tool_calls": [], "payload": None, "metadata": None},
        {"tool_calls": [{"id": "c", "type": "function", "function": {"name": "f", "arguments": '{"a": 1}'}}]},
        {"tool_calls": [{"id": "c", "name": "f"}, {"id": "d", "name": "g", "arguments": None}]},
        {"content": None, "payload": nested(100), "instruct_content": False},
        {"content": "我喜欢 🎉 'quotes' \\ %", "expires_at": datetime(2999, 1, 1, tzinfo=UTC)},
    ],
)
def test_it_stores_what_python_would_and_each_takes_the_others_as_a_repeat(store, add, fields):
    fields = {"content": "hello", "id": "m", "created_at": PAST} | fields
    by_python = store.thread("python", user_id="ana", agent_id="bot").add(Message(**fields))
    assert add(**fields, user_id="ana", agent_id="bot") == 1
    [by_sql] = store.thread("t").messages()
    assert by_sql.model_dump_json(exclude={"thread_id"}) == by_python.model_dump_json(exclude={"thread_id"})

    assert add(**fields, thread_id="python") == 1
    assert store.thread("t").add(Message(**fields)).seq == 1
    assert store.count() == 2


def test_python_and_sql_writers_share_one_order(thread, add):
    thread.add("one")
    assert [add("yes"), add("yes")] == [2, 3]
    assert thread.add("four").seq == 4
    assert contents(thread.messages()) == ["one", "yes", "yes", "four"]


def test_a_repeat_leaves_the_thread_as_it_was(thread, add):
    add(id="m")
    before = thread.info()
    add(id="m")
    assert thread.info() == before


@pytest.mark.parametrize("field", ["content", "role", *FULL])
def test_the_same_id_with_another_field_is_a_conflict_that_names_it(thread, add, field):
    add(id="m", **FULL)
    other = {"send_to": ["b"], "tool_calls": [], "metadata": {"n": 2}}.get(field, "other")
    with pytest.raises(errors.UniqueViolation, match=f"id 'm' and another {field};"):
        add(id="m", **FULL | {field: other})
    assert thread.count() == 1


def test_an_expired_id_can_be_added_again(thread, add):
    add("old", id="m", expires_at=PAST)
    assert add("new", id="m", ttl=timedelta(hours=1)) == 2
    [message] = thread.messages()
    assert message.content == "new"
    assert abs(message.expires_at - message.created_at - timedelta(hours=1)) < timedelta(minutes=1)


def test_a_user_takes_only_an_empty_thread_and_another_is_refused(thread, add):
    add()
    with pytest.raises(errors.UniqueViolation, match="holds messages and is no user's"):
        add(user_id="ana")
    thread.clear()
    for mistake in ({"user_id": None}, {"user_id": "ana", "message_user_id": "guest"}):
        with pytest.raises(errors.InvalidParameterValue, match=r"leave .* out"):
            add(**mistake)
    add(user_id="ana", agent_id="first")
    add(agent_id="second")
    add(message_user_id="guest")
    with pytest.raises(errors.UniqueViolation, match="belongs to another user than 'bo'"):
        add(user_id="bo")
    assert [(m.user_id, m.agent_id) for m in thread.messages()] == [
        ("ana", "first"),
        ("ana", "second"),
        ("guest", "first"),
    ]


def test_it_is_found_by_keyword_at_once_in_the_namespaces_language(url, namespace, add, call):
    with pgmemory.connect(url, namespace=namespace, embedder=None, language="german") as store:
        add("Die Katzen schlafen")
        assert contents(store.search("Katze")) == ["Die Katzen schlafen"]
    assert len(call("keyword_search", "Katze")) == 1


def test_maintain_embeds_it(store, add):
    add("a hotel in Rome")
    store.maintain()
    assert contents(store.similar("a hotel in Rome", max_distance=0.01)) == ["a hotel in Rome"]


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_a_given_vector_is_normalised_and_found_by_python(store, embedder, add, scale):
    [vector] = embedder.embed(["a hotel in Rome"])
    add("stored under that vector", embedding=str((vector * scale).tolist()), model="words")
    assert contents(store.similar("a hotel in Rome", max_distance=0.001)) == ["stored under that vector"]


def test_a_zero_vector_is_stored_as_none(store, add, view):
    add(embedding=str([0] * 128), model="words")
    assert view("embeddings", "dimensions, embedding") == [(0, None)]
    assert store.similar("hello") == []


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("id => ''", "id must not be empty"),
        ("id => repeat('é', 257)", "514 bytes, over the limit of 512"),
        ("user_id => ''", "user_id must not be empty"),
        ("cause_by => repeat('x', 513)", "cause_by is 513 bytes"),
        ("send_to => '{a,NULL}'", "a name in send_to"),
        ("metadata => '[1]'", "must be a JSON object"),
        ("metadata => jsonb_build_object('a', repeat('x', 1048576))", "metadata is .* over the limit"),
        ("""metadata => '{"n": 1e5000}'""", "beyond the range"),
        ("payload => (repeat('[', 101) || repeat(']', 101))::json", "nested more than 100"),
        ("""payload => '"\\u0000"'""", "Unicode"),
        ("""payload => '"\\ud800"'""", "json"),
        ("""tool_calls => '{"name": "f"}'""", "must be an array"),
        ("""tool_calls => '["f"]'""", "must be an array"),
        ("""tool_calls => '[{"id": "c"}]'""", "must be an array"),
        ("""tool_calls => '[{"id": 1, "name": "f"}]'""", "must be an array"),
        ("""tool_calls => '[{"name": "f", "args": {}}]'""", "no other keys"),
        ("created_at => 'infinity'", "years 1 to 9999"),
        ("created_at => '0044-03-15 BC'", "years 1 to 9999"),
        ("expires_at => '10000-01-01'", "years 1 to 9999"),
        ("ttl => '0'", "positive interval"),
        ("ttl => '9000 years'", "positive interval"),
        ("embedding => '[1, 2]'", "needs model"),
        ("embedding => '[1, NaN]', model => 'm'", "NaN"),
    ],
)
def test_what_python_would_refuse_or_could_not_read_is_refused(store, db, namespace, arguments, complaint):
    with pytest.raises(psycopg.DataError, match=complaint):
        db.execute(f"SELECT pgmemory.add_message('{namespace}', 't', 'user', 'hello', {arguments})")
    assert store.threads() == []


def test_it_needs_a_thread_and_a_role_and_limits_the_content(add):
    for wrong in ({"thread_id": None}, {"thread_id": ""}, {"role": None}, {"content": "x" * (2**24 + 1)}):
        with pytest.raises(errors.InvalidParameterValue, match=next(iter(wrong))):
            add(**wrong)


def test_a_repeated_key_cannot_hide_an_unreadable_value(thread, call):
    call("add_message", "t", "user", "hello", payload=f'{{"n": {"9" * 5000}, "n": 1}}')
    assert thread.messages()[0].payload == {"n": 1}


def test_racing_writers_add_each_id_once_and_in_order(url, thread, add):
    def write(worker):
        with psycopg.connect(url, autocommit=True) as connection:
            for n in range(20):
                if worker == 0:
                    thread.add(f"shared {n}", id=str(n))
                else:
                    add(f"shared {n}", id=str(n), connection=connection)
                    add("its own", connection=connection)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    assert contents(thread.messages(contains="shared")) == [f"shared {n}" for n in range(20)]
    assert thread.count(contains="its own") == 60


@pytest.mark.usefixtures("one_server")
def test_it_joins_the_callers_transaction_and_leaves_its_settings(url, thread, add):
    settings = (
        "SELECT current_setting('lock_timeout'), current_setting('enable_seqscan'), current_schemas(true)"
    )
    with psycopg.connect(url) as holder, psycopg.connect(url, options="-c lock_timeout=50") as waiter:
        holder.execute("SET LOCAL search_path = ''")
        before = holder.execute(settings).fetchall()
        for _ in range(2):
            add(id="m", connection=holder, embedding="[1, 2]", model="m")
            assert holder.execute(settings).fetchall() == before
        with pytest.raises(errors.LockNotAvailable):
            add(connection=waiter)
        holder.rollback()
    assert thread.count() == 0


@pytest.mark.parametrize(
    "fields",
    [
        *(
            {"parts": parts}
            for parts in ([], {}, ["a"], [{"text": "a"}], [{"type": "text"}], [{"type": "bogus"}])
        ),
        {"parts": [IMAGE, {"type": "image_url", "image_url": "https://example.com/a.png"}]},
        {"parts": [{"type": "file", "file": {"filename": "a"}}]},
        {"parts": [IMAGE] * 10_001},
        {"parts": [IMAGE], "content": "other words"},
        *({"usage": usage} for usage in ([1], {"tokens": 1}, {"input_tokens": -1}, {"output_tokens": "8"})),
    ],
    ids=lambda fields: str(fields)[:60],
)
def test_both_refuse_the_same_parts_and_usage(store, add, fields):
    fields = {"content": None} | fields
    with pytest.raises(errors.InvalidParameterValue, match=r"parts|usage"):
        add(**fields)
    with pytest.raises(pgmemory.InvalidInput, match=r"content|usage"):
        store.thread("t").add(**fields)
    assert store.threads() == []


def test_beside_an_embedding_model_names_the_embedder(thread, add, view):
    add(embedding="[1, 0]", model="mini")
    add(embedding="[1, 0]", model="mini", message_model="large")
    assert [message.model for message in thread.messages()] == [None, "large"]
    assert view("embedding_coverage", "model, embedded_count") == [("mini", 2)]
