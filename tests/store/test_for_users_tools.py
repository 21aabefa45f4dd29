"""What SQLAlchemy, pytest and notebooks need."""

import subprocess
import sys
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import func, select

import pgmemory
from pgmemory import InvalidInput
from pgmemory.tables import live_messages
from tests.support import contents

USERS_TESTS = """
import pathlib, pytest

@pytest.mark.parametrize("run", range(2))
def test_my_agent(pgmemory_store, run):
    assert pgmemory_store.count() == 0
    pgmemory_store.thread("t").add_many(["a red car", "green tea"])
    assert pgmemory_store.similar("tea")[0].message.content == "green tea"
    with open("urls", "a") as urls:
        print(pgmemory_store.url, file=urls)
"""


def test_the_engine_is_an_ordinary_one_on_the_same_database(store, thread):
    thread.add_many(["a", "b"])
    counted = select(func.count()).where(live_messages.c.namespace == store.namespace)
    with store.engine.connect() as connection:
        store.using(connection).thread("t").add("c")
        assert connection.scalar(counted) == 3
        connection.rollback()
    assert thread.count() == 2
    with pytest.raises(InvalidInput, match="engine"):
        print(store.for_user("ana").engine)


def test_embed_gives_the_vector_that_a_search_uses(store, thread):
    thread.add_many(["a red car", "green tea"])
    assert contents(store.similar(store.embed("green tea"), max_distance=0.001)) == ["green tea"]
    with pytest.raises(InvalidInput, match="no vector"):
        store.embed(" ")


def test_a_temporary_store_leaves_neither_a_server_nor_a_folder():
    with pgmemory.connect(temporary=True, embedder=None) as store:
        store.thread("t").add("a")
        [row] = store.sql("SELECT current_setting('data_directory') AS folder")
    assert not Path(row["folder"]).parent.exists()
    with pytest.raises(psycopg.OperationalError):
        psycopg.connect(store.url)
    with pytest.raises(InvalidInput, match="either"):
        pgmemory.connect("folder", temporary=True)


def test_the_fixture_gives_each_test_an_empty_namespace_on_one_server_which_it_stops(tmp_path):
    (tmp_path / "test_mine.py").write_text(USERS_TESTS)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True, text=True
    )
    assert "2 passed" in done.stdout, done.stdout
    [url] = set((tmp_path / "urls").read_text().splitlines())
    with pytest.raises(psycopg.OperationalError):
        psycopg.connect(url)


def test_reprs_are_short(store, thread):
    messages = thread.add_many(["word " * 500] * 3)
    fact = store.facts.remember("word " * 500)
    for shown in (messages[0], fact, store.search("word")[0], store.facts.search("word")[0], thread):
        assert len(repr(shown)) < 200
