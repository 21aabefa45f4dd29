"""A local stand-in for an OpenAI-compatible server, and a clock that waiting moves on."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from pgmemory.db import cancel
from pgmemory.embedders import openai, throttle


class Handler(BaseHTTPRequestHandler):
    """Plays the server's script, or its rule. Failing those, embeds each text as [its length, 1], last text first."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
        step = self.server.script.pop(0) if self.server.script else self.server.rule(body["input"])
        if step is None:
            self.server.accepted += body["input"]
            data = [{"index": at, "embedding": [len(text), 1]} for at, text in enumerate(body["input"])]
            step = (200, {}, {"data": data[::-1]})
        if step == "hang":
            self.server.finished.wait(30)
        if step in ("hang", "drop"):
            return
        status, headers, answer = step
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.script, server.finished = [], [], threading.Event()
        server.rule, server.accepted = lambda texts: None, []
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1/")
        monkeypatch.setenv("OPENAI_API_KEY", "sk-made-up-for-tests")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.finished.set()
        server.shutdown()


@pytest.fixture
def waits(monkeypatch):
    """The seconds of each wait. None takes any time, and their sum is the clock."""
    waits = []
    monkeypatch.setattr(openai, "time", SimpleNamespace(monotonic=time.monotonic, sleep=waits.append))
    monkeypatch.setattr(throttle, "time", SimpleNamespace(monotonic=lambda: sum(waits)))
    monkeypatch.setattr(cancel, "sleep", waits.append)
    return waits
