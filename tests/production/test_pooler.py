"""Behind PgBouncer in transaction mode, which gives each transaction whichever backend is free."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psycopg
import pytest
import sqlalchemy

import pgmemory
from tests.production.servers import pgbouncer
from tests.production.workload import (
    fill,
    read_everything,
    search_the_large_thread,
    unindex,
    write_everything,
)
from tests.support import WordEmbedder

BACKENDS = 3
STATE = """
SELECT 'setting ' || name FROM pg_settings
WHERE source = 'session' AND name NOT IN ('application_name', 'client_encoding')  -- PgBouncer's own
UNION ALL SELECT 'prepared ' || statement FROM pg_prepared_statements
UNION ALL SELECT 'cursor ' || name FROM pg_cursors WHERE name <> ''
UNION ALL SELECT 'lock' FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
UNION ALL SELECT 'listening' FROM pg_listening_channels()
UNION ALL SELECT 'temporary schema' WHERE pg_my_temp_schema() <> 0"""


@pytest.fixture
def pooled(scratch, empty_url):
    """Its backends all exist from the start and take turns. Afterwards, they must be the same, and clean."""

    def backends():
        with ExitStack() as stack:
            held = [stack.enter_context(psycopg.connect(url)) for _ in range(BACKENDS)]
            return {
                each.execute("SELECT pg_backend_pid()").fetchone(): each.execute(STATE).fetchall()
                for each in held
            }

    with pgbouncer(scratch(), empty_url, BACKENDS) as url:
        before = backends()
        assert list(before.values()) == [[]] * BACKENDS
        yield url
        assert backends() == before


def test_everything_works_and_leaves_no_session_state(pooled, command):
    with pgmemory.connect(pooled, embedder=WordEmbedder(dimensions=16)) as store:
        write_everything(store)
        for _ in range(7):  # psycopg would prepare a statement after its fifth run
            read_everything(store)
        store.sql("SELECT set_config('work_mem', '77MB', false), pg_advisory_lock(1)")
        fill(store)
        unindex(pooled)
        assert store.maintain(progress=lambda *step: None)["indexes_built"] == 1
        search_the_large_thread(store)
        assert "through a pooler" in command(pooled, "doctor")
        store.erase(whole_namespace=True)


def test_more_clients_than_backends_migrate_and_write_at_once(pooled, embedder):
    def write(number):
        with pgmemory.connect(pooled, embedder=embedder) as store:
            thread = store.thread("t")
            return [m.seq for _ in range(10) for m in [thread.add("one"), *thread.add_many(["a", "b"])]]

    with ThreadPoolExecutor(8) as pool:
        assert sorted(seq for seqs in pool.map(write, range(8)) for seq in seqs) == list(range(1, 241))


def test_an_engine_and_a_callers_connection_prepare_nothing_either(pooled, embedder):
    engine = sqlalchemy.create_engine(pooled.replace("postgresql", "postgresql+psycopg", 1))
    store = pgmemory.connect(engine, embedder=embedder)
    for _ in range(10):
        store.thread("t").add_many(["a", "b"])
        with engine.begin() as connection:
            store.using(connection).thread("t").add("c")
    assert store.count() == 30
    engine.dispose()


@pytest.mark.parametrize(("endpoint", "is_pooled"), [("ep-calm-1", False), ("ep-calm-1-pooler", True)])
def test_neons_host_name_says_whether_it_pools(pooled, command, monkeypatch, endpoint, is_pooled):
    """PgBouncer stands in for Neon's proxy: both make up process ids."""
    monkeypatch.setattr(psycopg.ConnectionInfo, "host", f"{endpoint}.us-east-2.aws.neon.tech")
    connected = command(pooled, "doctor", status=1).splitlines()[0]
    assert connected.startswith("ok")
    assert ("through a pooler" in connected) == is_pooled
