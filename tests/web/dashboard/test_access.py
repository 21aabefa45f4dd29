import socket
from dataclasses import replace
from urllib.parse import urlsplit

import httpx
import pytest
from starlette.testclient import TestClient

from pgmemory.web.dashboard.app import create_app
from tests.support import start_python
from tests.web.dashboard.running import dashboard


def every_path(client):
    return [*client.app.openapi()["paths"], "/static/layout.css"]


@pytest.mark.parametrize("query", ["", "token=", "token=secre", "token=secrets", "token=é"])
def test_nothing_is_served_without_the_token(client, query):
    for path in [*every_path(client), "/missing"]:
        response = client.get(f"{path}?{query}")
        assert (response.status_code, response.headers["Content-Type"][:10]) == (403, "text/plain")
        assert "secret" not in response.text


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("127.0.0.1:8000", 200),
        ("localhost:9", 200),
        ("[::1]:8000", 200),
        ("example.test", 403),
        ("localhost.example.test:8000", 403),
        ("127.0.0.1.example.test", 403),
        ("", 403),
    ],
)
def test_only_loopback_names_are_answered(client, host, status):
    assert client.get("/?token=secret", headers={"Host": host}).status_code == status


@pytest.mark.parametrize(
    ("headers", "allowed"),
    [
        ({"Origin": "null", "Sec-Fetch-Site": "same-origin"}, True),
        ({"Origin": "http://localhost"}, True),
        ({"Origin": "null"}, False),
        ({"Origin": "http://localhost:9", "Sec-Fetch-Site": "same-site"}, False),
        ({"Sec-Fetch-Site": "cross-site"}, False),
    ],
)
def test_a_foreign_page_cannot_submit_a_form_even_with_the_token(client, store, headers, allowed):
    fact = store.facts.remember("Likes tea")
    for path in (f"/fact/forget?id={fact.id}", f"/fact/forget?id={fact.id}&token=secret"):
        assert store.facts.current() == [fact]
        client.post(path, headers=headers)
    assert store.facts.current() == ([] if allowed else [fact])


def test_read_only_offers_no_form_and_takes_none(client, get, store):
    fact = store.facts.remember("Likes tea")
    client = TestClient(
        create_app(replace(client.app.state.site, read_only=True)), base_url="http://localhost"
    )
    assert 'method="post"' in get("/fact", id=fact.id)
    assert 'method="post"' not in client.get(f"/fact?token=secret&id={fact.id}").text
    for path in every_path(client):
        assert client.post(f"{path}?token=secret&id={fact.id}").status_code == 403


@pytest.mark.parametrize("path", ["/?token=secret", "/missing?token=secret", "/"])
def test_every_answer_forbids_inline_scripts_and_keeps_the_token_to_itself(client, path):
    headers = client.get(path).headers
    assert headers["Content-Security-Policy"].startswith("default-src 'none'; style-src 'self';")
    assert "unsafe" not in headers["Content-Security-Policy"]
    assert (headers["Referrer-Policy"], headers["Cache-Control"]) == ("no-referrer", "no-store")
    assert "Set-Cookie" not in headers


def test_the_command_prints_a_loopback_url_that_works_and_refuses_a_taken_port(url, namespace, thread, cli):
    thread.add("hello")
    with dashboard(url, namespace) as address, httpx.Client(trust_env=False) as http:
        parts = urlsplit(address)
        assert parts.hostname == "127.0.0.1"
        assert len(parts.query) > 30
        assert namespace in http.get(address).text
        assert http.get(address.partition("?")[0]).status_code == 403
        assert http.get(address, headers={"Host": "example.test"}).status_code == 403
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "choose another" in cli("ui", "--port", taken.getsockname()[1], check=False).stderr


def test_without_the_extra_it_says_what_to_install():
    code = "import sys; sys.modules['fastapi'] = None; from pgmemory.cli import main; main()"
    _, error = start_python(code, "ui").communicate(timeout=60)
    assert error.startswith("error: this needs FastAPI")
    assert 'pip install ".[ui]"' in error
