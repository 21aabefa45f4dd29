"""One pass over the API, to be repeated under each role, pooler and version."""

import asyncio
import io
from contextlib import suppress

import psycopg

from pgmemory import Memory, MemoryStorage, Message, transfer
from pgmemory.learning import Learned
from pgmemory.repositories.projects import project_name
from tests.support import PAST, contents

CALL = {"id": "c1", "name": "find", "arguments": {"city": "Lisbon"}}


def write_everything(store):
    """Leaves rows in every table but word_stats, leases and api_keys, and in every view."""
    trip = store.thread("trip", user_id="ana", agent_id="planner")
    first = trip.add(
        "Book a hostel", sent_from="ana", send_to=["booker", "payer", "mailer", "filer"], metadata={"n": 1}
    )
    trip.update(first.id, content="Book a hotel in Lisbon")
    trip.add_many(
        [
            Message(
                "Looking",
                role="assistant",
                cause_by="Search",
                sent_from="booker",
                tool_calls=[CALL],
                model="m",
                usage={"input_tokens": 3},
            ),
            Message("Found three", role="tool", tool_call_id="c1", payload={"b": 1, "a": 2}),
            Message("Gone", expires_at=PAST),
        ]
    )
    trip.set(title="Lisbon")
    assert trip.remove(trip.add("A slip", usage={"input_tokens": 1}).id)
    assert trip.add("Another") == trip.pop()
    with trip.consume("booker") as unread:
        assert contents(unread) == ["Book a hotel in Lisbon", "Found three"]
    assert len(list(trip.follow("auditor", timeout=0))) == 2
    with suppress(KeyError), store.claim("payer", max_attempts=1):
        raise KeyError
    with store.claim("filer") as task:
        assert task.id == first.id
    store.items.put(("notes",), "k", {"text": "kiwi"})
    project_name(store._scope, "/srv/shop")
    storage = MemoryStorage(store=store)
    storage.recover_memory("role")
    storage.add(Message("A copy"))

    assert (
        store.learn(lambda batch: Learned(summary="A trip", model="m", usage={"input_tokens": 3}))["batches"]
        == 1
    )
    store.facts.remember("Lives in Paris", user_id="ana", key="home")
    store.facts.remember("Lives in Lisbon", user_id="ana", key="home")
    trip.add(trip.messages(role="assistant")[0], recalled=store.recall("Lisbon", user_id="ana"))
    assert store.facts.forget(store.facts.remember("Likes rain", user_id="ana").id)
    assert store.contexts.save("plan", {"goal": "hotel"}, expected_version=0).version == 1

    other = store.thread("other", user_id="bo")
    with psycopg.connect(store.url, prepare_threshold=None) as connection:
        store.using(connection).thread("other", user_id="bo").add("Joined")
    asyncio.run(store.aio.thread("other").add("Awaited"))
    Memory(other).add_batch([Message("Remembered")])
    for last in ("Rome", "Oslo"):
        other.record(
            [{"id": "hello", "content": f"Hello from {last}"}, {"role": "assistant", "content": "Hi"}, last]
        )
    assert contents(other.window(last=3)) == ["Hello from Oslo", "Hi", "Oslo"]
    assert store.erase(user_id="bo")["messages"] == 7
    store.with_namespace(store.namespace, language="simple")
    assert store.maintain()["expired"] == 1


def hold_a_lease(url, namespace):
    """As a worker that died leaves one."""
    with psycopg.connect(url, prepare_threshold=None) as connection:
        connection.execute(
            "INSERT INTO pgmemory.leases (namespace, job, user_id, lease_id, lease_until) "
            "VALUES (%s, 'a job', '', gen_random_uuid(), now())",
            [namespace],
        )


def read_everything(store):
    """What `write_everything` left, by every kind of read."""
    trip = store.thread("trip")
    texts = ["Book a hotel in Lisbon", "Looking", "Found three"]
    assert contents(trip.messages()) == contents(store.messages(user_id="ana")) == texts
    assert contents(trip.window(last=2)) == texts[1:]
    assert trip.get(trip.messages(metadata={"n": 1})[0].id).content == texts[0]
    assert (trip.count(), trip.info().title) == (3, "Lisbon")
    assert [thread.id for thread in store.threads(user_id="ana")] == ["trip"]
    for reader in (store, trip):
        assert contents(reader.similar("hotel in Lisbon", limit=1)) == texts[:1]
        assert contents(reader.similar("hotel in Lisbon", limit=1, exact=True)) == texts[:1]
        assert contents(reader.search("hotel in Lisbon", limit=1)) == texts[:1]
    assert contents(store.facts.current(user_id="ana")) == ["Lives in Lisbon"]
    assert contents(store.facts.search("Lisbon", user_id="ana")) == ["Lives in Lisbon"]
    assert len(store.facts.history(user_id="ana", key="home")) == 2
    assert store.contexts.load("plan").value == store.contexts.history("plan")[0].value == {"goal": "hotel"}
    assert contents(Memory(trip).get_by_role("tool")) == texts[2:]
    assert asyncio.run(store.aio.thread("trip").count()) == 3
    found = store.sql("SELECT content FROM pgmemory.keyword_search(:n, 'hotel')", {"n": store.namespace})
    assert found == [{"content": texts[0]}]
    exported = io.BytesIO()
    transfer.export(store, exported, vectors=True)
    assert b"Found three" in exported.getvalue()


def fill(store):
    """Enough messages for signatures and word statistics. Use a narrow embedder, to be quick."""
    store.thread("large").add_many([f"note {i % 97} of {i}" for i in range(6500)])


def unindex(url):
    """As an upgrade leaves a large store: with no signatures, and no index of them."""
    with psycopg.connect(url, prepare_threshold=None) as connection:
        connection.execute("UPDATE pgmemory.embeddings SET signature = NULL")
        connection.execute("DROP INDEX pgmemory.embeddings_by_signature")


def search_the_large_thread(store):
    assert contents(store.similar("note 7 of 104", limit=1)) == ["note 7 of 104"]
    assert "note 7 of 104" in contents(store.search("note 7 of 104"))
