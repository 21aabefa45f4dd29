"""These tests crash servers and make roles, so they start their own and ignore PGMEMORY_TEST_URL.

PGMEMORY_TEST_BIN names the bin folder of another PostgreSQL for them to run.
"""

import logging
import os
import shutil
import tempfile
import uuid
from pathlib import Path

import pytest

import pgmemory
from pgmemory.cli import main
from pgmemory.embedded.binaries import installed_bin
from tests.production.servers import Cluster, run_sql
from tests.support import with_settings


@pytest.fixture(scope="session")
def scratch():
    """Makes folders that have short paths, as sockets need, and that the servers' account can reach."""
    top = Path(tempfile.mkdtemp(prefix="pgm", dir="/tmp"))
    top.chmod(0o711)
    yield lambda: Path(tempfile.mkdtemp(dir=top))
    shutil.rmtree(top)


@pytest.fixture(scope="session")
def cluster(scratch):
    with Cluster(
        scratch(), Path(os.environ.get("PGMEMORY_TEST_BIN") or installed_bin())
    ).created() as running:
        pgmemory.connect(running.url("migrated", create=True), embedder=None).close()
        yield running


@pytest.fixture(scope="session")
def cluster_17(scratch):
    with Cluster(scratch(), installed_bin(17)).created() as running:
        yield running


@pytest.fixture
def empty_url(cluster):
    """A superuser's URL of a database with no schema."""
    yield cluster.url(name := f"db_{uuid.uuid4().hex}", create=True)
    run_sql(cluster.url(), f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def url(cluster):
    """A superuser's URL of a migrated database of the test's own."""
    run_sql(cluster.url(), f"CREATE DATABASE {(name := f'db_{uuid.uuid4().hex}')} TEMPLATE migrated")
    yield cluster.url(name)
    run_sql(cluster.url(), f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def new_role(cluster):
    """Makes a role with no privileges. Gives its name, and the URL as that role."""

    def make(url, options=""):
        name = f"role_{uuid.uuid4().hex}"
        run_sql(cluster.url(), f"CREATE ROLE {name} LOGIN {options}")
        return name, with_settings(url, user=name)

    return make


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs the command line in this process, which is quicker. Gives all that it printed."""

    def run(url, *arguments, status=0):
        with monkeypatch.context() as patch:
            patch.setattr("sys.argv", ["pgmemory", "--url", str(url), "--embedder", "none", *arguments])
            patch.setattr(logging.getLogger("pgmemory"), "handlers", [])
            capsys.readouterr()
            with pytest.raises(SystemExit) as ended:
                main()
        printed = "".join(capsys.readouterr())
        assert ended.value.code == status, printed
        assert "unexpected" not in printed
        return printed

    return run
