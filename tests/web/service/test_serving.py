"""The command itself, with clients that know only its URL and its OpenAPI document."""

import asyncio
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import httpx
import pytest

import pgmemory
from pgmemory.repositories.keys import ApiKeys
from tests.support import contents, wait_until
from tests.web.service.running import service

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture
def served(empty_url, tmp_path):
    """A store, the service's URL and a backend's key. Nothing that is sent may reach the log."""
    with pgmemory.connect(empty_url, namespace="acme", embedder=None) as store:
        key = ApiKeys(store).create("acme", None, read_only=False, name=None)
        with service(empty_url, tmp_path / "log") as address:
            yield store, address, key
    assert set((tmp_path / "log").read_text().splitlines()) <= {"WARNING:  Invalid HTTP request received."}


def test_a_generated_client_stores_and_recalls_from_node(served, node):
    store, address, key = served
    environment = os.environ | {"PGMEMORY_SERVICE": address, "PGMEMORY_KEY": key}
    done = subprocess.run(
        ["npm", "run", "--silent", "client"], cwd=EXAMPLES, env=environment, capture_output=True, text=True
    )
    assert "Is allergic to peanuts" in done.stdout, done.stdout + done.stderr
    assert contents(store.messages(user_id="ana")) == ["Book a table with no peanuts"]


def test_the_ai_sdk_has_memory_through_streaming_a_tool_call_and_a_regenerated_reply(served, node):
    store, address, key = served
    ana = store.for_user("Añá")
    ana.facts.remember("Is allergic to peanuts")
    done = subprocess.run(
        ["node", "--input-type=module"],
        input=Path(__file__).with_name("ai_sdk.mjs").read_text(encoding="utf-8"),
        cwd=EXAMPLES,
        env=os.environ | {"PGMEMORY_SERVICE": address, "PGMEMORY_KEY": key},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    for prompt in json.loads(done.stdout):
        block, _ = [message for message in prompt if message["role"] == "user"][-2:]
        assert "allergic to peanuts" in block["content"][0]["text"]
    stored = ana.thread("dinner/1").messages()
    assert [(m.role, m.content, len(m.tool_calls), bool(m.metadata)) for m in stored] == [
        ("user", "Book a table", 0, False),
        ("assistant", "Let me book.", 1, False),
        ("tool", '{"table": 4}', 0, False),
        ("assistant", "Booked.", 0, False),
        ("user", "What shall I eat?", 0, False),
        ("assistant", "Try the satay.", 0, True),
        ("assistant", "Try the soup.", 0, False),
        ("user", "Thanks", 0, False),
        ("assistant", "Enjoy.", 0, False),
    ]
    assert stored[0].parts[1]["image_url"]["url"].endswith("base64,iVBORw==")
    assert store.sql("SELECT sum(input_tokens) FROM pgmemory.token_usage")[0]["sum"] == 50


def test_the_node_worker_does_each_task_once(served, node):
    store, address, key = served
    jobs = store.space("team").thread("jobs/1")
    environment = os.environ | {"PGMEMORY_SERVICE": address, "PGMEMORY_KEY": key}
    with subprocess.Popen(
        ["node", "worker.js", "team"], cwd=EXAMPLES, env=environment, stdout=subprocess.PIPE
    ) as worker:
        try:
            worker.stdout.readline()
            jobs.add_many([pgmemory.Message(text, send_to="booker") for text in ("Hotel", "Car")])
            wait_until(lambda: not store.sql("SELECT FROM pgmemory.deliveries WHERE consumer = 'booker'"))
        finally:
            worker.terminate()
    assert contents(jobs.messages(sent_from="node")) == ["Done: Hotel", "Done: Car"]


def test_schemathesis_finds_no_server_error(served, tmp_path):
    _, address, key = served
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance,ignored_auth"
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{address}/openapi.json",
        "--seed",
        "1",
    ]
    command += [
        "--checks",
        checks,
        "--header",
        f"Authorization: Bearer {key}",
        "--generation-database",
        "none",
    ]
    command += ["--max-examples", os.environ.get("PGMEMORY_TEST_EXAMPLES", "15")]
    command += ["--phases", os.environ.get("PGMEMORY_TEST_PHASES", "examples,fuzzing")]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr
    print(done.stdout[-1500:])


def test_64_clients_lose_nothing(served):
    store, address, key = served
    end = time.monotonic() + float(os.environ.get("PGMEMORY_TEST_SECONDS", "3"))

    def client(number):
        headers, thread = (
            {"Authorization": f"Bearer {key}", "X-User-Id": f"u{number % 16}"},
            f"t{number % 32}",
        )
        with httpx.Client(
            base_url=address, headers=headers, trust_env=False, verify=False, timeout=60
        ) as http:
            for sent in count(1):
                body = {"messages": [{"id": f"{number}-{sent}", "content": f"note {sent} of a client"}]}
                for _ in range(1 + sent % 2):
                    http.post(f"/v1/threads/{thread}/messages", json=body).raise_for_status()
                hits = http.post("/v1/search", json={"query": "note", "limit": 3}).json()["hits"]
                assert {hit["message"]["user_id"] for hit in hits} == {headers["X-User-Id"]}
                if time.monotonic() > end:
                    break
        return {f"{number}-{each}" for each in range(1, sent + 1)}

    with ThreadPoolExecutor(64) as pool:
        acknowledged = set().union(*pool.map(client, range(64)))
    assert sorted(message.id for message in store.messages()) == sorted(acknowledged)
    print(len(acknowledged), "messages")


def test_the_mcp_sdk_connects(served):
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client
    from mcp.shared._httpx_utils import create_mcp_http_client

    store, address, key = served

    async def main():
        http = create_mcp_http_client(headers={"Authorization": f"Bearer {key}", "X-User-Id": "ana"})
        async with http, Client(streamable_http_client(f"{address}/mcp", http_client=http)) as client:
            await client.call_tool("remember", {"content": "Likes tea"})

    asyncio.run(main())
    assert contents(store.facts.current(user_id="ana")) == ["Likes tea"]
