"""A new cluster takes a second, so most tests of a file share one."""

import tempfile
from pathlib import Path

import pytest

from tests.embedded.support import sql, stopping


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
