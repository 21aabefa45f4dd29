"""The embedded server on real folders. A new cluster takes a second, so most tests share one."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest
import sqlalchemy
from psycopg.conninfo import conninfo_to_dict

from pgmemory.db.embedded import EmbeddedServer, default_folder
from pgmemory.db.embedded.accounts import Account, server_account, unprivileged_account
from pgmemory.db.embedded.binaries import installed_bin
from pgmemory.db.embedded.locks import locked
from pgmemory.errors import InvalidInput, Unavailable

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

START = "import sys; from pgmemory.db.embedded import EmbeddedServer\n"
START += "print(EmbeddedServer(sys.argv[1]).start(), flush=True)\n"


def sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchone()[0] if cursor.description else None


def socket_folder(url):
    return Path(conninfo_to_dict(url)["host"])


def python(code, *arguments, **options):
    return subprocess.Popen(
        [sys.executable, "-c", code, *arguments], stdout=subprocess.PIPE, text=True, **options
    )


@contextmanager
def stopping(folder):
    server = EmbeddedServer(folder)
    try:
        yield server
    finally:
        server.stop()


@contextmanager
def appended(file, text):
    before = file.read_text()
    file.write_text(before + text)
    try:
        yield
    finally:
        file.write_text(before)


@pytest.fixture(scope="module", autouse=True)
def no_named_programs():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PGMEMORY_PG_BIN", raising=False)
        yield


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """Below a 0700 folder, on a long and awkward path, among somebody's files."""
    folder = tmp_path_factory.mktemp("embedded") / ("long " * 30) / 'Ana\'s "café" $HOME 100% 记忆'
    folder.mkdir(parents=True)
    (folder / "notes.txt").write_text("mine")
    with stopping(folder) as server:
        sql(server.start(), "create extension vector; create table kept as select 'kept' as word")
        yield server


@pytest.fixture
def server(shared):
    shared.start()
    return shared


@pytest.fixture
def open_folder():
    """Unlike tmp_path, a folder that every account can reach."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        Path(name).chmod(0o755)
        yield Path(name).resolve()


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
    watch = "import sys; from pgmemory.db.embedded import EmbeddedServer; events = set()\n"
    watch += "sys.addaudithook(lambda event, _: events.add(event))\n"
    report = "print('subprocess.Popen' in events, 'rattler' in sys.modules)"
    output = python(watch + START + report, server.folder).communicate()[0]
    assert output.split() == [server.start(), "False", "False"]


def test_eight_processes_open_one_new_folder_at_once(tmp_path):
    with stopping(tmp_path / "new") as server:
        clients = [python(START, server.folder) for _ in range(8)]
        urls = [client.communicate()[0].strip() for client in clients]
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
    client = python(
        START + "import time; time.sleep(60)",
        server.folder,
        stderr=subprocess.STDOUT,
        pass_fds=[writer],
        start_new_session=True,
    )
    os.close(writer)
    url = client.stdout.readline().strip()
    pid = server.status().pid
    assert os.getsid(pid) != client.pid
    os.killpg(client.pid, signal.SIGINT)
    assert "KeyboardInterrupt" in client.communicate(timeout=30)[0]
    with os.fdopen(reader) as pipe:
        assert pipe.read() == ""
    assert (sql(url, "table kept"), server.status().pid) == ("kept", pid)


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
    monkeypatch.setattr("pgmemory.db.embedded.server._VACATE_SECONDS", 0.1)
    pid_file = server.folder / "pgdata" / "postmaster.pid"
    pid_file.write_text("1\n")
    with locked(pid_file.parent), pytest.raises(Unavailable, match="another container"):
        server.start()
    assert pid_file.read_text() == "1\n"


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


def test_a_link_in_place_of_the_socket_folder_is_refused(server, tmp_path):
    sockets = socket_folder(server.start())
    server.stop()
    sockets.symlink_to(tmp_path)
    try:
        with pytest.raises(Unavailable, match="Remove it"):
            server.start()
    finally:
        sockets.unlink()


@as_root
def test_another_accounts_socket_folder_is_refused(server):
    sockets = socket_folder(server.start())
    server.stop()
    sockets.mkdir()
    unprivileged_account().take(sockets)
    try:
        with pytest.raises(Unavailable, match="Remove it"):
            server.start()
    finally:
        sockets.rmdir()


@as_root
@pytest.mark.parametrize("uid", [65534, 12345])
def test_another_account_cannot_connect(server, uid):
    result = Account(uid, uid).run(server.program("psql"), "-Xc", "select 1", server.start())
    assert "Permission denied" in result.stdout


@as_root
@on_linux
def test_root_runs_it_without_privileges_and_opens_no_parent(server, tmp_path_factory):
    lines = Path(f"/proc/{server.status().pid}/status").read_text().splitlines()
    process = {name: value.split() for name, _, value in (line.partition(":") for line in lines)}
    assert "0" not in process["Uid"] + process["Gid"] + process["Groups"]
    assert int(process["CapEff"][0], 16) == 0
    assert tmp_path_factory.getbasetemp().stat().st_mode & 0o777 == 0o700


@as_root
def test_an_ordinary_user_runs_it_and_root_joins_in(open_folder):
    user = unprivileged_account()
    user.take(open_folder)
    # The interpreter may be below /root, so the client loads its modules before it changes user.
    become = "import fcntl, os, pwd, pgmemory.db.embedded; os.setgroups([])\n"
    become += f"os.setgid({user.gid}); os.setuid({user.uid})\n"
    environment = {"PGMEMORY_PG_BIN": str(installed_bin()), "HOME": str(open_folder)}
    with stopping(open_folder / "store") as server:
        url = python(become + START, server.folder, env=environment).communicate()[0].strip()
        assert server.start() == url
        server.stop()
        assert server.start() == url
        assert user.run(server.program("psql"), "-XAtc", "select 1", url).stdout == "1\n"
        assert {path.lstat().st_uid for path in open_folder.rglob("*")} == {user.uid}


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
