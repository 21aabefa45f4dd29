"""A file gets the ids that released versions gave it, so that importing it again adds nothing."""

import pytest

from tests.transfer.support import chat, records

A = "72189b60cd1c1973f35b4639"
STORED = {
    "two authors": ("author,text\nMe,a\nYou,b\n", "chat-eb27a518533b1f62", [A, "be29d5cca512dc4d20c02d84"]),
    "text in an object": (
        chat({"type": "text", "text": "a"}, "b"),
        "chat-11a2746e8962cbd7",
        ["50faf7387e8cfa29db5fd5c3", "6aa0cf1dba3a883da5adeda7"],
    ),
}


@pytest.mark.parametrize(("content", "thread_id", "ids"), STORED.values(), ids=STORED)
def test_a_file_that_an_earlier_release_imported_adds_nothing(load, store, content, thread_id, ids):
    for message_id in ids:
        store.thread(thread_id).add("as it was read then", id=message_id)
    before = [record for record in records(store) if record["type"] == "message"]
    done = load(content)
    assert (done["threads"], done["messages"]) == (0, 0)
    assert [record for record in records(store) if record["type"] == "message"] == before
