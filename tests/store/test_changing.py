from concurrent.futures import ThreadPoolExecutor

import pytest

import pgmemory
from pgmemory import Conflict, InvalidInput, NotFound
from tests.support import WordEmbedder, contents


def test_an_edit_leaves_no_stale_hit(store, thread, url, namespace):
    message = thread.add("cats", metadata={"a": 1})
    with pgmemory.connect(url, namespace=namespace, embedder=WordEmbedder("another")) as other:
        other.maintain()
        edited = thread.update(message.id, content="databases")
        assert other.similar("cats", max_distance=0.5) == []
    assert (edited.seq, edited.metadata) == (1, {"a": 1})
    assert store.similar("cats", max_distance=0.5) == store.search("cats", max_distance=0.5) == []
    assert contents(store.similar("databases", max_distance=0.01)) == ["databases"]


def test_an_edit_of_other_fields_keeps_the_vector(store, thread, embedder):
    message = thread.add("cats")
    embedder.down = True
    assert thread.update(message.id, role="assistant", send_to="bo", ttl=60).expires_at is not None
    assert thread.update(message.id, expires_at=None).expires_at is None
    embedder.down = False
    [hit] = store.similar("cats")
    assert (hit.message.role, hit.message.send_to, hit.message.cause_by) == (
        "assistant",
        {"bo"},
        "UserRequirement",
    )


def test_an_edit_cannot_move_a_message(thread):
    with pytest.raises(InvalidInput, match="seq cannot change"):
        thread.update(thread.add("x").id, seq=9)


def test_deleting_takes_the_vectors_along_in_raw_sql_too(store, thread, db, namespace):
    removed, _ = thread.add_many(["cats", "dogs"])
    assert (thread.remove(removed.id), thread.remove(removed.id)) == (True, False)
    assert contents(store.similar("cats")) == ["dogs"]
    db.execute("DELETE FROM pgmemory.threads WHERE namespace = %s", [namespace])
    assert db.execute("SELECT FROM pgmemory.embeddings WHERE namespace = %s", [namespace]).fetchall() == []


def test_a_seq_is_never_reused(thread):
    thread.add_many(["a", "b", "c"])
    assert thread.pop().content == "c"
    assert thread.add("d").seq == 4
    assert thread.clear() == 3
    assert thread.pop() is None
    assert thread.add("e").seq == 5


def test_racing_pops_get_different_messages(thread):
    added = thread.add_many(map(str, range(40)))
    with ThreadPoolExecutor(8) as pool:
        popped = list(pool.map(lambda _: thread.pop(), added))
    assert sorted(popped, key=lambda message: message.seq) == added


def test_a_thread_is_created_by_its_first_write(store, thread):
    assert (thread.messages(), thread.pop(), thread.clear(), thread.delete()) == ([], None, 0, False)
    with pytest.raises(NotFound, match="first write"):
        thread.info()
    thread.set(title="New York", metadata={"a": 1})
    thread.set(metadata={"b": 2})
    thread.add("x")
    info = thread.info()
    assert (info.title, info.metadata, info.message_count, info.kind) == (
        "New York",
        {"b": 2},
        1,
        "conversation",
    )
    thread.set(title=None)
    assert (thread.info().title, thread.info().metadata) == (None, {"b": 2})
    assert thread.delete() is True
    assert (store.threads(), store.count()) == ([], 0)


def test_an_application_keeps_its_thread(store, thread):
    store.thread("t", application_id="shop").set(metadata={"a": 1})
    thread.set(metadata={"b": None})
    assert (thread.info().application_id, thread.info().metadata) == ("shop", {"b": None})
    message, other = thread.add("x"), store.thread("t", application_id="clinic")
    edits = [
        lambda: other.add("y"),
        lambda: other.update(message.id, content="y"),
        lambda: other.remove(message.id),
    ]
    for write in (*edits, other.pop, other.clear, other.delete):
        with pytest.raises(Conflict, match="application"):
            write()
    assert thread.messages() == [message]


def test_threads_come_most_recently_active_first(store):
    for name, user in [("a", "ana"), ("b", "bo"), ("c", "ana"), ("a", "ana")]:
        store.thread(name, user_id=user).add("x")
    assert [thread.id for thread in store.threads()] == ["a", "c", "b"]
    assert [(t.id, t.user_id, t.count()) for t in store.threads(user_id="ana", limit=1)] == [("a", "ana", 2)]
    assert store.thread("a") in store.threads()
    with pytest.raises(InvalidInput, match="every user"):
        store.threads(user_id=None)
