"""PostgreSQL and PgBouncer as an administrator would run them, each on a socket in a private folder."""

import subprocess
from contextlib import contextmanager, suppress

import psycopg
from psycopg.conninfo import conninfo_to_dict

from pgmemory.embedded.accounts import unprivileged_account
from tests.support import program, wait_until, with_settings

ACCOUNT = unprivileged_account()


def run_sql(url, statements, params=None):
    """The rows of the statement, on a connection of its own."""
    with psycopg.connect(url, autocommit=True, prepare_threshold=None) as connection:
        cursor = connection.execute(statements, params)
        return cursor.fetchall() if cursor.description else []


def answers(url):
    with suppress(psycopg.OperationalError):
        return run_sql(url, "SELECT 1")


class Cluster:
    def __init__(self, folder, programs):
        self.folder, self.programs, self.data = folder, programs, folder / "data"
        ACCOUNT.take(folder)

    def url(self, database="postgres", create=False):
        if create:
            run_sql(self.url(), f"CREATE DATABASE {database}")
        return f"postgresql://postgres@/{database}?host={self.folder}&port=5432"

    def created(self):
        self._run(
            "initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"
        )
        return self._running()

    def following(self, primary):
        self._run(
            "pg_basebackup", "--dbname", primary.url(), "--write-recovery-conf", "-c", "fast", "--no-sync"
        )
        return self._running()

    def start(self):
        self._run("pg_ctl", "start", "--log", self.folder / "log")

    def crash(self):
        """Every process ends at once with no checkpoint, so the next start has to replay the WAL."""
        self._run("pg_ctl", "stop", "--mode=immediate")

    def promote(self):
        self._run("pg_ctl", "promote")

    @contextmanager
    def _running(self):
        with (self.data / "postgresql.conf").open("a") as settings:
            settings.write(f"listen_addresses = ''\nunix_socket_directories = '{self.folder}'\n")
            # Only processes crash here, and the kernel keeps what they wrote.
            settings.write("fsync = off\njit = off\nshared_buffers = 32MB\n")
        self.start()
        try:
            yield self
        finally:
            if (self.data / "postmaster.pid").exists():
                self.crash()

    def _run(self, program, *arguments):
        done = ACCOUNT.run(self.programs / program, *arguments, "--pgdata", self.data)
        assert done.returncode == 0, done.stdout


@contextmanager
def pgbouncer(folder, url, server_connections):
    """The URL of that database through PgBouncer in transaction mode."""
    server = conninfo_to_dict(url)
    (folder / "pgbouncer.ini").write_text(f"""
[databases]
{server["dbname"]} = host={server["host"]} port={server["port"]} user={server["user"]}
[pgbouncer]
listen_addr =
unix_socket_dir = {folder}
listen_port = 6432
auth_type = any
pool_mode = transaction
default_pool_size = {server_connections}
server_round_robin = 1
logfile = {folder}/log
""")
    ACCOUNT.take(folder)
    pooled = with_settings(url, host=str(folder), port=6432)
    with subprocess.Popen(
        [program("pgbouncer"), "-q", "pgbouncer.ini"], cwd=folder, **ACCOUNT.process_options()
    ) as process:
        try:
            wait_until(lambda: answers(pooled))
            yield pooled
        finally:
            process.kill()
