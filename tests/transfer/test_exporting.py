import io
import json
from datetime import UTC, datetime

import pytest

from pgmemory import InvalidInput, MemoryStorage, Message
from pgmemory.queries.indexing.namespaces import NamespaceQueries
from pgmemory.transfer import export, import_files
from tests.support import PAST, contents
from tests.transfer.support import FILES, exported, jsonl, records, sample, transcripts

RELEASED = FILES.parent / "released"


@pytest.fixture
def full(store):
    """A namespace with some of everything."""
    store = store.with_namespace(store.namespace, language="french")
    trip = store.thread("trip", user_id="ana", agent_id="planner")
    trip.set(title="Lisbon", metadata={"budget": 1e30})
    trip.add("Line\u2028break \x1b[31m 🙂", id="m1", cause_by=None, created_at="2024-05-06T10:00:00.000001Z")
    trip.add("removed", id="m2")
    trip.add(
        role="assistant",
        id="m3",
        sent_from="planner",
        send_to={"booker", "ana"},
        tool_calls=[{"id": "c", "name": "find", "arguments": {"z": 1, "a": [2.0, 10**30]}}],
        instruct_content={"b": None, "A": False},
        payload=[""],
        ttl=3600,
    )
    store.thread("trip").add(
        "found " * 500, id="m4", role="tool", tool_call_id="c", user_id="bo", metadata={"n": 1}
    )
    trip.add("expired", expires_at=PAST)
    trip.remove("m2")
    with trip.consume("booker", limit=1):
        pass
    store.thread("empty").set(title="")
    storage = MemoryStorage(store=store)
    storage.recover_memory("writer")
    storage.add(Message("kept apart", id="s1"))
    for city, day in [("Paris", "2020-01-01"), ("Rome", "2021-01-01"), ("Lisbon", "2021-01-01")]:
        store.facts.remember(
            f"Lives in {city}", user_id="ana", key="home", valid_from=day, source=trip.get("m1")
        )
    store.facts.remember("Shared", metadata={"sure": True})
    store.contexts.save("plan", {"z": 1, "a": 2})
    store.contexts.save("plan", None)
    store.contexts.save("plan", "hers", user_id="ana")
    return store


def test_importing_an_export_gives_everything_back(full, other, tmp_path):
    counts = export(full, tmp_path / "out", vectors=True)
    assert counts == {"threads": 3, "messages": 4, "facts": 4, "contexts": 3}
    done = import_files(other, tmp_path / "out")
    assert ({kind: done[kind] for kind in counts}, done["embedded"], done["clashes"]) == (counts, 0, {})
    assert exported(other, vectors=True).splitlines()[1:] == exported(full, vectors=True).splitlines()[1:]

    ours, theirs = full.thread("trip"), other.thread("trip")
    assert [m.model_dump() for m in theirs.messages()] == [m.model_dump() for m in ours.messages()]
    assert theirs.info() == ours.info()
    assert other.facts.history() == full.facts.history()
    assert other.contexts.history("plan") == full.contexts.history("plan")
    assert contents(MemoryStorage(store=other).recover_memory("writer")) == ["kept apart"]
    assert NamespaceQueries(other._scope).language() == "french"
    with theirs.consume("booker") as unread:
        assert [message.id for message in unread] == ["m3", "m4"]
    assert theirs.add("next").seq == 6


def test_vectors_are_left_out_unless_asked_for_and_then_made_again(full, other, load):
    assert "vectors" not in exported(full)
    assert load(exported(full), other)["embedded"] == 8


def test_an_export_imported_where_it_came_from_changes_nothing(full, load):
    before = records(full)
    done = load(exported(full), full)
    assert (done["already_stored"], done["cursors"], done["clashes"]) == (11, 0, {})
    assert records(full) == before


def test_a_newer_export_brings_a_copy_up_to_date(full, other, load):
    load(exported(full), other)
    full.thread("trip").add("later")
    with full.thread("trip").consume("booker"):
        pass
    full.facts.remember("Lives in Oslo", user_id="ana", key="home")
    full.contexts.save("plan", 3)
    foretold = load(exported(full), other, dry_run=True)
    assert load(exported(full), other) | {"embedded": 0, "files": {}} == foretold | {
        "files": {},
        "clashes": {},
    }
    assert records(other) == records(full)


def test_an_import_into_other_data_replaces_none_of_it(full, other, load):
    other.thread("trip", user_id="ana").add("unread", id="m1")
    other.facts.remember("Lives in Bern", user_id="ana", key="home")
    other.contexts.save("plan", "mine")
    done = load(exported(full), other)

    assert [m.content[:4] for m in other.thread("trip").messages()] == ["unre", "Line", "", "foun"]
    with other.thread("trip").consume("booker") as unread:
        assert len(unread) == 4
    assert contents(other.facts.current(key="home")) == ["Lives in Bern"]
    assert len(other.facts.history(key="home")) == 4
    assert [saved.value for saved in other.contexts.history("plan")] == ["mine"]
    assert [r["version"] for r in records(other) if r.get("name", "").startswith("plan~")] == [1, 2]
    assert NamespaceQueries(other._scope).language() == "english"
    assert len(done["clashes"]) == 5
    before = records(other)
    load(exported(full), other)
    assert records(other) == before


