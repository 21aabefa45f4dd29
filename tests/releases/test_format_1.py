"""What the first release stored and exported opens whole. The files in format-1 are never edited."""

import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest

import pgmemory
from pgmemory import MemoryStorage, Message, WorkingContext
from pgmemory.db.embedded.binaries import installed_bin
from pgmemory.transfer import import_files
from tests.support import TableEmbedder, contents

FILES = Path(__file__).parent / "format-1"
MODEL = TableEmbedder(
    {"Zwei Katzen in Lissabon": [1, 0, 0], "3 results": [0, 1, 0], "Lives in Lisbon": [0, 0, 1]}
)
MESSAGES = [
    Message("Zwei Katzen in Lissabon", id="m1", created_at="2026-01-02T03:04:05.678901Z"),
    Message(
        "",
        id="m2",
        role="assistant",
        cause_by="Search",
        sent_from="planner",
        send_to={"booker", "driver"},
        instruct_content={"z": 1, "a": [1.5, None]},
        tool_calls=[{"id": "c1", "name": "hotels", "arguments": '{"city": "Lisboa"}'}],
        metadata={"n": 1e30, "text": "我喜欢 é"},
        payload={"z": 0, "a": 10**30},
        created_at="2026-01-02T03:05Z",
    ),
    Message(
        "3 results",
        id="m3",
        role="tool",
        tool_call_id="c1",
        user_id="bo",
        created_at="2026-01-01",
        expires_at="2999-01-01",
    ),
]


@pytest.fixture(params=["dump", "export"])
def released(request, empty_url):
    if request.param == "dump":
        psql = [
            installed_bin() / "psql",
            "-X",
            "-q",
            "-v",
            "ON_ERROR_STOP=1",
            "-f",
            FILES / "dump.sql",
            empty_url,
        ]
        subprocess.run(psql, check=True, stdout=subprocess.DEVNULL)
    with pgmemory.connect(empty_url, namespace="acme", embedder=None) as store:
        if request.param == "export":
            import_files(store, [FILES / "export.jsonl"])
    with pgmemory.connect(empty_url, namespace="acme", embedder=MODEL) as store:
        yield store


def test_everything_is_there_and_can_be_carried_on(released):
    trip = released.thread("trip")
    info, messages = trip.info(), trip.messages()
    assert (info.title, info.metadata, info.user_id, info.agent_id) == (
        "Lisbon",
        {"budget": 900},
        "ana",
        "planner",
    )
    assert messages == MESSAGES
    assert [(m.created_at, m.expires_at) for m in messages] == [
        (m.created_at, m.expires_at) for m in MESSAGES
    ]
    assert [(m.seq, m.user_id) for m in messages] == [(1, "ana"), (3, "ana"), (4, "bo")]
    assert list(messages[1].payload) == list(messages[1].instruct_content) == ["z", "a"]

    assert contents(released.similar([0, 1, 0], max_distance=0.01)) == ["3 results"]
    assert released.search("Katze")[0].why.keyword > 0
    assert MemoryStorage(store=released).recover_memory("pm") == MESSAGES[:1]
    with trip.consume("booker") as unread:
        assert unread == MESSAGES[1:]

    paris, lisbon = released.facts.history(user_id="ana", key="home")
    assert (paris.content, paris.valid_to) == ("Lives in Paris", datetime(2024, 6, 1, tzinfo=UTC))
    assert (lisbon.metadata, lisbon.source_message_id, lisbon.valid_to) == ({"sure": 0.9}, "m1", None)
    assert (lisbon.source_thread_id, lisbon.source_user_id) == ("trip", "ana")
    assert list(released.contexts.load("plan", version=1).value.items()) == [("z", 1), ("goal", "hotel")]
    assert "# Summary\nBooked one" in str(released.contexts.load("plan", WorkingContext).value)

    assert released.maintain()["embedded"] == 0
    assert trip.add("next").seq == 6
    assert released.sql("SELECT count(*) FROM pgmemory.tool_calls") == [{"count": 1}]
