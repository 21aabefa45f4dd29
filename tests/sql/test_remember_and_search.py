import json

import psycopg
import pytest

from pgmemory import Message
from tests.support import PAST, contents


def test_facts_from_sql_and_python_share_their_chains(store, call):
    said = store.thread("t", user_id="ana").add("I moved", ttl=3600)
    paris = store.facts.remember("Paris", user_id="ana", key="home", valid_from=PAST)
    source = json.dumps({"thread_id": "t", "id": said.id})
    vector = {"embedding": str(store.embed("Lisbon")), "model": "words"}
    [(lisbon,)] = call("remember", "Lisbon", replaces=paris.id, source=source, metadata='{"a": 1}', **vector)
    assert call("remember", "Lisbon", user_id="ana", key="home", source=source) == [(lisbon,)]
    [fact] = store.facts.search("lisbon", max_distance=0.1)
    assert (fact.id, fact.user_id, fact.key, fact.expires_at, fact.metadata) == (
        lisbon,
        "ana",
        "home",
        said.expires_at,
        {"a": 1},
    )
    store.thread("t").remove(said.id)
    assert contents(store.facts.current()) == ["Paris"]


@pytest.mark.parametrize(
    ("arguments", "sqlstate"),
    [
        ({"content": " "}, "22023"),
        ({"user_id": None}, "22023"),
        ({"key": ""}, "22023"),
        ({"ttl": "-1 s"}, "22023"),
        ({"valid_from": "infinity"}, "22023"),
        ({"metadata": "[1]"}, "22023"),
        ({"metadata": json.dumps({"a": "x" * 2**20})}, "22023"),
        ({"embedding": "[1]"}, "22023"),
        ({"source": '{"id": "m"}'}, "22023"),
        ({"source": '{"thread_id": "t", "id": "gone"}'}, "23505"),
        ({"replaces": "gone"}, "P0002"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_remember_refuses_bad_input(store, call, arguments, sqlstate):
    with pytest.raises(psycopg.Error) as raised:
        call("remember", **{"content": "x"} | arguments)
    assert (raised.value.sqlstate, store.facts.history()) == (sqlstate, [])


def test_search_fuses_words_and_meaning(store, call):
    store.thread("t", user_id="ana").add_many(
        ["hotel lisbon", "cheap hotel rome", "lisbon", Message("hotel", expires_at=PAST)]
    )
    store.thread("u", user_id="bo").add("hotel lisbon")

    def found(query, **options):
        return [(row[7], round(row[9], 1)) for row in call("search", query, **options)]

    vector = {"embedding": str(store.embed("lisbon")), "model": "words"}
    assert [text for text, _ in found("hotels", of_user="ana")] == ["hotel lisbon", "cheap hotel rome"]
    assert found("hotel", of_user="ana", **vector) == [
        ("hotel lisbon", 0.9),
        ("cheap hotel rome", 0.5),
        ("lisbon", 0.4),
    ]
    assert (found("hotel", of_user=None, **vector), len(found("hotel", max_results=1))) == ([], 1)
