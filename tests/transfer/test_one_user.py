import io
import json

import pytest

from pgmemory import InvalidInput, MemoryStorage, Message
from pgmemory.transfer import export, import_files
from tests.support import PAST
from tests.transfer.support import exported, records


def test_a_users_export_holds_exactly_what_erase_removes(store, other, tmp_path, cli):
    ana = store.for_user("ana")
    own, lobby = ana.thread("own"), store.thread("lobby", user_id="bo")
    said = own.add("mine")
    own.add("expired", expires_at=PAST)
    own.set(title="Ana's")
    store.thread("own").add("a guest's", user_id="cy")
    lobby.add("Bo's")
    lobby.set(title="Bo's secret", metadata={"of": "Bo"})
    store.thread("lobby").add("as a guest", user_id="ana")
    storage = MemoryStorage(store=store)
    storage.recover_memory("planner")
    storage.add(said)
    storage.add(Message("nobody's copy"))
    store.facts.remember("From Ana", source=said)
    store.facts.remember("Bo's fact", user_id="bo", source=said)
    ana.contexts.save("plan", 1)
    store.contexts.save("plan", 2)
    for thread, consumer in ((lobby, "ana"), (lobby, "bo")):
        with thread.consume(consumer):
            pass

    def held():
        query = """SELECT 'message' AS type, content FROM pgmemory.messages WHERE namespace = :n
                   UNION ALL SELECT 'fact', content FROM pgmemory.facts WHERE namespace = :n"""
        return [tuple(row.values()) for row in store.sql(query, {"n": store.namespace})]

    counts, text = export(store, tmp_path / "ana", user_id="ana"), exported(ana)
    assert cli("export", "--user", "ana").stdout.splitlines()[1:] == text.splitlines()[1:]
    assert [len(json.loads(line)["messages"]) for line in exported(ana, format="openai").splitlines()] == [
        1,
        2,
    ]
    found, before = records(store, user_id="ana"), held()
    assert store.erase(user_id="ana") == counts
    removed = [row for row in before if row not in held()]
    assert sorted((r["type"], r["content"]) for r in found if "content" in r) == sorted(removed)
    assert [c["consumer"] for r in found for c in r.get("cursors", ())] == ["ana"]
    assert "Bo" not in text
    assert '"bo"' not in text
    assert import_files(other, tmp_path / "ana")["messages"] == 3


def test_no_user_is_not_everyone(store):
    for handle, options in (
        (store, {"user_id": None}),
        (store.ownerless(), {}),
        (store.for_user("a"), {"user_id": "b"}),
    ):
        with pytest.raises(InvalidInput):
            export(handle, io.StringIO(), **options)
