"""Taking back while others remember leaves no fact behind, and never deadlocks."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psycopg
import pytest

from pgmemory import Conflict, NotFound
from pgmemory.db import lane
from pgmemory.learning import Learned, NewFact
from tests.learning.support import known
from tests.support import wait_until

BLOCKED = "SELECT FROM pg_stat_activity WHERE %s = ANY(pg_blocking_pids(pid))"
WAYS_OUT = {
    "erase": lambda store, said: store.erase(user_id="ana"),
    "erase the namespace": lambda store, said: store.erase(whole_namespace=True),
    "delete": lambda store, said: store.thread(said.thread_id).delete(facts=True),
    "clear": lambda store, said: store.thread(said.thread_id).clear(facts=True),
    "remove": lambda store, said: store.thread(said.thread_id).remove(said.id),
    "edit": lambda store, said: store.thread(said.thread_id).update(said.id, content="Hidden"),
}


@pytest.mark.parametrize("in_space", [False, True])
@pytest.mark.parametrize("way_out", WAYS_OUT)
def test_a_fact_that_commits_while_its_source_is_taken_back_goes_too(
    store, url, db, one_server, way_out, in_space
):
    ana = store.for_user("ana", spaces=["team"])
    said = (ana.space("team") if in_space else ana).thread("chat").add("I have diabetes")
    with ThreadPoolExecutor(1) as others, psycopg.connect(url) as connection:
        store.using(connection).facts.remember("Has diabetes", source=said)
        taking = others.submit(WAYS_OUT[way_out], store, said)
        wait_until(lambda: db.execute(BLOCKED, [connection.info.backend_pid]).fetchall())
        connection.commit()
        taking.result()
    assert store.facts.history() == []


@pytest.mark.parametrize("in_space", [False, True])
def test_a_fact_from_a_thread_that_begins_during_an_erasure_keeps_its_source(
    store, url, db, one_server, in_space
):
    team = store.for_user("ana", spaces=["team"]).space("team")
    with ThreadPoolExecutor(1) as others, psycopg.connect(url) as connection:
        store.using(connection).facts.remember("A general fact, which the erasure waits for")
        erasing = others.submit(store.erase, user_id="ana")
        wait_until(lambda: db.execute(BLOCKED, [connection.info.backend_pid]).fetchall())
        said = team.thread("later").add("I have diabetes")
        fact = store.facts.remember(
            "Ana has diabetes", source=said, **({} if in_space else {"user_id": "bo"})
        )
        connection.commit()
        erasing.result()
    assert [each.message_id for each in store.facts.sources([fact.id])] == [said.id]
    team.thread("later").remove(said.id)
    assert fact.id not in [each.id for each in store.facts.history()]


def test_an_open_transaction_holds_up_no_other_key_and_no_other_user(store):
    said = store.thread("t", user_id="bo").add("tea")
    with store.transaction() as atomic:
        atomic.facts.remember("Paris", user_id="ana", key="home")
        store.facts.remember("Acme", user_id="ana", key="job")
        store.facts.forget(store.facts.remember("Tea", source=said).id)
    assert known(store) == ["Acme", "Paris"]


def test_no_mix_of_writers_deadlocks(store, db, monkeypatch, one_server):
    retried, transient = [], lane._Transient.__init__
    monkeypatch.setattr(
        lane._Transient, "__init__", lambda self, error: retried.append(error) or transient(self, error)
    )

    def work(seed):
        rng = random.Random(seed)
        for _ in range(40):
            ana = store.for_user("ana", spaces=["team"])
            place = rng.choice([ana, ana.space("team")])
            with suppress(Conflict, NotFound):
                said = place.thread(f"{place.space_id}{rng.randrange(3)}").add(
                    "news", **rng.choice([{}, {"ttl": 0.05}, {"created_at": "2020-01-01"}])
                )
                for key in rng.sample("abc", 2):
                    fact = place.facts.remember(rng.choice("xy"), key=rng.choice([key, None]), source=said)
                rng.choice(
                    [
                        *WAYS_OUT.values(),
                        lambda store, said: store.erase(space_id="team"),
                        lambda store, said: (store.set_retention(90), store.maintain()),
                        lambda store, said, fact=fact: store.facts.forget(fact.id),
                        lambda store, said, fact=fact: store.facts.remember(
                            "z", replaces=fact.id, source=said
                        ),
                        lambda store, said: store.learn(
                            lambda batch: Learned(
                                [
                                    NewFact("x", m, key=k)
                                    for m in batch.messages
                                    if m.content == "news"
                                    for k in "cba"
                                ],
                                summary="s",
                            )
                        ),
                    ]
                )(store, said)

    with ThreadPoolExecutor(5) as workers:
        list(workers.map(work, range(5)))
    assert [str(error) for error in retried] == []
    cited = store.facts.sources([fact.id for fact in store.facts.history() if not fact.expires_at])
    stored = db.execute(
        "SELECT thread_id, id FROM pgmemory.messages WHERE namespace = %s AND content = 'news'",
        [store.namespace],
    )
    assert {(each.thread_id, each.message_id) for each in cited} <= set(stored)
