"""A whole agent over HTTP: its turns, its queue, and what it is told when a request is wrong."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import pgmemory
from pgmemory.transfer import import_files
from pgmemory.web.service import wording
from tests.support import contents

CHAT = [{"role": "user", "content": "Find a hotel"}, {"role": "assistant", "content": "Found one"}]


def test_a_conversation_is_recorded_prompted_and_truncated(as_, new_key, store):
    ana = as_(new_key("ana"))
    ana("POST", "/facts", {"content": "Travels with a dog"})
    assert len(ana("POST", "/threads/t/record", {"messages": CHAT})["messages"]) == 2
    [asked] = ana("POST", "/threads/t/record", {"messages": [*CHAT, "Book it"]})["messages"]
    system, *history, block, request = ana(
        "POST", "/threads/t/prompt", {"max_tokens": 900, "instructions": "Help."}
    )["messages"]
    assert (system["content"], history, request["content"]) == ("Help.", CHAT, "Book it")
    assert "Travels with a dog" in block["content"]
    assert ana("GET", "/threads/t/summary") == {"text": None, "through_seq": None}
    assert ana("POST", "/threads/t/truncate", {"after": asked["id"]}) == {"deleted": 0}
    assert ana("POST", "/threads/t/truncate", {"after": 1}) == {"deleted": 2}

    general = as_(new_key(shared=True))
    general("POST", "/threads/g/record", {"messages": CHAT[:1]})
    assert general("POST", "/threads/g/prompt", {"max_tokens": 900})["messages"] == CHAT[:1]


def test_recall_takes_messages_and_explains(as_, new_key, store):
    store.for_user("ana").thread("old").add_many(["The hotel is in Lisbon", "Find a hotel"])
    found = as_(new_key("ana"))("POST", "/recall", {"query": CHAT, "earlier": ["Hello"], "explain": True})
    assert [hit["message"]["content"] for hit in found["hits"]] == ["The hotel is in Lisbon"]
    assert [each["included"] for each in found["considered"]] == [True, False]


def test_a_message_is_taken_as_openai_gives_it(as_, new_key):
    sent = [
        {"role": "user", "name": "Ana", "content": "Pick a lock"},
        {"role": "assistant", "content": None, "refusal": "I cannot", "annotations": []},
        {"role": "assistant", "content": "Hi", "refusal": None},
    ]
    ana = as_(new_key("ana"))
    stored = ana("POST", "/threads/t/messages", {"messages": sent})["messages"]
    assert [(m["sent_from"], m["content"]) for m in stored] == [
        ("Ana", "Pick a lock"),
        (None, "I cannot"),
        (None, "Hi"),
    ]
    assert ana("POST", "/threads/t/prompt", {"max_tokens": 99})["messages"][1]["refusal"] == "I cannot"


@pytest.mark.parametrize("number", ["0.1", "1.50", "1e22", "-2.5e-7", "1" + "0" * 40])
def test_a_number_keeps_its_value(http, new_key, number):
    headers = {"Authorization": f"Bearer {new_key('ana')}", "Content-Type": "application/json"}
    assert http.put("/v1/contexts/n", content=f'{{"value": {number}}}', headers=headers).json()[
        "value"
    ] == json.loads(number)


@pytest.mark.parametrize(
    "number",
    [
        "1.000000000000000001",
        "9007199254740993.0",
        "1e400",
        "1e-400",
        "1e" + "9" * 30,
        "NaN",
        pytest.param("9" * 5000, id="long"),
    ],
)
@pytest.mark.parametrize("padding", [0, 300_000])
def test_a_number_that_would_be_rounded_is_refused(http, new_key, number, padding):
    headers = {"Authorization": f"Bearer {new_key('ana')}", "Content-Type": "application/json"}
    body = f'{{"messages": [{{"content": "x", "metadata": {{"a b": [1.5, {number}]}}}}]}}' + " " * padding
    answer = http.post("/v1/threads/t/messages", content=body, headers=headers)
    assert (answer.status_code, answer.json()["field"]) == (422, "messages[0].metadata.a b[1]")


def test_a_worker_claims_extends_fails_and_acknowledges(as_, new_key, store):
    store.for_user("ana").thread("jobs").add("Book it", send_to="a/b")
    ana, queue = as_(new_key("ana")), "/queues/a%2Fb"
    first = ana("POST", f"{queue}/claim", {"retry_after": 0})
    assert ana("POST", f"{queue}/claim") == {"message": None, "receipt": None}
    ana("POST", f"{queue}/extend", {"receipt": first["receipt"], "lease": 60}, 204)
    ana("POST", "/queues/other/ack", {"receipt": first["receipt"]}, 409)
    ana("POST", f"{queue}/fail", {"receipt": first["receipt"], "error": "Full"}, 204)
    second = ana("POST", f"{queue}/claim", {"thread_id": "jobs"})
    assert (second["message"], ana("POST", f"{queue}/ack", {"receipt": first["receipt"]}, 409)["field"]) == (
        first["message"],
        "receipt",
    )
    for _ in range(2):
        ana("POST", f"{queue}/ack", {"receipt": second["receipt"]}, 204)
    assert ana("POST", f"{queue}/claim", {"wait": 0.1})["message"] is None


def test_a_task_in_a_space_is_not_its_authors_to_take(as_, new_key, store):
    store.space("team").thread("jobs", user_id="ana").add("Book it", send_to="w")
    assert as_(new_key("ana"))("POST", "/queues/w/claim")["message"] is None
    assert (
        as_(new_key(), more={"X-Space-Id": "team"})("POST", "/queues/w/claim")["message"]["user_id"] == "ana"
    )


def test_an_empty_reply_is_no_error_text(as_, new_key):
    said = {"messages": ["Hello", {"role": "assistant", "content": []}]}
    assert [m["content"] for m in as_(new_key("ana"))("POST", "/threads/t/record", said)["messages"]] == [
        "Hello",
        "",
    ]


def test_workers_that_wait_hold_up_no_write_and_each_gets_one_task(as_, new_key):
    ana = as_(new_key("ana"))
    with ThreadPoolExecutor(20) as pool:
        waiting = [pool.submit(ana, "POST", "/queues/w/claim", {"wait": 30}) for _ in range(20)]
        for n in range(20):
            ana("POST", "/threads/t/messages", {"messages": [{"content": str(n), "send_to": "w"}]})
    assert sorted(int(each.result()["message"]["content"]) for each in waiting) == list(range(20))


def test_a_users_export_is_what_import_reads(http, as_, new_key, store, tmp_path):
    for user in ("ana", "bo"):
        store.for_user(user).thread(user).add(f"{user}'s " + "word " * 300_000)
    store.space("team").thread("notes").add("The team's")
    answer = http.get("/v1/export", headers={"Authorization": f"Bearer {new_key('ana', spaces=['team'])}"})
    (tmp_path / "export").write_bytes(answer.content)
    import_files(copy := store.with_namespace(store.namespace + "-copy"), tmp_path / "export")
    assert contents(copy.messages()) == contents(store.messages(user_id="ana"))
    assert as_(new_key(), more={"X-Space-Id": "team"})("GET", "/export")[-1]["messages"] == 1
    for stranger in (as_(new_key(), more={"X-Spaces": "team"}), as_(new_key(shared=True))):
        stranger("GET", "/export", status=422)


WRONG = [
    ("POST", "/threads/t/messages", {"messages": [{"id": "m1", "content": "other"}]}, 409, "messages"),
    ("POST", "/threads/t/messages", {"messages": [{"content": [{"text": "x"}]}]}, 422, "messages[0].content"),
    ("POST", "/threads/memory-storage:x/messages", {"messages": [{"content": "x"}]}, 422, "thread_id"),
    ("POST", "/threads/bos/messages", {"messages": [{"content": "x"}]}, 404, "thread_id"),
    ("POST", "/threads/t/record", {"messages": ["x", 3]}, 422, "messages[1]"),
    ("POST", "/threads/t/record", {"messages": [{"role": "user", "content": 3}]}, 422, "messages[0]"),
    ("POST", "/threads/t/prompt", {"max_tokens": 1}, 422, "max_tokens"),
    ("POST", "/threads/t/truncate", {"after": "nope"}, 404, "after"),
    ("GET", "/threads/t/messages/nope", None, 404, "message_id"),
    ("GET", "/threads/t/messages?since=soon", None, 422, "since"),
    ("GET", "/threads/nope", None, 404, "thread_id"),
    ("POST", "/search", {"query": "x", "metadata": {"a": {"$near": 1}}}, 422, "metadata"),
    ("POST", "/search", {"query": "x", "metadata": {"$or": []}}, 422, "metadata"),
    ("POST", "/recall", {"query": ["x", 3]}, 422, "query[1]"),
    ("POST", "/recall", {"query": "x", "earlier": [{"role": 5}]}, 422, "earlier[0]"),
    ("POST", "/recall", {"query": [{"x": 1}]}, 422, "query[0]"),
    ("POST", "/threads/t/record", {"messages": [{"content": "x", "user_id": "bo"}]}, 422, "messages"),
    ("POST", "/threads/t/messages", {"messages": ["hi"]}, 422, "messages[0]"),
    ("POST", "/threads/t/truncate", {"after": -1}, 422, "after"),
    ("POST", "/facts", {"content": " "}, 422, "content"),
    ("POST", "/facts", {"content": "x", "valid_from": "soon"}, 422, "valid_from"),
    ("POST", "/facts", {"content": "x", "replaces": "nope"}, 404, "replaces"),
    ("POST", "/facts", {"content": "x", "source": {"thread_id": "t", "message_id": "nope"}}, 404, "source"),
    ("GET", "/facts/nope", None, 404, "fact_id"),
    ("PUT", "/contexts/plan", {"value": 1, "expected_version": 7}, 409, "expected_version"),
    ("GET", "/contexts/nope", None, 404, "name"),
    ("POST", "/queues/w/ack", {"receipt": "nope"}, 409, "receipt"),
]


@pytest.mark.parametrize(("method", "path", "body", "status", "field"), WRONG)
def test_an_error_names_its_field_and_speaks_no_python(
    as_, new_key, store, method, path, body, status, field
):
    store.for_user("ana").thread("t").add("Hello there", id="m1")
    store.for_user("bo").thread("bos").add("Hello")
    problem = as_(new_key("ana"))(method, path, body, status)
    assert problem["field"] == field, problem
    assert not re.search(r"\w\(|\b(store|handle|dict|None|datetime|\w*Message|int|str)\b", problem["detail"])


def test_each_advice_that_is_translated_is_still_given():
    source = "".join(
        path.read_text(encoding="utf-8") for path in Path(pgmemory.__file__).parent.glob("[mqd]*/**/*.py")
    )
    source += (
        Path(pgmemory.__file__).with_name("transcripts").joinpath("turns.py").read_text(encoding="utf-8")
    )
    source = re.sub(r'"\n\s+f?"', "", source)
    assert [said for said in (*wording.ADVICE, *wording.TERMS) if said not in source] == []


@pytest.mark.parametrize(
    ("origin", "status"),
    [
        ("http://localhost:3000", 200),
        ("https://testserver", 200),
        ("http://testserver", 403),
        ("null", 403),
        ("https://localhost.invalid", 403),
    ],
)
def test_mcp_refuses_another_sites_page(http, new_key, origin, status):
    headers = {"Authorization": f"Bearer {new_key('ana')}", "Accept": "application/json, text/event-stream"}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    assert http.post("/mcp", json=body, headers=headers | {"Origin": origin}).status_code == status
