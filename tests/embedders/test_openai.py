import socket
import traceback
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from pgmemory.embedders import OpenAIEmbedder
from pgmemory.embedders.resolve import resolve
from pgmemory.errors import EmbeddingError, InvalidInput

KEY = "sk-made-up-for-tests"


def test_a_request_follows_the_api_and_skips_blank_texts(server):
    assert OpenAIEmbedder("m", dimensions=2).embed(["a", "", "ccc"]) == [[1, 1], None, [3, 1]]
    (request,) = server.requests
    assert request.path == "/v1/embeddings"
    assert request.headers["Authorization"] == f"Bearer {KEY}"
    assert request.body == {"model": "m", "input": ["a", "ccc"], "dimensions": 2}


def test_a_local_server_needs_no_key(server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    assert resolve("openai:m").dimensions() == 2
    assert "Authorization" not in server.requests[0].headers


@pytest.mark.parametrize(
    ("texts", "sizes"), [(["a" * n for n in range(1, 8)], [3, 3, 1]), (["中" * 40_000] * 3, [2, 1])]
)
def test_batches_are_bounded_by_count_and_bytes(server, texts, sizes):
    assert OpenAIEmbedder("m", batch_size=3).embed(texts) == [[len(text), 1] for text in texts]
    assert [len(request.body["input"]) for request in server.requests] == sizes


def test_transient_failures_are_retried_with_backoff(server, waits):
    server.script = [(429, {}, {}), "drop", (503, {}, {})]
    assert OpenAIEmbedder("m").embed(["a"]) == [[1, 1]]
    assert len(waits) == 3
    assert 0 < waits[0] <= waits[1] <= waits[2]


def test_retry_after_is_honoured_as_seconds_or_a_date(server, waits):
    date = format_datetime(datetime.now(UTC) + timedelta(seconds=600), usegmt=True)
    server.script = [(429, {"Retry-After": "7"}, {}), (503, {"Retry-After": date}, {})]
    OpenAIEmbedder("m", timeout=900).embed(["a"])
    assert waits == [7, pytest.approx(600, abs=60)]


def test_retry_after_in_milliseconds_comes_first(server, waits):
    server.script = [(429, {"retry-after-ms": "1500", "Retry-After": "2"}, {})]
    OpenAIEmbedder("m").embed(["a"])
    assert waits == [1.5]


def test_prefixes_are_sent_and_the_documents_is_part_of_the_name(server):
    encoder = resolve(OpenAIEmbedder("m", query_prefix="query: ", document_prefix="passage: "))
    encoder.encode(["a", " "])
    encoder.encode_query("b")
    assert server.accepted == ["passage: a", "query: b"]
    assert encoder.name == "openai:m prefix='passage: '"
    assert OpenAIEmbedder("m", query_prefix="query: ").name == "openai:m"


def test_the_environments_key_is_not_sent_to_another_server(server, monkeypatch):
    url = f"http://127.0.0.1:{server.server_port}/v1"
    OpenAIEmbedder("m", base_url=url).embed(["a"])
    monkeypatch.delenv("OPENAI_BASE_URL")
    OpenAIEmbedder("m", base_url=url).embed(["a"])
    assert ["Authorization" in request.headers for request in server.requests] == [True, False]


def test_a_wait_beyond_the_timeout_fails_at_once(server, waits):
    server.script = [(429, {"Retry-After": "3600"}, {})]
    with pytest.raises(EmbeddingError, match="429"):
        OpenAIEmbedder("m").embed(["a"])
    assert waits == []


def test_an_outage_costs_one_attempt_a_call_until_it_ends(server, waits):
    embedder = OpenAIEmbedder("m")
    server.script = [(500, {}, {})] * 5
    for attempts in (4, 5):
        with pytest.raises(EmbeddingError, match="500"):
            embedder.embed(["a"])
        assert len(server.requests) == attempts
    assert embedder.embed(["a"]) == [[1, 1]]
    server.script = ["drop"]
    assert embedder.embed(["a"]) == [[1, 1]]


def test_a_closed_port_is_a_clear_error_without_the_urls_password(server, waits):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://user:secret@127.0.0.1:{unheard.getsockname()[1]}"
        with pytest.raises(EmbeddingError, match="Check") as caught:
            OpenAIEmbedder("m", base_url=url, max_retries=1).embed(["a"])
    assert len(waits) == 1
    assert "secret" not in str(caught.value)


def test_a_silent_server_times_out(server):
    server.script = ["hang"]
    with pytest.raises(EmbeddingError, match="timed out"):
        OpenAIEmbedder("m", timeout=0.2).embed(["a"])


def test_a_refusal_is_not_retried_and_never_shows_the_key(server):
    server.script = [(401, {}, {"error": {"message": f"Incorrect key {KEY}"}})]
    embedder = OpenAIEmbedder("m")
    with pytest.raises(EmbeddingError, match=r"Incorrect key.*OPENAI_API_KEY") as caught:
        embedder.embed(["a"])
    assert KEY not in "".join(traceback.format_exception(caught.value)) + repr(embedder)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "answer", ["<html>", {}, {"data": []}, {"data": [{"index": 5, "embedding": [1]}]}, {"data": [None]}]
)
def test_a_malformed_answer_is_a_clear_error(server, answer):
    server.script = [(200, {}, answer)]
    with pytest.raises(EmbeddingError, match="one embedding per text"):
        OpenAIEmbedder("m").embed(["a"])


def test_a_server_that_ignores_dimensions_is_noticed(server):
    with pytest.raises(EmbeddingError, match="ignored dimensions"):
        OpenAIEmbedder("m", dimensions=5).embed(["a"])


@pytest.mark.parametrize(
    "options",
    [
        {"base_url": "localhost:8000"},
        {"api_key": KEY + "\nmore"},
        {"dimensions": 0},
        {"batch_size": 2049},
        {"timeout": 0},
        {"max_retries": -1},
    ],
)
def test_bad_options_are_refused(server, options):
    with pytest.raises(InvalidInput) as caught:
        OpenAIEmbedder("m", **options)
    assert KEY not in str(caught.value)


def test_openai_itself_needs_a_key(monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    with pytest.raises(InvalidInput, match="OPENAI_API_KEY"):
        OpenAIEmbedder("m", api_key="")
