"""Downloading PostgreSQL, and naming one's own with PGMEMORY_PG_BIN."""

import asyncio
import os
import shutil
import socket
import sys

import psycopg
import pytest

from pgmemory.embedded import EmbeddedServer
from pgmemory.embedded.binaries import installed_bin
from pgmemory.errors import Unavailable

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="moves the cache with XDG_CACHE_HOME")


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.delenv("PGMEMORY_PG_BIN", raising=False)
    server = EmbeddedServer(tmp_path / "store")
    yield server
    server.stop()


@pytest.fixture
def offline(monkeypatch):
    """Every download goes to a proxy on a port that is ours and refuses connections."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for name in ("HTTPS_PROXY", "https_proxy"):
            monkeypatch.setenv(name, f"http://ana:hunter2@127.0.0.1:{closed.getsockname()[1]}")
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        yield


def test_an_interrupted_install_is_redone_inside_an_event_loop(open_folder, server, monkeypatch, capsys):
    monkeypatch.setenv("XDG_CACHE_HOME", str(open_folder / "my cache"))
    torn = open_folder / "my cache" / "pgmemory" / "postgresql-18" / "bin" / "postgres"
    torn.parent.mkdir(parents=True)
    torn.write_text("half a program")

    async def start():
        return server.start()

    umask = os.umask(0o077)
    try:
        url = asyncio.run(start())
    finally:
        os.umask(umask)
    with psycopg.connect(url) as connection:
        connection.execute("create extension vector; set timezone = 'Europe/Lisbon'")
    assert server.program("postgres") == torn
    output = capsys.readouterr()
    assert output.out == ""
    assert "installing PostgreSQL 18" in output.err
    assert 1 <= output.err.count("downloaded") <= 4
    assert "\r" not in output.err


def test_offline_with_nothing_cached_says_what_to_do(open_folder, server, offline, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(open_folder))
    with pytest.raises(Unavailable, match=r"Go online.*PGMEMORY_PG_BIN.*PGMEMORY_URL") as error:
        server.start()
    assert "hunter2" not in str(error.value)
    assert list(server.folder.iterdir()) == []


def test_once_installed_it_needs_no_network(server, request, capsys):
    installed_bin()
    capsys.readouterr()
    request.getfixturevalue("offline")
    server.start()
    assert server.status().running
    assert capsys.readouterr().err == ""


def test_the_version_follows_the_data_folder(server, monkeypatch):
    monkeypatch.setenv("PGMEMORY_PG_BIN", str(installed_bin(17)))
    server.start()
    server.stop()
    monkeypatch.setenv("PGMEMORY_PG_BIN", str(installed_bin(18)))
    with pytest.raises(Unavailable, match="is PostgreSQL 18, but this store was made by PostgreSQL 17"):
        server.start()
    monkeypatch.delenv("PGMEMORY_PG_BIN")
    with psycopg.connect(server.start()) as connection:
        assert connection.info.server_version // 10000 == server.status().version == 17
        assert connection.execute("select to_tsvector('simple', 'É')::text").fetchone() == ("'é':1",)
    assert server.program("pg_dump").parent == installed_bin(17)


def test_a_named_folder_without_postgresql_is_refused(open_folder, server, monkeypatch):
    monkeypatch.setenv("PGMEMORY_PG_BIN", str(open_folder))
    with pytest.raises(Unavailable, match="has no program `postgres`"):
        server.start()


def postgresql_without_extensions(prefix):
    (prefix / "bin").mkdir()
    (prefix / "lib").symlink_to(installed_bin().parent / "lib")
    for name in ("postgres", "initdb"):
        shutil.copy(installed_bin() / name, prefix / "bin")
    # A copy of the real pg_config would still name the original's share folder.
    (prefix / "bin" / "pg_config").write_text(f"#!/bin/sh\necho {prefix}/share\n")
    (prefix / "bin" / "pg_config").chmod(0o755)
    return prefix / "bin"


def test_a_named_postgresql_without_pgvector_is_refused(open_folder, server, monkeypatch):
    monkeypatch.setenv("PGMEMORY_PG_BIN", str(postgresql_without_extensions(open_folder)))
    with pytest.raises(Unavailable, match="without pgvector"):
        server.start()


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_is_told_which_folder_hides_the_named_programs(open_folder, server, monkeypatch):
    monkeypatch.setenv("PGMEMORY_PG_BIN", str(postgresql_without_extensions(open_folder)))
    open_folder.chmod(0o700)
    with pytest.raises(Unavailable, match=f"{open_folder} is closed"):
        server.start()
    assert open_folder.stat().st_mode & 0o777 == 0o700
