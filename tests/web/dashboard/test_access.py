import socket
from urllib.parse import urlsplit

import httpx
import pytest

from tests.support import start_python
from tests.web.dashboard.running import dashboard


def every_path(client):
    return [
        rule.rule.replace("<path:filename>", "layout.css") for rule in client.application.url_map.iter_rules()
    ]


@pytest.mark.parametrize("query", ["", "token=", "token=secre", "token=secrets", "token=é"])
def test_nothing_is_served_without_the_token(client, query):
    for path in [*every_path(client), "/missing"]:
        response = client.get(f"{path}?{query}")
        assert (response.status_code, response.mimetype) == (403, "text/plain")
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
    assert client.get("/?token=secret", environ_overrides={"HTTP_HOST": host}).status_code == status


def test_it_takes_no_method_that_writes(client):
    for path in every_path(client):
        for method in ("POST", "PUT", "PATCH", "DELETE"):
            assert client.open(f"{path}?token=secret", method=method).status_code == 405


@pytest.mark.parametrize("path", ["/?token=secret", "/missing?token=secret", "/"])
def test_every_answer_forbids_scripts_and_keeps_the_token_to_itself(client, path):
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
    code = "import sys; sys.modules['flask'] = None; from pgmemory.cli import main; main()"
    _, error = start_python(code, "ui").communicate(timeout=60)
    assert error == 'error: the dashboard needs flask; in a clone of pgmemory, run: pip install ".[ui]"\n'
