"""Fixtures on a real PostgreSQL with pgvector."""

import os
import subprocess
import sys
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg
import pytest

import pgmemory
from pgmemory.embedded import EmbeddedServer
from tests.support import WordEmbedder, in_database

os.environ |= {"HF_HUB_DISABLE_TELEMETRY": "1", "LANGSMITH_TRACING": "false", "OTEL_SDK_DISABLED": "true"}
for name in ("PGMEMORY_URL", "PGMEMORY_NAMESPACE", "PGMEMORY_EMBEDDER"):
    os.environ.pop(name, None)


def _docker_answers():
    if not os.environ.get("DOCKER_HOST") and not Path("/var/run/docker.sock").exists():
        return False
    import docker

    try:
        return docker.from_env(timeout=3).ping()
    except docker.errors.DockerException:
        return False


@pytest.fixture(scope="session")
def server_url(tmp_path_factory):
    """A superuser's URL: PGMEMORY_TEST_URL, else a container if Docker answers, else the embedded server."""
    if url := os.environ.get("PGMEMORY_TEST_URL"):
        yield url
    elif _docker_answers():
        from testcontainers.postgres import PostgresContainer

        with PostgresContainer("pgvector/pgvector:pg18", driver=None) as container:
            yield container.get_connection_url()
    else:
        server = EmbeddedServer(tmp_path_factory.mktemp("server"))
        yield server.start()
        server.stop()


def _has_citus(connection):
    return bool(connection.execute("SELECT FROM pg_extension WHERE extname = 'citus'").fetchall())


@contextmanager
def _database(server_url, options=""):
    name = f"pgmemory_test_{uuid.uuid4().hex}"
    with psycopg.connect(server_url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} {options}")
    try:
        yield in_database(server_url, name)
    finally:
        with psycopg.connect(server_url, autocommit=True) as admin:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="session")
def url(server_url):
    """A migrated database that tests share, each in a namespace of its own.

    On a Citus cluster it is the database that the URL names, distributed, since a new one has no workers.
    """
    with ExitStack() as stack:
        with psycopg.connect(server_url) as admin:
            citus = _has_citus(admin)
        url = server_url if citus else stack.enter_context(_database(server_url))
        pgmemory.connect(url).close()
        if citus:
            subprocess.run([sys.executable, "-m", "pgmemory", "distribute", "--url", url], check=True)
        yield url


@pytest.fixture
def new_database(server_url):
    """Makes empty databases, and drops them afterwards. It takes CREATE DATABASE's options."""
    with ExitStack() as stack:
        yield lambda options="": stack.enter_context(_database(server_url, options))


@pytest.fixture
def empty_url(new_database):
    """A database of the test's own, with no schema yet."""
    return new_database()


@pytest.fixture
def namespace():
    return f"test-{uuid.uuid4().hex}"


@pytest.fixture
def embedder():
    return WordEmbedder()


@pytest.fixture
def store(url, namespace, embedder):
    """An empty namespace, with a quick embedder under which texts are near if they share words."""
    with pgmemory.connect(url, namespace=namespace, embedder=embedder) as store:
        yield store


@pytest.fixture
def real_store(url, namespace):
    """An empty namespace, with the default model."""
    with pgmemory.connect(url, namespace=namespace) as store:
        yield store


@pytest.fixture
def thread(store):
    return store.thread("t")


@pytest.fixture
def db(url):
    """A plain connection in autocommit, to look at or change the tables behind the store's back."""
    with psycopg.connect(url, autocommit=True) as connection:
        yield connection


@pytest.fixture
def on_citus(db):
    return _has_citus(db)


@pytest.fixture
def one_server(on_citus):
    """Skips, on Citus, a test that needs a single server's plans, locks or settings."""
    if on_citus:
        pytest.skip("under Citus, the workers make the plans and hold the locks")


@pytest.fixture
def folder(tmp_path):
    """A new folder for an embedded server, which is stopped afterwards."""
    yield tmp_path / "memory"
    EmbeddedServer(tmp_path / "memory").stop()


@pytest.fixture
def cli(url, namespace):
    """Runs the command in a new process, on the test's namespace, with no embedder unless one is given."""

    def run(*arguments, input=None, check=True, env=None):
        settings = {"PGMEMORY_URL": url, "PGMEMORY_NAMESPACE": namespace, "PGMEMORY_EMBEDDER": "none"}
        done = subprocess.run(
            [sys.executable, "-m", "pgmemory", *map(str, arguments)],
            input=input or "",
            env=os.environ | settings | (env or {}),
            capture_output=True,
            encoding="utf-8",
        )
        assert "Traceback" not in done.stderr
        assert not check or done.returncode == 0, done.stderr
        return done

    return run


@pytest.fixture
def call(db, namespace):
    """Calls a SQL function on the test's namespace, as a client in another language would, and gives its rows."""

    def run(function, *positional, connection=db, **named):
        arguments = ["%s"] * (1 + len(positional)) + [f"{name} => %s" for name in named]
        query = f"SELECT * FROM pgmemory.{function}({', '.join(arguments)})"
        return connection.execute(query, [namespace, *positional, *named.values()]).fetchall()

    return run


@pytest.fixture
def node():
    """Node, with the packages that `make test` installs."""
    if not (Path(__file__).parents[1] / "examples/node_modules").exists():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("run `make examples/node_modules`")
