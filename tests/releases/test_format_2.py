"""What release 0.2 stored and exported opens whole. The files in format-2 are never edited."""

import io
import json
from pathlib import Path

import pytest

import pgmemory
from pgmemory.learning import Learned
from pgmemory.repositories.keys import ApiKeys
from pgmemory.transfer import export, import_files
from tests.releases.support import restore_dump
from tests.support import WordEmbedder, contents

FILES = Path(__file__).parent / "format-2"
MODEL = WordEmbedder(dimensions=8)


@pytest.fixture(params=["dump", "export"])
def released(request, empty_url):
    if request.param == "dump":
        restore_dump(empty_url, FILES)
    with pgmemory.connect(empty_url, namespace="acme", embedder=MODEL) as store:
        if request.param == "export":
            import_files(store, FILES / "export.jsonl")
        yield store


def test_every_exported_field_is_still_there(released):
    export(released, now := io.StringIO())
    then, now = (
        list(map(json.loads, text.splitlines()))[1:]
        for text in ((FILES / "export.jsonl").read_text("utf-8"), now.getvalue())
    )
    for old, new in zip(then, now, strict=True):
        old.pop("vectors", None)
        assert {name: new[name] for name in old} == old | {
            name: [each | {"author_id": None, "metadata": None} for each in old[name]]
            for name in old.keys() & {"assertions"}
        }


def test_work_can_be_carried_on(released):
    ana = released.for_user("ana")
    trip = ana.thread("trip")
    photo, call, result, task = trip.messages()
    assert (photo.parts[1]["type"], call.usage["input_tokens"], result.is_error) == ("image_url", 120, True)
    assert ana.similar("I moved to Lisbon", max_distance=0.01)[0].message == photo
    assert contents(ana.recall("anything", max_distance=0).facts) == ["Is deaf"]
    assert (ana.items.get(("notes",), "food").value, trip.summary().text) == (
        {"text": "我喜欢 pizza"},
        "A move",
    )
    assert ana.contexts.load("plan", agent_id="planner").version == 2
    assert released.learn(lambda batch: Learned())["batches"] == 0

    [letter] = released.dead_letters()
    assert (letter.message, letter.consumer, letter.error) == (task, "driver", "KeyError: 'car'")
    with released.claim("booker") as claimed, trip.consume("auditor") as unread:
        assert (claimed, unread) == (task, [])
    trip.remove(photo.id)
    assert contents(ana.facts.current(key="home")) == ["Lives in Paris"]
    assert trip.add("Next").seq == 5


def test_a_key_still_works(empty_url):
    restore_dump(empty_url, FILES)
    with pgmemory.connect(empty_url, embedder=None) as store:
        key = ApiKeys(store).find("pgm_example_not-a-secret")
    assert (key.namespace, key.user_id, key.read_only) == ("acme", "ana", True)
