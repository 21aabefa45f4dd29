"""The recall benchmark, on a tiny file in LoCoMo's format."""

import json

import pytest

import pgmemory
from benchmarks.recall import ingredients, locomo, scaling

SAMPLE = {
    "sample_id": "c",
    "conversation": {
        "speaker_a": "Ana",
        "speaker_b": "Bo",
        "session_1_date_time": "1:56 pm on 8 May, 2023",
        "session_1": [
            {"speaker": "Ana", "dia_id": "D1:1", "text": "I bought a kite"},
            {"speaker": "Bo", "dia_id": "D1:2", "text": "I sold a boat"},
        ],
    },
    "qa": [
        {"question": "Who has a kite?", "evidence": ["D1:1; D1:2"], "category": 1},
        {"question": "No such turn", "evidence": ["D9:9"], "category": 4},
        {"question": "No true answer", "evidence": ["D1:1"], "category": 5},
    ],
}


@pytest.fixture
def conversations(tmp_path):
    (tmp_path / "locomo.json").write_text(json.dumps([SAMPLE]))
    return locomo.read(tmp_path / "locomo.json")


def test_it_reports_the_share_of_evidence_found(conversations, empty_url, embedder, capsys):
    with pgmemory.connect(empty_url, embedder=embedder) as store:
        ingredients.run(store, conversations)
    lines = capsys.readouterr().out.splitlines()
    assert "| `search` | 50.0 | 100.0 | 100.0 | 100.0 |" in lines
    assert "| BM25 alone | 50.0 | 50.0 | 50.0 | 50.0 |" in lines
    assert "| c | 1 | 100.0 |" in lines


def test_filler_brings_a_namespace_to_its_size(conversations):
    threads = scaling.padded(conversations, 25)
    assert sum(map(len, threads.values())) == 25
    assert threads["c/session_1"] == conversations[0].threads["c/session_1"]
