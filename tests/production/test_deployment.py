"""The steps of docs/how-to/production.md, as they are printed."""

import os
import re
import ssl
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urljoin

import httpx

from tests import manual
from tests.production.servers import run_sql
from tests.support import program, wait_until, with_settings
from tests.web.service.running import service

PROGRAMS = Path(sys.executable).parent
UNITS = {
    Path(each.code.split("\n")[0]).name: each.code.replace("/opt/pgmemory/bin", str(PROGRAMS))
    for each in manual.examples(manual.DOCS / "how-to/production.md", "ini")
    if each.code.startswith("# /etc/systemd")
}


def shell(commands, url):
    settings = {"PATH": f"{PROGRAMS}:{os.environ['PATH']}", "PGMEMORY_URL": url, "PGMEMORY_EMBEDDER": "none"}
    return subprocess.check_output(["bash", "-ec", commands], env=os.environ | settings, text=True)


@contextmanager
def proxy(folder, address):
    """A client of the manual's nginx, which listens on a socket file."""
    making = "req -x509 -newkey rsa:2048 -nodes -subj /CN=example.com -addext subjectAltName=DNS:example.com"
    files = ["-keyout", folder / "privkey.pem", "-out", folder / "fullchain.pem"]
    subprocess.run([program("openssl"), *making.split(), *files], check=True, capture_output=True)
    site = manual.example("nginx", "proxy_pass").replace("/etc/ssl/example.com", str(folder))
    site = site.replace("443", f"unix:{folder}/socket").replace("http://127.0.0.1:8700", address)
    spools = "".join(
        f"{kind}_temp_path {folder}/{kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ access_log off; {spools}\n{site} }}"
    )
    trusted = ssl.create_default_context(cafile=folder / "fullchain.pem")
    transport = httpx.HTTPTransport(uds=str(folder / "socket"), verify=trusted)
    with subprocess.Popen([program("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"]) as nginx:
        try:
            wait_until((folder / "socket").exists, 10)
            with httpx.Client(
                transport=transport, base_url="https://example.com/memory", timeout=60
            ) as client:
                yield client
        finally:
            nginx.terminate()


def test_the_service_runs_as_the_applications_role_behind_the_proxy(empty_url, scratch):
    run_sql(empty_url, manual.example("sql", "CREATE ROLE memory_owner"))
    as_owner, as_app = (with_settings(empty_url, user=role) for role in ("memory_owner", "memory_app"))
    key = shell(manual.example("sh", "pgmemory grant memory_app"), as_owner).split()[-1]
    shell(manual.example("sh", "pgmemory retention --namespace acme"), as_owner)
    folder = scratch()
    with service(as_app, folder / "log") as address, proxy(folder, address) as client:
        client.headers.update({"Authorization": f"Bearer {key}", "X-User-Id": "ana"})
        path = "/v1/threads/a%2Fb%20%3F%C3%A9/messages"
        said = [
            {"content": "kiwi " + "." * 2_000_000},
            {"content": "A kiwi", "created_at": "2020-01-01T00:00:00Z"},
        ]
        assert client.post(path, json={"messages": said}).json()["messages"][0]["thread_id"] == "a/b ?é"
        wait_until(lambda: run_sql(empty_url, "SELECT count(*) FROM pgmemory.messages") == [(1,)])
        assert client.get(path, params={"last": 1}).json()["messages"][0]["seq"] == 1

        document = client.get("/openapi.json")
        assert (
            urljoin(str(document.url), document.json()["servers"][0]["url"]) == "https://example.com/memory/"
        )
        asking = {"Origin": "https://example.com", "Accept": "application/json, text/event-stream"}
        tools = client.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"}, headers=asking)
        assert "recall" in [tool["name"] for tool in tools.json()["result"]["tools"]]
        assert client.post("/v1/erase", json={}).json()["messages"] == 1
    assert (folder / "log").read_text() == ""
    shell(re.search("ExecStart=(.*)", UNITS["pgmemory-maintain.service"])[1], as_owner)
    assert "fault" not in shell("pgmemory doctor --all-namespaces", as_app)


def test_systemd_accepts_the_units(tmp_path):
    for name, text in UNITS.items():
        (tmp_path / name).write_text(text)
    done = subprocess.run(
        [program("systemd-analyze"), "verify", *tmp_path.iterdir()], capture_output=True, text=True
    )
    assert (len(UNITS), done.returncode, done.stderr) == (3, 0, "")
