import json
import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from pgmemory import Message, Store
from pgmemory.learning import Learned
from pgmemory.queries.base.owner import OPERATOR
from pgmemory.repositories import serving
from pgmemory.repositories.keys import ApiKeys
from pgmemory.web.service.app import MAX_BODY_BYTES
from tests.support import contents

SAID = {"messages": [{"content": "The hotel is in Lisbon", "id": "m1"}]}


def test_a_conversation_is_stored_once_and_found(as_, new_key, store):
    ana, odd = as_(new_key(), "Añá/用户"), "a/b%2F?c/messages"
    path = f"/threads/{quote(odd, safe='')}"
    [first], [again] = (ana("POST", f"{path}/messages", SAID)["messages"] for _ in range(2))
    assert (first, first["seq"], first["user_id"], first["thread_id"]) == (again, 1, "Añá/用户", odd)
    assert ana("GET", f"{path}/messages?last=1")["messages"] == [first] == [ana("GET", f"{path}/messages/m1")]
    assert ana("POST", "/search", {"query": "hotel", "role": ["user"]})["hits"][0]["message"] == first
    ana("POST", f"{path}/messages", {"messages": [{"content": "other", "id": "m1"}]}, 409)

    source = {"thread_id": odd, "message_id": "m1"}
    ana("POST", "/facts", {"content": "Stays in Porto", "key": "stay", "valid_from": "2020-01-01"})
    fact = ana("POST", "/facts", {"content": "Stays in Lisbon", "key": "stay", "source": source})
    assert (
        ana("GET", "/facts")["facts"] == [fact] == ana("POST", "/facts/search", {"query": "Lisbon"})["facts"]
    )
    assert len(ana("GET", "/facts?history=true")["facts"]) == 2
    recalled = ana("POST", "/recall", {"query": "Lisbon"})
    assert (recalled["facts"], recalled["text"]) == ([fact], store.for_user("Añá/用户").recall("Lisbon").text)

    assert (
        ana("PATCH", path, {"title": "Trip"})["title"]
        == ana("GET", "/threads")["threads"][0]["title"]
        == "Trip"
    )
    assert ana("PUT", "/contexts/plan", {"value": [1], "expected_version": 0}) == ana("GET", "/contexts/plan")
    ana("PUT", "/contexts/plan", {"value": [2], "expected_version": 0}, 409)
    assert ana("POST", "/erase") == {"threads": 1, "messages": 1, "facts": 2, "contexts": 1}
    assert (ana("GET", "/contexts"), store.count()) == ({"names": []}, 0)


@pytest.mark.parametrize(
    ("bad", "field"),
    [
        ({"content": 3}, "messages[1].content"),
        ({}, "messages[1].content"),
        ({"content": "x", "user_id": "bo"}, "messages[1].user_id"),
        ({"content": "x", "created_at": "soon"}, "messages[1].created_at"),
        ({"content": "x", "id": "é" * 300}, "messages[1].id"),
        ({"content": [{"type": "text"}]}, "messages[1].content"),
        ({"content": "x", "usage": {"tokens": 1}}, "messages[1].usage"),
    ],
)
def test_bad_input_names_its_field_and_writes_nothing(as_, new_key, store, bad, field):
    problem = as_(new_key(shared=True))(
        "POST", "/threads/t/messages", {"messages": [{"content": "fine"}, bad]}, 422
    )
    assert problem["field"] == field
    assert (problem["detail"].startswith(field), store.threads()) == (True, [])


def test_bad_headers_and_bodies_are_refused(http, new_key):
    key = [("Authorization", f"Bearer {new_key(shared=True)}")]
    as_json = [*key, ("Content-Type", "application/json")]
    for headers, body, status, says in (
        ([], "{}", 401, "keys create"),
        ([("Authorization", "Bearer pgm_é".encode())], "{}", 401, "keys create"),
        ([*key, ("X-User-Id", "")], "{}", 422, "X-User-Id"),
        ([*key, ("X-User-Id", "a"), ("X-User-Id", "b")], "{}", 422, "more than once"),
        (key, '{"query": "x"}', 415, "application/json"),
        (as_json, "{", 422, "not JSON"),
        (as_json, '{"query": "x", "\\ud800": 1}', 422, "unicode"),
        (as_json, "[" * 100_000, 400, "body"),
        ([*key, ("Content-Length", str(MAX_BODY_BYTES + 1))], "{}", 413, "20 MiB"),
        (as_json, iter([b" " * (MAX_BODY_BYTES + 1)]), 413, "20 MiB"),
    ):
        response = http.post("/v1/search", content=body, headers=headers)
        assert (response.status_code, says in response.text) == (status, True), response.text


def every_request(http, fact_id, receipt):
    """A valid request to each route. It names the rows that `fill` writes, and erases last."""
    bodies = {
        "add_messages": {"messages": [{"content": "intruding"}]},
        "update_message": {"content": "intruding"},
        "update_thread": {"title": "intruding"},
        "remember": {"content": "intruding", "replaces": fact_id},
        "save_context": {"value": "intruding"},
        "record": {"messages": ["intruding"]},
        "prompt": {"max_tokens": 500},
        "truncate": {"after": 0},
        **{name: {"receipt": receipt} for name in ("ack", "fail", "extend")},
        **dict.fromkeys(["search", "recall", "search_facts"], {"query": "hotel"}),  # noqa: RUF024
    }
    names = {"thread_id": "t", "message_id": "m1", "fact_id": fact_id, "name": "plan", "consumer": "w"}
    return sorted(
        (
            (method.upper(), path.removeprefix("/v1").format(**names), bodies.get(operation["operationId"]))
            for path, methods in http.get("/openapi.json").json()["paths"].items()
            for method, operation in methods.items()
            if path != "/healthz"
        ),
        key=lambda request: (request[1] == "/erase", request[0] != "GET", request[0] == "DELETE"),
    )


