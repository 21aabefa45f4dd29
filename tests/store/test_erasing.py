import psycopg
import pytest

import pgmemory
from pgmemory import InvalidInput, LongTermMemory, MemoryStorage, Message, UserRequirement, tables
from pgmemory.queries.indexing import words
from tests.support import PAST, contents


def fill(store, user):
    thread = store.thread(f"{user}-thread", user_id=user)
    thread.set(title=f"{user} title", metadata={"of": user})
    thread.add_many([f"{user} says {i}" for i in range(147)] + [Message(f"{user} said", expires_at=PAST)])
    with thread.consume("reader"):
        pass
    for city in ("Paris", "Lisbon"):
        store.facts.remember(f"{user} lives in {city}", user_id=user, key="home")
    store.contexts.save("plan", {"for": user}, user_id=user)


def rows_with(db, namespace, word):
    """How many rows of each table hold the word, in any column."""
    query = "SELECT count(*) FROM {} t WHERE namespace = %s AND strpos(t::text, %s) > 0"
    counts = {
        name: db.execute(query.format(name), [namespace, word]).fetchone()[0]
        for name in tables.metadata.tables
    }
    return {name.removeprefix("pgmemory."): count for name, count in counts.items() if count}


def test_a_user_is_left_in_no_table_and_the_other_is_whole(store, db, namespace, monkeypatch):
    monkeypatch.setattr(words, "SCORED_ROWS", 100)
    fill(store, "zorro")
    fill(store, "quixot")
    store.maintain()
    store.thread("zorro-thread").add("zorro said", expires_at=PAST)
    other = rows_with(db, namespace, "quixot")
    assert rows_with(db, namespace, "zorro").keys() == other.keys() >= {"word_stats", "embeddings", "cursors"}

    assert store.erase(user_id="zorro") == {"threads": 1, "messages": 148, "facts": 2, "contexts": 1}
    assert rows_with(db, namespace, "zorro") == {}
    assert rows_with(db, namespace, "")["fact_embeddings"] == 2
    assert rows_with(db, namespace, "quixot") == other


def test_what_a_user_said_elsewhere_goes_too_and_so_do_its_copies(store, db, namespace):
    store.thread("shared").set(user_id="bo")
    memory = LongTermMemory(store.thread("shared"))
    memory.recover_memory("pm", watch=[UserRequirement])
    memory.add_batch([Message("zorro speaks", user_id="zorro"), Message("bo speaks")])
    storage, unowned = MemoryStorage(store=store), Message("zorro again")
    storage.recover_memory("other")
    storage.add(unowned)
    store.thread("own", user_id="zorro").add(unowned)

    store.erase(user_id="zorro")
    assert rows_with(db, namespace, "zorro") == {}
    assert contents(memory.get()) == contents(storage.recover_memory("pm")) == ["bo speaks"]


def test_what_others_said_in_their_thread_stays(store, db, namespace):
    thread = store.thread("room")
    thread.set(user_id="zorro", title="zorro's room")
    thread.add_many(["zorro speaks", Message("bo speaks", user_id="bo")])
    store.erase(user_id="zorro")
    assert (contents(store.messages()), rows_with(db, namespace, "zorro")) == (["bo speaks"], {})


def test_a_namespace_is_erased_alone(store, db, namespace):
    other = store.with_namespace(f"{namespace}-other")
    for each in (store.with_namespace(namespace, language="german"), other):
        fill(each, "ana")
    before = rows_with(db, other.namespace, "")
    store.erase(whole_namespace=True)
    assert (rows_with(db, namespace, ""), rows_with(db, other.namespace, "")) == ({}, before)


@pytest.mark.parametrize(
    "scope", [{}, {"user_id": None}, {"user_id": ""}, {"user_id": "a", "whole_namespace": True}]
)
def test_an_empty_scope_is_refused(store, thread, scope):
    thread.add("x")
    with pytest.raises(InvalidInput):
        store.erase(**scope)
    assert store.count() == 1


def test_an_ownerless_fact_goes_with_the_user_it_was_learned_from(store, thread):
    store.facts.remember("Someone has diabetes", source=thread.add("I have diabetes", user_id="zorro"))
    store.facts.remember("The shop opens at nine", source=thread.add("We open at nine"))
    assert store.erase(user_id="zorro")["facts"] == 1
    assert contents(store.facts.history()) == ["The shop opens at nine"]


def test_it_goes_even_when_its_source_is_gone_or_had_no_owner(store, thread, db, namespace):
    said = thread.add("I have diabetes", user_id="zorro")
    store.facts.remember("Has diabetes", source=said, agent_id="bot")
    store.facts.remember("Bo has a brother", source=said, user_id="bo")
    thread.clear()
    store.facts.remember("Has asthma", source=store.thread("later").add("I have asthma"))
    store.thread("later").set(user_id="zorro")

    assert store.erase(user_id="zorro")["facts"] == 2
    assert (contents(store.facts.history()), rows_with(db, namespace, "zorro")) == (["Bo has a brother"], {})


def test_it_goes_when_its_source_became_theirs_later(store, thread):
    said = thread.add("I have diabetes")
    store.facts.remember("Has diabetes", source=said)
    thread.update(said.id, user_id="zorro")
    assert store.erase(user_id="zorro")["facts"] == 1


def test_the_word_counts_stay_and_lose_even_what_the_user_deleted_earlier(store, db, namespace, monkeypatch):
    monkeypatch.setattr(words, "SCORED_ROWS", 100)
    fill(store, "quixot")
    gone = store.thread("gone", user_id="zorro")
    gone.add_many(["zorro again"] * 10)
    store.maintain()
    gone.delete()
    store.for_user("zorro").erase()
    assert rows_with(db, namespace, "zorro") == {}
    assert rows_with(db, namespace, "quixot")["word_stats"] == 1


def test_a_cursor_that_bears_their_name_goes(store, thread, db, namespace):
    thread.add("To everyone")
    for consumer in ("zorro", "bo"):
        with thread.consume(consumer):
            pass
    store.erase(user_id="zorro")
    assert (rows_with(db, namespace, "zorro"), rows_with(db, namespace, ",bo,")) == ({}, {"cursors": 1})


def test_the_planners_statistics_never_quote_a_user(empty_url, embedder, monkeypatch):
    monkeypatch.setattr(words, "SCORED_ROWS", 100)
    with (
        pgmemory.connect(empty_url, embedder=embedder) as store,
        psycopg.connect(empty_url, autocommit=True) as db,
    ):
        for name in ("zorro", "zorro 2"):
            thread = store.thread(name, user_id="zorro")
            thread.set(title="zorro", metadata={"zorro": 1})
            fields = {
                "sent_from": "zorro",
                "send_to": "zorro",
                "metadata": {"by": "zorro"},
                "tool_call_id": "zorro",
            }
            said = thread.add_many(Message("zorro says", id=f"zorro {n}", **fields) for n in range(100))
            with thread.consume("zorro"):
                store.facts.remember(name, key="zorro", source=said[0])
                store.contexts.save("zorro", "zorro", user_id="zorro")
        store.maintain()
        db.execute("ANALYZE")
        quoted = (
            "SELECT attname FROM pg_stats s WHERE s::text ~ 'zorro' OR attname ~ '^(embedding|signature)'"
        )
        assert db.execute(quoted).fetchall() == []
