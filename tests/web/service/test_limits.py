"""What one request may cost the service, and the others."""

import asyncio
import json
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from starlette.requests import ClientDisconnect

from pgmemory.web.service import callers, streams
from pgmemory.web.service.streams import MAX_VALUES
from tests.support import wait_until

MANY = 100_000
BAD = {
    "numbers for names": ("search", {"query": "x", "role": [1] * MANY}, 422, "role[0]"),
    "unknown fields": ("search", {"query": "x"} | dict.fromkeys(map(str, range(MANY)), 1), 422, "0"),
    "numbers for parts": (
        "threads/t/messages",
        {"messages": [{"content": [1] * MANY}]},
        422,
        "messages[0].content[0]",
    ),
    "numbers for messages": ("threads/t/messages", {"messages": [1] * MANY}, 422, "messages[0]"),
    "too many values": ("search", {"query": "x", "metadata": {"a": [{}] * MAX_VALUES}}, 413, "body"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_body_is_refused_at_its_first_fault(http, new_key, case):
    route, body, status, field = BAD[case]
    headers = {"Authorization": f"Bearer {new_key('ana')}", "Content-Type": "application/json"}
    sent = json.dumps(body).encode()
    http.post(f"/v1/{route}", content="{}", headers=headers)
    tracemalloc.start()
    try:
        response = http.post(f"/v1/{route}", content=sent, headers=headers)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (response.status_code, response.json()["field"]) == (status, field)
    assert peak < 200 * MANY  # an error for each value takes over 1,000


def test_commas_and_brackets_in_a_text_are_no_values(as_, new_key):
    text = '{["\\,' * MAX_VALUES
    [stored] = as_(new_key("ana"))("POST", "/threads/t/messages", {"messages": [{"content": text}]})[
        "messages"
    ]
    assert stored["content"] == text


def test_a_reply_past_the_limit_is_refused_and_can_be_paged(store, as_, new_key, monkeypatch):
    monkeypatch.setattr(callers, "MAX_REPLY_BYTES", 1 << 20)
    ana, send, large = store.for_user("ana"), as_(new_key("ana")), "kiwi " + "." * 600_000
    for n in range(2):
        ana.thread("t").add(f"{n} {large}")
        ana.thread("json").add(payload=[large])
        ana.facts.remember(f"{n} {large}")
        ana.contexts.save(str(n), n)
    for path in ("/threads/t/messages", "/threads/json/messages", "/facts"):
        assert send("GET", path, status=422)["field"] == "limit"
        assert len(*send("GET", f"{path}?limit=1").values()) == 1
    for path in ("/search", "/recall", "/facts/search"):
        assert "Page" in send("POST", path, {"query": "kiwi"}, status=422)["detail"]
    assert send("GET", "/facts?offset=1")["facts"][0]["content"][0] == "1"
    assert send("GET", "/contexts?limit=5&offset=1") == {"names": ["1"]}

    ana.thread("escaped").add_many(["\x01" * 100_000] * 2)
    send("GET", "/threads/escaped/messages", status=422)
    ana.thread("small").add_many(map(str, range(1100)))
    send("GET", "/threads/small/messages", status=422)
    assert [each["seq"] for each in send("GET", "/threads/small/messages?after=100")["messages"]] == [
        *range(101, 1101)
    ]


def test_writes_that_wait_for_a_fact_stall_no_other_request(store, http, as_, new_key, db):
    ana, bob, other = (
        as_(new_key(user, namespace=store.namespace + more))
        for user, more in (("ana", ""), ("bob", ""), ("ana", "2"))
    )
    fact, blocked = (
        {"content": "Is away", "key": "place"},
        "SELECT FROM pg_stat_activity WHERE %s = ANY(pg_blocking_pids(pid))",
    )
    with ThreadPoolExecutor(60) as pool, psycopg.connect(store.url) as holder:
        store.for_user("ana").using(holder).facts.remember("Is home", key="place")
        writes = [pool.submit(ana, "POST", "/facts", fact) for _ in range(60)]
        wait_until(lambda: db.execute(blocked, [holder.info.backend_pid]).rowcount == 2)
        for send in (bob, other):
            send("POST", "/facts", fact)
        assert (ana("GET", "/facts"), http.get("/healthz").status_code) == ({"facts": []}, 200)
        assert not any(each.done() for each in writes)
        holder.commit()
    assert len({each.result()["id"] for each in writes}) == 1


def test_a_reply_that_is_not_read_is_given_up(monkeypatch):
    async def stuck(message):
        sent.append(len(message["body"]))
        if len(sent) > 1:
            await asyncio.Event().wait()

    monkeypatch.setattr(streams, "SILENT_SECONDS", 0.05)
    sent = []
    with pytest.raises(ClientDisconnect):
        asyncio.run(streams.send_in_pieces(stuck, {"type": "http.response.body", "body": bytes(1 << 24)}))
    assert sent == [streams.SMALL_BYTES] * 2


def test_bodies_in_another_encoding_and_wide_ones_for_mcp_are_refused(http, new_key):
    headers = {"Authorization": f"Bearer {new_key('ana')}", "Content-Type": "application/json"}
    assert (
        http.post("/v1/search", content='{"query": "x"}'.encode("utf-16"), headers=headers).status_code == 415
    )
    assert http.post("/mcp", json=[1] * 10_000, headers=headers).status_code == 413
