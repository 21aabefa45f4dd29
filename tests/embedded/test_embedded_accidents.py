"""The embedded server after a crash, or when its folder was copied, moved or taken."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import psycopg
import pytest

from pgmemory.embedded import EmbeddedServer
from pgmemory.embedded.accounts import server_account
from pgmemory.embedded.locks import locked
from pgmemory.errors import Unavailable
from tests.embedded.support import socket_folder, sql, stopping


def test_a_killed_server_is_revived_with_every_commit(server):
    url = server.start()
    with psycopg.connect(url, autocommit=True) as still_open:
        still_open.execute("create table before_kill as select generate_series(1, 50000)")
        os.kill(server.status().pid, signal.SIGKILL)
        assert server.start() == url
    assert sql(url, "select count(*) from before_kill") == 50000


def test_start_waits_for_recovery_after_a_backend_crashes(server):
    url, status = server.start(), server.status()
    with psycopg.connect(url) as connection:
        os.kill(connection.info.backend_pid, signal.SIGKILL)
        while f"(PID {connection.info.backend_pid}) was terminated" not in status.log_file.read_text():
            time.sleep(0.001)
        connection.close()
    assert sql(server.start(), "table kept") == "kept"
    assert server.status().pid == status.pid


@pytest.mark.parametrize("content", ["recycled", "", "\0\0\0\0"])
def test_a_stale_pid_file_is_survived_and_its_pid_is_left_alone(server, content):
    pid_file = server.folder / "pgdata" / "postmaster.pid"
    rest = pid_file.read_bytes().partition(b"\n")[2]
    server.stop()
    with subprocess.Popen(["sleep", "60"], **server_account(pid_file.parent).process_options()) as bystander:
        try:
            pid_file.write_bytes(
                b"%d\n" % bystander.pid + rest if content == "recycled" else content.encode()
            )
            assert (server.status().running, server.stop()) == (False, False)
            assert sql(server.start(), "table kept") == "kept"
            assert bystander.poll() is None
        finally:
            bystander.kill()


def test_a_cleaned_away_socket_comes_back(server):
    url = server.start()
    shutil.rmtree(socket_folder(url))
    assert server.start() == url
    assert sql(url, "table kept") == "kept"


def test_a_copy_of_a_running_folder_gets_a_server_of_its_own(server, tmp_path):
    pid = server.status().pid
    shutil.copytree(server.folder, tmp_path / "copy")
    (tmp_path / "copy" / "pgdata").chmod(0o755)
    with stopping(tmp_path / "copy") as copy:
        assert (copy.status().running, copy.stop()) == (False, False)
        sql(copy.start(), "update kept set word = 'changed'")
        assert sql(copy.start(), "table kept") == "changed"
    assert (sql(server.start(), "table kept"), server.status().pid) == ("kept", pid)


def test_a_folder_may_be_moved_while_its_server_runs(server, tmp_path):
    server.folder.rename(tmp_path / "moved")
    try:
        with stopping(tmp_path / "moved") as moved:
            assert sql(moved.start(), "table kept") == "kept"
    finally:
        (tmp_path / "moved").rename(server.folder)


def test_two_spellings_of_a_folder_share_its_server(server, tmp_path, monkeypatch):
    """A link that is not resolved stands in for a disk that ignores case."""
    url, pid = server.start(), server.status().pid
    (tmp_path / "MEMORY").symlink_to(server.folder)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "resolve", Path.absolute)
        other = EmbeddedServer(tmp_path / "MEMORY")
    assert (other.start(), other.status().pid) == (url, pid)
    other.stop()
    assert other.start() == server.start() == url


def test_the_environment_cannot_send_its_clients_to_another_server(server, monkeypatch):
    monkeypatch.setenv("PGHOSTADDR", "not an address")
    assert sql(server.start(), "table kept") == "kept"


def test_a_folder_deleted_under_its_server_starts_afresh(tmp_path):
    with stopping(tmp_path / "store") as server:
        url = server.start()
        sql(url, "create table old ()")
        shutil.rmtree(server.folder)
        assert server.start() == url
        assert sql(url, "select to_regclass('old')") is None


def test_a_server_started_by_hand_is_not_started_twice(open_folder):
    with stopping(open_folder) as server:
        server.start()
        server.stop()
        data = open_folder / "pgdata"
        pg_ctl = [server.program("pg_ctl"), "-D", data, "-l", data / "log", "-o", f"-k {data}", "start"]
        assert server_account(data).run(*pg_ctl).returncode == 0
        with pytest.raises(Unavailable, match="did not start \\(pid"):
            server.start()
        assert server.stop()


def test_a_folder_held_by_a_server_that_cannot_be_seen_is_left_alone(server, monkeypatch):
    server.stop()
    monkeypatch.setattr("pgmemory.embedded.server._VACATE_SECONDS", 0.1)
    pid_file = server.folder / "pgdata" / "postmaster.pid"
    pid_file.write_text("1\n")
    with locked(pid_file.parent), pytest.raises(Unavailable, match="another container"):
        server.start()
    assert pid_file.read_text() == "1\n"
