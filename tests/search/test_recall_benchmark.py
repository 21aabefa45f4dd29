"""The recall benchmark, on tiny files in the data sets' formats."""

import json

import pytest

import pgmemory
from benchmarks.recall import ingredients, languages, locomo, scaling, workloads
from benchmarks.recall.__main__ import read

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


def printed(table, sets, url, embedder, capsys):
    with pgmemory.connect(url, embedder=embedder) as store:
        table.run(store, sets)
    return capsys.readouterr().out.splitlines()


def test_it_reports_the_share_of_evidence_found(conversations, empty_url, embedder, capsys):
    lines = printed(ingredients, {"LoCoMo": conversations}, empty_url, embedder, capsys)
    assert "| `search` | 100.0 |" in lines
    assert "| BM25 alone | 50.0 |" in lines


def write(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def test_it_reads_chats_with_an_assistant(tmp_path, empty_url, embedder, capsys):
    turn = [
        {"role": "user", "id": 0, "time_anchor": "March-15-2024", "content": "I bought a kite ->-> 1,1"},
        {"role": "assistant", "id": 1, "content": "Fly it"},
    ]
    write(tmp_path / "1/chat.json", [{"batch_number": 1, "turns": [turn]}])
    probes = {"a": [{"question": "kite", "source_chat_ids": {"first": [0, 1]}}], "b": [{"question": "none"}]}
    write(tmp_path / "1/probing_questions/probing_questions.json", probes)
    said = [{"speaker": "user_agent", "message": "I sold a boat", "share_memory": True}]
    write(tmp_path / "p/conversations/1.json", {"session_id": 1, "date": "2025-06-01", "conversation": said})
    asked = {"question": "kite", "memory_evidence": {"items": [{"session_id": 1}]}}
    write(tmp_path / "p/evaluation_questions_p.json", {"questions": {"remembering": [asked]}})

    sets = read([tmp_path / "1", tmp_path / "p"], None)
    assert sets["BEAM"][0].messages[0].content == "I bought a kite"
    lines = printed(workloads, sets, empty_url, embedder, capsys)
    assert lines[-2] == "| BEAM | 1 | 100.0 | 100.0 | 100.0 | 0 |  |"
    assert lines[-1] == "| Memora | 1 | 100.0 | 100.0 | 0.0 | 0 |  |"


def test_it_reads_preferences_and_measures_changes_of_mind(tmp_path, empty_url, embedder, capsys):
    chat = {"0": {"user": "I only fly a kite", "assistant": "Good"}}
    write(
        tmp_path / "implicit_preference/persona-driven/a.json",
        [{"preference": "I fly a kite", "question": "kite", "conversation": chat}],
    )
    write(tmp_path / "filtered_inter_turns.json", [{"conversation": [{"role": "user", "content": "boats"}]}])
    lines = printed(workloads, read([tmp_path], None), empty_url, embedder, capsys)
    assert [line.split(" | ")[4] for line in lines if line.startswith("| PrefEval")] == ["100.0"] * 3
    assert "only stale" in lines[-1]


def test_each_language_has_the_same_questions():
    assert [len(each.questions) for each in languages.conversations().values()] == [30, 30, 30]


def test_filler_brings_a_namespace_to_its_size(conversations):
    threads = scaling.padded(conversations, 25)
    assert sum(map(len, threads.values())) == 25
    assert threads["c/session_1"] == conversations[0].threads["c/session_1"]