def fill(store):
    store.thread("t").add("secret hotel", id="m1")
    store.thread("t").set(title="secret")
    store.contexts.save("plan", "secret")
    store.thread("t").add_many(Message(text, send_to="w") for text in ("secret, held", "secret, waiting"))
    store.learn(lambda batch: Learned(summary="secret"))
    receipts = serving.receipts(store, "w")
    receipt, _ = receipts.take(receipts.claiming(None, lease=600, max_attempts=5, retry_after=1, wait=0))
    return store.facts.remember("secret hotel", pinned=True).id, receipt


def held(store):
    queued = f"SELECT * FROM pgmemory.deliveries WHERE namespace = '{store.namespace}' ORDER BY seq"
    rows = store.thread("t").info(), store.messages(), store.facts.history(), store.contexts.history("plan")
    return *rows, Store(store._scope.as_owner(OPERATOR)).sql(queued)


def test_no_key_reaches_anothers_rows_by_any_route(http, as_, new_key, store):
    ana, elsewhere = store.for_user("ana"), f"{store.namespace}-other"
    requests, before = every_request(http, *fill(ana)), held(ana)
    strangers = [
        as_(new_key("bo")),
        as_(new_key("bo"), "ana"),
        as_(new_key(), "bo"),
        as_(new_key(shared=True)),
        as_(new_key("ana", namespace=elsewhere)),
        as_(new_key(namespace=elsewhere), "ana"),
        as_("pgm_wrong", "ana"),
    ]
    for send in strangers:
        for request in requests:
            assert not re.search("secret|failed", json.dumps(send(*request, status=None))), request
    reader = as_(new_key("ana", read_only=True))
    for method, path, body in requests:
        reads = method == "GET" or path.endswith(("search", "recall", "prompt"))
        answer = reader(method, path, body, 200 if reads else 403)
        assert ("secret" in json.dumps(answer)) == (reads and path != "/contexts"), path
    owner = as_(new_key("ana"))
    for method, path, body in requests:
        assert owner(method, f"{path}?user_id=bo", body, 422)["field"] == "user_id"
    assert owner("GET", "/threads/t/messages?role=a&role=b", status=422)["field"] == "role"
    assert owner("POST", "/search", {"query": "x", "since": "soon"}, 422)["field"] == "since"
    assert held(ana) == before


def test_a_key_is_stored_hashed_and_ends_when_revoked_or_erased(cli, as_, new_key, store, db):
    key = cli("keys", "create", "--user", "ana", "--name", "phone").stdout.removesuffix("\n")
    [listed] = json.loads(cli("keys", "list", "--json", "--namespace", store.namespace).stdout)
    assert (key.startswith(listed["id"]), listed["user_id"], listed["name"]) == (True, "ana", "phone")
    assert key[-32:] not in str(db.execute("SELECT t::text FROM pgmemory.api_keys t").fetchall())
    as_(key)("POST", "/erase")
    as_(key)("GET", "/facts")
    cli("keys", "revoke", listed["id"])
    as_(key)("GET", "/facts", status=401)
    assert "no such key" in cli("keys", "revoke", key, check=False).stderr

    new_key("bo"), new_key()
    store.erase(user_id="bo")
    assert [each.user_id for each in ApiKeys(store).list(store.namespace)] == [None]


def test_an_outage_is_a_503_and_a_fault_logs_no_text(http, as_, new_key, store, monkeypatch, caplog):
    send = as_(new_key(), "ana")
    monkeypatch.setattr(Store, "recall", lambda self, query, **others: int(query))
    send("POST", "/recall", {"query": "my secret"}, 500)
    assert ("ValueError" in caplog.text, "secret" in caplog.text) == (True, False)
    assert http.get("/healthz").json() == {"status": "ok"}
    store.close()
    assert (
        http.get("/healthz").status_code,
        "unavailable" in send("GET", "/facts", status=503)["detail"],
    ) == (503, True)


def test_mcp_binds_each_request_to_its_own_key(http, new_key, store):
    def rpc(headers, method, **params):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return http.post(
            "/mcp", json=body, headers={"Accept": "application/json, text/event-stream"} | headers
        )

    backend = {"Authorization": f"Bearer {new_key(shared=True)}"}

    def visit(user):
        headers = backend | {"X-User-Id": user}
        rpc(headers, "tools/call", name="remember", arguments={"content": f"Is {user}"})
        answer = rpc(headers, "tools/call", name="list_facts", arguments={}).json()["result"]
        return [fact["content"] for fact in answer["structuredContent"]["facts"]]

    users = [f"u{n}" for n in range(24)]
    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(visit, users)) == [[f"Is {user}"] for user in users]
    assert contents(store.facts.current(user_id="u3")) == ["Is u3"]
    offered = rpc({"Authorization": f"Bearer {new_key(read_only=True, shared=True)}"}, "tools/list").json()[
        "result"
    ]["tools"]
    assert all(tool["annotations"]["readOnlyHint"] for tool in offered)
    assert (rpc({}, "tools/list").status_code, http.get("/mcp", headers=backend).status_code) == (401, 405)
