"""Servers that take few texts, short texts, or few in a minute. The messages are those servers' own."""

from collections import Counter
from types import SimpleNamespace

import pytest

import pgmemory
from pgmemory import EmbeddingError
from pgmemory.embedders import OpenAIEmbedder
from tests.support import WordEmbedder

NOTES = [f"note {n}" for n in range(400)]
LONG = " ".join(f"word{n}" for n in range(240))


def refusal(status, message, headers=None):
    return status, headers or {}, {"error": {"message": message}}


@pytest.mark.parametrize(
    ("most", "status", "message"),
    [
        (32, 413, "batch size 100 > maximum allowed batch size 32"),
        (32, 422, "batch size 100 > maximum allowed batch size 32"),
        (10, 400, "batch size is invalid, it should not be larger than 10."),
        (50, 429, "Request too large for text-embedding-3-small on tokens per min (TPM)"),
        (1, 400, ""),
    ],
)
def test_a_smaller_batch_is_learnt(server, most, status, message):
    server.rule = lambda texts: refusal(status, message) if len(texts) > most else None
    embedder = OpenAIEmbedder("m")
    assert embedder.embed(NOTES[:100]) == [[len(text), 1] for text in NOTES[:100]]
    assert server.accepted == NOTES[:100]
    server.requests.clear()
    embedder.embed(NOTES[100:200])
    assert most / 2 < max(len(request.body["input"]) for request in server.requests) <= most


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (413, "Input validation error: `inputs` must have less than 512 tokens. Given: 1038"),
        (400, "the input length exceeds the context length"),
        (400, "This model's maximum context length is 512 tokens. However, you requested 700 tokens"),
        (500, "input (726 tokens) is too large to process. increase the physical batch size"),
        (400, "Range of input length should be [1, 2048]"),
    ],
    ids=["TEI", "Ollama", "vLLM", "llama.cpp", "DashScope"],
)
@pytest.mark.parametrize("text", [LONG, "".join(map(chr, range(0x4E00, 0x5500)))], ids=["words", "no spaces"])
def test_a_text_that_is_too_long_is_embedded_whole_in_parts(server, status, message, text):
    server.rule = lambda texts: refusal(status, message) if max(map(len, texts)) > 400 else None
    embedder = OpenAIEmbedder("m", document_prefix="> ")
    first = embedder.embed(["a", text, "b"])
    assert "".join(part.removeprefix("> ") for part in server.accepted) == f"a{text}b"
    server.requests.clear()
    assert embedder.embed(["a", text, "b"])[1] == pytest.approx(first[1])
    assert len(server.requests) == 1


def test_a_text_that_is_refused_for_another_reason_teaches_nothing(server):
    server.rule = lambda texts: refusal(400, "flagged") if "poison" in "".join(texts) else None
    embedder = OpenAIEmbedder("m")
    with pytest.raises(EmbeddingError, match="flagged"):
        embedder.embed(["a", f"{LONG} poison"])
    server.requests.clear()
    embedder.embed([*NOTES[:100], f"new {LONG}"])
    assert [len(request.body["input"]) for request in server.requests] == [101]


def test_a_server_that_silently_drops_a_tail_is_found_out_by_its_token_count(server):
    def truncating(texts):
        read = [text.split()[:128] for text in texts]
        data = [{"embedding": [1, words.count("word239")]} for words in read]
        return 200, {}, {"data": data, "usage": {"prompt_tokens": sum(map(len, read))}}

    server.rule = truncating
    embedder = OpenAIEmbedder("m")
    for _ in range(2):
        short, long, fitting = embedder.embed(["a", LONG, LONG[-800:]])
        assert (short[1], long[1] > 0, fitting[1]) == (0, True, 1)


def rationed(waits, allowed, headers=lambda left: {}, cost=len):
    """Takes so much in each minute."""
    used = Counter()

    def rule(texts):
        minute, gone = divmod(sum(waits), 60)
        if used[minute] + cost(texts) > allowed:
            return refusal(429, "Rate limit reached", headers(60 - gone))
        used[minute] += cost(texts)
        return None

    return rule


@pytest.fixture
def backlog(url, namespace):
    """Stores texts without vectors, and gives a store with an embedder."""
    with pgmemory.connect(url, namespace=namespace, embedder=None) as plain:
        stores = []

        def make(texts, embedder=None):
            plain.thread("t").add_many(texts)
            stores.append(
                pgmemory.connect(url, namespace=namespace, embedder=embedder or OpenAIEmbedder("m"))
            )
            return stores[-1]

        yield make
        for store in stores:
            store.close()


def stored(store):
    statement = "SELECT count(*) FROM pgmemory.embeddings WHERE namespace = %s AND chunk = 0"
    return store.sql(statement, [store.namespace])[0]["count"]


@pytest.mark.parametrize("allowed", [300, 50])
@pytest.mark.parametrize(
    "headers",
    [
        lambda left: {"Retry-After": str(int(left) + 1)},
        lambda left: {"retry-after-ms": str(int(left * 1000) + 1)},
        lambda left: {"Retry-After": "0"},
        lambda left: {},
    ],
    ids=["seconds", "milliseconds", "too little", "no header"],
)
def test_maintain_waits_out_a_rate_limit_and_pays_once(server, waits, backlog, allowed, headers):
    server.rule = rationed(waits, allowed, headers)
    assert backlog(NOTES).maintain()["embedded"] == 400
    assert [text for text in server.accepted if text.startswith("note")] == NOTES
    assert sum(waits) < 2 * 60 * 400 / allowed


def test_a_limit_on_requests_is_not_met_with_smaller_ones(server, waits, backlog):
    server.rule = rationed(waits, 3, cost=lambda texts: 1)
    assert backlog(NOTES).maintain()["embedded"] == 400
    assert sum(waits) < 15 * 60


def test_one_text_may_exceed_the_ration(server, waits, backlog):
    server.rule = rationed(waits, 8)
    assert backlog([" ".join(f"word{n}" for n in range(5000))]).maintain()["embedded"] == 1
    assert len(server.accepted) == len(set(server.accepted))


@pytest.mark.parametrize(
    "ending",
    [
        (429, {}, {"error": {"code": "insufficient_quota"}}),
        (429, {"Retry-After": "86400"}, {}),
        (429, {}, {}),
        (503, {}, {}),
    ],
)
def test_what_was_paid_for_is_stored_when_maintain_gives_up(server, waits, backlog, ending):
    server.rule = lambda texts: ending if len(server.accepted) > 30 else None
    store = backlog(NOTES, OpenAIEmbedder("m", batch_size=10))
    with pytest.raises(EmbeddingError, match=str(ending[0])):
        store.maintain()
    assert stored(store) == 30
    assert sum(waits) < 700


def test_a_write_or_a_search_does_not_wait_for_long(server, waits, backlog):
    server.rule = lambda texts: refusal(429, "Rate limit reached", {"Retry-After": "45"})
    store = backlog(["old note"])
    store.thread("t").add("new note")
    assert len(store.search("note")) == 2
    assert waits == []


def test_another_librarys_rate_limit_is_waited_out_too(waits, backlog):
    rule = rationed(waits, 50)

    class RateLimitError(Exception):
        response = SimpleNamespace(status_code=429, headers={"retry-after": "60"})

    class Metered(WordEmbedder):
        def embed(self, texts):
            if rule(texts):
                raise RateLimitError
            return super().embed(texts)

    assert backlog(NOTES[:150], Metered()).maintain()["embedded"] == 150