def test_what_expired_after_the_export_is_counted(store, other, load):
    store.thread("t").add("brief", expires_at="2999-01-01")
    done = load(exported(store).replace("2999", "2001"), other)
    assert (done["messages"], done["skipped"]) == (0, {"messages and facts that have expired": 1})


def test_an_export_cut_anywhere_is_noticed_and_leaves_no_part_of_a_thread(full, other, load):
    text = exported(full)
    ends = [i + 1 for i, character in enumerate(text[:-1]) if character == "\n"]
    for end in [*ends, ends[5] - 9]:
        with pytest.raises(InvalidInput, match="cut short"):
            load(text[:end], other)
        assert other.thread("trip").count() in (0, 3)


def test_a_missing_line_is_noticed(full, other, load):
    lines = [line for line in exported(full).splitlines(keepends=True) if "Shared" not in line]
    with pytest.raises(InvalidInput, match="counts 4 facts, but the file has 3"):
        load("".join(lines), other)


def test_a_bad_line_takes_its_whole_thread_with_it(full, other, load):
    done = load(exported(full).replace('"id":"m3"', '"id":oops'), other, skip_invalid=True)
    assert (other.thread("trip").count(), done["facts"]) == (0, 4)
    assert done["skipped"] == {"invalid records": 1, "threads with an invalid record": 1}


def test_a_newer_version_is_refused_and_additions_to_this_one_are_not(store, load):
    header = {"type": "header", "format": "pgmemory", "version": 1, "new": 1}
    with pytest.raises(InvalidInput, match=r"version 4 .*upgrade pgmemory"):
        load(jsonl(header | {"version": 4}, {"type": "end"}))
    assert sum(load(jsonl(header, {"type": "novelty"}, {"type": "end"}))["skipped"].values()) == 1


def test_a_file_of_version_1_is_still_read(store):
    """The file is frozen: a change that breaks this test breaks people's backups."""
    import_files(store, RELEASED / "version-1.jsonl")
    lines = (RELEASED / "version-1.jsonl").read_text(encoding="utf-8").splitlines()[1:]
    for written, now in zip(map(json.loads, lines), records(store, vectors=True), strict=True):
        assert all(vector in now["vectors"] for vector in written.pop("vectors", []))
        assert {key: now[key] for key in written} == written
    assert store.thread("trip").get("m1").created_at == datetime(2024, 5, 6, 10, tzinfo=UTC)


def test_an_export_is_of_one_instant(store):
    store.thread("t").add("before")

    class Meddling(io.BytesIO):
        def write(self, data):
            store.thread("t").add("during")
            store.facts.remember("during")
            return super().write(data)

    assert export(store, Meddling()) == {"threads": 1, "messages": 1, "facts": 0, "contexts": 0}


def test_json_that_sql_wrote_on_several_lines_stays_on_one(store, db):
    store.thread("t").add("hi")
    db.execute(
        "UPDATE pgmemory.messages SET payload = E'[1,\\r\\n2]' WHERE namespace = %s", [store.namespace]
    )
    assert records(store)[1]["payload"] == [1, 2]


def test_a_failed_export_leaves_the_old_file_alone(store, tmp_path):
    store.thread("t").add_many(["x"] * 1100)
    (path := tmp_path / "backup").write_text("old")

    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        export(store, path, progress=interrupt)
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]
    assert export(store, path)["messages"] == 1100
    with pytest.raises(InvalidInput, match="no folder"):
        export(store, tmp_path / "gone" / "backup")


def test_openai_lines_go_out_as_they_came_in(load, store, other):
    load(sample("openai.jsonl"))
    lines = [json.loads(line) for line in exported(store, format="openai").splitlines()]
    first = json.loads(sample("openai.jsonl").splitlines()[0])
    assert first in lines
    assert json.loads(sample("openai.jsonl").splitlines()[1]) in lines
    load(jsonl(*lines), other)
    assert transcripts(other) == transcripts(store)


def test_openai_lines_hold_only_conversations_in_its_roles(full):
    full.thread("trip").add("Approved", role="Product Manager")
    [line] = exported(full, format="openai").splitlines()
    _, call, result, last = json.loads(line)["messages"]
    assert json.loads(call["tool_calls"][0]["function"]["arguments"]) == {"z": 1, "a": [2.0, 10**30]}
    assert result["tool_call_id"] == "c"
    assert last == {"role": "user", "content": "Approved", "name": "Product_Manager"}
