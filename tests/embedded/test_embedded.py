"""Creating, starting, configuring and stopping the embedded server, on real folders."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest
import sqlalchemy

from pgmemory.embedded import EmbeddedServer, default_folder
from pgmemory.errors import InvalidInput, Unavailable
from tests.embedded.support import START, appended, as_root, on_linux, sql, stopping
from tests.support import finish, start_python


def test_psql_psycopg_and_sqlalchemy_accept_the_url(server):
    url = server.start()
    assert sql(url, "select '[1,0]'::halfvec <=> '[0,1]'") == 1
    assert subprocess.check_output([server.program("psql"), "-XAtc", "table kept", url]) == b"kept\n"
    engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.connect() as connection:
        assert connection.exec_driver_sql("table kept").scalar() == "kept"
    engine.dispose()


def test_text_is_unicode_aware(server):
    url = server.start()
    assert sql(url, "select lower('ÉЖ')") == "éж"
    assert sql(url, "select to_tsvector('simple', 'ÉCOLE—Привет')::text") == "'école':1 'привет':2"


def test_it_is_durable_and_has_no_tcp_port(server):
    url = server.start()
    expected = {"fsync": "on", "synchronous_commit": "on", "listen_addresses": "", "timezone": "UTC"}
    assert {name: sql(url, f"show {name}") for name in expected} == expected


def test_other_files_in_the_folder_are_left_alone(server):
    assert sorted(path.name for path in server.folder.iterdir()) == ["notes.txt", "pgdata"]
    assert (server.folder / "notes.txt").read_text() == "mine"


def test_stop_and_start_keep_the_data_and_the_url(server):
    url = server.start()
    running = server.status()
    assert (running.running, running.url, running.version) == (True, url, 18)
    assert (server.stop(), server.stop()) == (True, False)
    stopped = server.status()
    assert (stopped.running, stopped.pid, stopped.url, stopped.version) == (False, None, None, 18)
    assert "database system is shut down" in stopped.log_file.read_text()
    assert server.start() == url
    assert sql(url, "table kept") == "kept"


def test_status_and_stop_create_nothing(tmp_path):
    for folder in (tmp_path, tmp_path / "absent"):
        server = EmbeddedServer(folder)
        assert (server.status().running, server.status().version, server.stop()) == (False, None, False)
    assert list(tmp_path.iterdir()) == []


def test_finding_a_running_server_starts_no_process_and_loads_no_installer(server):
    watch = "import sys; from pgmemory.embedded import EmbeddedServer; events = set()\n"
    watch += "sys.addaudithook(lambda event, _: events.add(event))\n"
    report = "print('subprocess.Popen' in events, 'rattler' in sys.modules)"
    output = finish(start_python(watch + START + report, server.folder))
    assert output.split() == [server.start(), "False", "False"]


def test_eight_processes_open_one_new_folder_at_once(tmp_path):
    with stopping(tmp_path / "new") as server:
        clients = [start_python(START, server.folder) for _ in range(8)]
        urls = [finish(client).strip() for client in clients]
        assert urls == [server.status().url] * 8
        assert server.status().log_file.read_text().count("starting PostgreSQL") == 1


def test_eight_threads_open_a_folder_where_creation_was_interrupted(open_folder):
    (open_folder / ".pgdata-unfinished-x" / "base").mkdir(parents=True)
    with stopping(open_folder) as server, ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda _: sql(server.start(), "select 1"), range(8))) == [1] * 8
    assert [path.name for path in open_folder.iterdir()] == ["pgdata"]


def test_the_callers_environment_does_not_reach_the_server(tmp_path, monkeypatch):
    hostile = {"PGDATA": "/absent", "PGPORT": "1", "PGDATESTYLE": "German", "PGSERVICE": "x", "LC_ALL": "x"}
    with stopping(tmp_path) as server:
        with monkeypatch.context() as patch:
            for name, value in hostile.items():
                patch.setenv(name, value)
            url = server.start()
        assert sql(url, "show datestyle") == "ISO, MDY"


def test_it_outlives_its_first_client_and_holds_none_of_its_pipes(server):
    server.stop()
    reader, writer = os.pipe()
    # A shell's background jobs, and so their children, start with SIGINT ignored.
    interruptible = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    client = start_python(
        interruptible + START + "import time; time.sleep(60)",
        server.folder,
        pass_fds=[writer],
        start_new_session=True,
    )
    os.close(writer)
    url = client.stdout.readline().strip()
    pid = server.status().pid
    assert os.getsid(pid) != client.pid
    os.killpg(client.pid, signal.SIGINT)
    assert "KeyboardInterrupt" in client.communicate(timeout=30)[1]
    with os.fdopen(reader) as pipe:
        assert pipe.read() == ""
    assert (sql(url, "table kept"), server.status().pid) == ("kept", pid)


def test_the_users_settings_override_ours(server):
    server.stop()
    with appended(server.folder / "pgdata" / "postgresql.conf", "work_mem = 7MB\n"):
        assert sql(server.start(), "show work_mem") == "7MB"


def test_a_failed_start_quotes_the_log(server):
    server.stop()
    with (
        appended(server.folder / "pgdata" / "postgresql.conf", "work_mem = plenty\n"),
        pytest.raises(Unavailable, match=r'server\.log.*"work_mem": "plenty"') as error,
    ):
        server.start()
    assert "\n" not in str(error.value)


def test_the_log_stays_small_and_free_of_users_text(server):
    log = server.status().log_file
    with pytest.raises(psycopg.DataError):
        sql(server.start(), "select 'a secret'::int")
    assert "a secret" not in log.read_text()
    with log.open("a") as file:
        file.write("old line\n" * 200_000)
    sql(server.start(), "do $$ begin raise log 'new line'; end $$")
    assert log.stat().st_size < 300_000
    assert log.read_text().startswith("old line\n")
    assert "new line" in log.read_text()


@pytest.mark.parametrize(
    ("file", "folder", "complaint"),
    [
        ("a", "a", "is a file"),
        ("a", "a/b", "is a file"),
        ("a/pgdata", "a", "not a PostgreSQL data folder"),
        ("a/pgdata/thesis.txt", "a", "not a PostgreSQL data folder"),
        ("a/PG_VERSION", "a", "itself a PostgreSQL data folder"),
    ],
)
def test_files_in_the_way_are_refused_and_kept(tmp_path, file, folder, complaint):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text("mine")
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(InvalidInput, match=complaint):
        EmbeddedServer(tmp_path / folder).start()
    assert sorted(tmp_path.rglob("*")) == before
    assert (tmp_path / file).read_text() == "mine"


@pytest.mark.parametrize("folder", ["", "a\nb", "a\0b"])
def test_an_impossible_path_is_refused(folder):
    with pytest.raises(InvalidInput, match="cannot name a folder"):
        EmbeddedServer(folder)


def test_an_unknown_program_is_refused(server):
    with pytest.raises(InvalidInput, match="no program 'mysql'"):
        server.program("mysql")


@on_linux
def test_the_default_folder_follows_xdg(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert EmbeddedServer().folder == default_folder() == tmp_path / "pgmemory" / "store"
    assert list(tmp_path.iterdir()) == []


@as_root
def test_roots_default_folder_is_outside_its_home(monkeypatch):
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    monkeypatch.delenv("HOME", raising=False)
    assert default_folder() == Path("/var/lib/pgmemory/store")
