"""What release 0.3 stored and exported opens whole. The files in format-3 are never edited."""

import io
import json
from pathlib import Path

import pytest

import pgmemory
from pgmemory.repositories.keys import ApiKeys
from pgmemory.transfer import export, import_files
from tests.releases.support import restore_dump
from tests.support import WordEmbedder, contents

FILES = Path(__file__).parent / "format-3"


@pytest.fixture(params=["dump", "export"])
def released(request, empty_url):
    if request.param == "dump":
        restore_dump(empty_url, FILES)
    with pgmemory.connect(empty_url, namespace="acme", embedder=WordEmbedder(dimensions=8)) as store:
        if request.param == "export":
            import_files(store, FILES / "export.jsonl")
        yield store


def test_every_exported_field_is_still_there(released):
    export(released, now := io.StringIO())
    then, now = (
        list(map(json.loads, text.splitlines()))
        for text in ((FILES / "export.jsonl").read_text("utf-8"), now.getvalue())
    )
    for old, new in zip(then, now, strict=True):
        kept = old.keys() - {"vectors", "exported_at"} - ({"version"} if old["type"] == "header" else set())
        assert {name: new[name] for name in kept} == {name: old[name] for name in kept}


def test_rows_keep_their_owners(released):
    bo = released.for_user("bo", spaces=["apollo"])
    [hit] = bo.similar("We ship on Friday", max_distance=0.01)
    assert (hit.message.space_id, hit.message.user_id) == ("apollo", "ana")
    assert contents(bo.facts.search("Friday Lisbon kayak")) == ["Ships on Friday"]
    assert bo.space("apollo").items.get(("notes",), "food").value == {"text": "我喜欢 pizza"}
    assert bo.space("apollo").contexts.load("plan").value == {"step": 1}
    assert released.ownerless().recall("kayak").text == ""
    assert contents(released.ownerless().recall("kayak", outside="visit").facts) == ["Wants a kayak"]


def test_what_was_taken_back_stays_so(released):
    ana = released.for_user("ana")
    assert contents(ana.thread("trip").window()) == ["I moved to Lisbon", "Noted", "Book Oslo", "Booked"]
    assert "asthma" not in ana.recall("I have asthma", max_distance=2).text
    resent = [
        {"id": "p1", "role": "user", "content": "My PIN is 4711"},
        {"id": "p2", "role": "assistant", "content": "Kept"},
        {"id": "p3", "role": "user", "content": "I have asthma"},
    ]
    assert ana.thread("private").record(resent) == []
    assert contents(ana.thread("private").messages()) == ["My PIN is [redacted]", "I have asthma"]
    assert released.sql("SELECT sum(input_tokens) FROM pgmemory.token_usage") == [{"sum": 150}]


def test_work_can_be_carried_on(released):
    trip = released.for_user("ana").thread("trip")
    assert released.sql("SELECT count(fact_id) FROM pgmemory.recalled_memories") == [{"count": 1}]
    assert [(each.message.id, each.error) for each in released.dead_letters()] == [
        ("dead", "KeyError: 'car'")
    ]
    with released.space("apollo").claim("booker") as task:
        assert task.id == "waiting"
    with released.thread("jobs").consume("booker") as unread:
        assert unread == []
    assert trip.summary().text == "A move"
    trip.remove("m1")
    assert contents(trip.facts.current(key="home")) == ["Lives in Paris"]


def test_a_key_still_works(empty_url):
    restore_dump(empty_url, FILES)
    with pgmemory.connect(empty_url, embedder=None) as store:
        key = ApiKeys(store).find("pgm_example_not-a-secret")
    assert (key.namespace, key.user_id, list(key.spaces)) == ("acme", "ana", ["apollo"])
