"""Files whose reading has changed are still recognised under the ids that earlier releases stored."""

import pytest

from tests.transfer.support import chat, records

SYSTEM = [{"type": "text", "text": "Be kind"}]
A, B = "72189b60cd1c1973f35b4639", "bd014ab1fd51f1fe04e94d40"
STORED = {
    "two authors": ("author,text\nMe,a\nYou,b\n", "chat-eb27a518533b1f62", [A, "be29d5cca512dc4d20c02d84"]),
    "a sum row": (
        "role,text,n\nuser,a,4\nassistant,b,2\nSum,,6\n",
        "chat-ed3e72959d029f97",
        [A, B, "70910e5df74b08c81553aa37"],
    ),
    "a units row": (
        "role,text,n\n,,ms\nuser,a,4\nassistant,b,2\n",
        "chat-e2ae92fd0b538c4a",
        ["7e76f8eb3c9a7d3aa1abcbfe", "472506545d85aa1cffdc75ba", "c7162ba1aea99249fba2771d"],
    ),
    "system blocks": (chat("a", "b", system=SYSTEM), "chat-b2de1bc41aea69fd", [A, B]),
    "system blocks and an id": (chat("a", "b", system=SYSTEM, id="t"), "t", [A, B]),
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
