"""With the default model, on talk, canned replies, one template's messages and a mix of them."""

import asyncio
import uuid
from random import Random

import pytest

import pgmemory
from benchmarks.recall.measure import RememberingEmbedder
from benchmarks.speed import texts
from benchmarks.speed.contenders.pgmemory_store import PgMemorySearch
from pgmemory import MemoryStorage, Message
from pgmemory.search import vector as vector_search
from tests.support import contents

RARE = texts.rare(20)
KINDS = {"talk": texts.talk(2100), "repeats": texts.repeats(5000), "templates": texts.templates(2100)}
KINDS["mix"] = [text for each in KINDS.values() for text in each]
QUERIES = texts.questions()[::8] + texts.rare(30)[20:] + ["Order 99 has been shipped", "Where is my order?"]
FILTERS = [{}, {"role": "user"}, {"role": "tool"}, {"metadata": {"half": 1}}, {"user_id": "u1"}]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    model = RememberingEmbedder(tmp_path_factory.mktemp("vectors") / "cache")
    model.embed_query = lambda text: model.embed([text])[0]
    return model


@pytest.fixture(scope="module", params=KINDS)
def full(request, url, model):
    """Half of the messages come before upkeep, and half after."""
    random = Random(1)
    messages = [
        Message(text, role="tool" if random.random() < 0.1 else "user", metadata={"half": n % 2})
        for n, text in enumerate(KINDS[request.param] + RARE)
    ]
    random.shuffle(messages)
    with pgmemory.connect(url, namespace=uuid.uuid4().hex, embedder=model) as store:
        for part in range(4):
            store.thread(f"t{part}", user_id=f"u{part % 2}").add_many(messages[part::4])
            if part == 1:
                store.maintain()
        yield store


@pytest.fixture(autouse=True)
def as_in_a_large_store(monkeypatch):
    """Go by signatures at any size, behind a filter too, and look up however many pass."""
    monkeypatch.setattr(vector_search, "VECTORS_PER_HIT", 1)
    monkeypatch.setattr(vector_search, "LOOKUP_COST", 2)


def test_a_message_is_found_by_its_own_text(full):
    for text in RARE + contents(full.thread("t3").messages(last=20)):
        for max_distance in (None, 0.1):
            assert text in contents(full.similar(text, max_distance=max_distance))


@pytest.mark.parametrize("filters", FILTERS, ids=str)
def test_a_threshold_gives_what_an_exact_search_gives(full, filters):
    for text, max_distance in zip(RARE[:6] + QUERIES[-6:], [0.05, 0.1, 0.3] * 4, strict=True):
        for limit in (10, 200):
            asked = {"max_distance": max_distance, "limit": limit, **filters}
            assert full.similar(text, **asked) == full.similar(text, exact=True, **asked)


@pytest.mark.parametrize("filters", FILTERS, ids=str)
def test_the_top_ten_are_the_true_ones(full, filters):
    found = {"similar": 0, "search": 0}
    for query in QUERIES:
        edge = full.similar(query, exact=True, **filters)[9].distance
        for call, options in (("similar", {}), ("search", {"weights": PgMemorySearch.weights})):
            found[call] += sum(
                hit.distance <= edge for hit in getattr(full, call)(query, **options, **filters)
            )
    assert min(found.values()) >= 0.99 * 10 * len(QUERIES)


def test_a_storage_finds_a_message_among_repeats_and_templates_by_its_text_or_its_meaning(
    url, namespace, model
):
    with pgmemory.connect(url, namespace=namespace, embedder=model) as store:
        store.thread("memory-storage:clerk").add_many(KINDS["repeats"] + KINDS["templates"] + RARE)
        storage = MemoryStorage(store=store)
        storage.recover_memory("clerk")
        for text in RARE:
            for asked in (text, f"{text}!"):
                assert contents(asyncio.run(storage.search_similar(Message(asked))))[:1] == [text]
