import asyncio
from contextlib import contextmanager

import psycopg
import pytest
import sqlalchemy
from psycopg.rows import dict_row
from sqlalchemy.orm import Session

import pgmemory
from pgmemory import Conflict, InvalidInput
from tests.support import contents, with_settings


@contextmanager
def _caller(kind, url):
    """A connection of that kind, and a function that runs SQL on it and gives the first value."""
    if kind == "psycopg":
        with psycopg.connect(url, row_factory=dict_row, cursor_factory=psycopg.ClientCursor) as connection:
            yield connection, lambda sql: next(iter(connection.execute(sql).fetchone().values()))
        return
    engine = sqlalchemy.create_engine("postgresql+psycopg://", creator=lambda: psycopg.connect(url))
    with engine.connect() if kind == "connection" else Session(engine) as connection:
        yield connection, lambda sql: connection.execute(sqlalchemy.text(sql)).scalar()
    engine.dispose()


@pytest.fixture(params=["psycopg", "connection", "session"])
def caller(request, url):
    with _caller(request.param, url) as made:
        yield made


@pytest.mark.parametrize("commit", [True, False])
def test_memory_ends_as_the_callers_transaction_does(store, caller, commit):
    connection, _ = caller
    inside = store.using(connection)
    inside.thread("t").add("one")
    inside.thread("t").add_many(["two", "three"])
    inside.facts.remember("booked")
    inside.contexts.save("plan", {})
    assert (inside.count(), len(inside.similar("one")), len(inside.facts.current())) == (3, 3, 1)
    assert store.count() == 0
    connection.commit() if commit else connection.rollback()
    assert (store.count(), len(store.facts.current()), len(store.contexts.history("plan"))) == (
        (3, 1, 1) if commit else (0, 0, 0)
    )
    inside.thread("t").add("in the next transaction")
    connection.commit()
    assert contents(store.messages(last=1)) == ["in the next transaction"]


def test_a_failed_call_leaves_the_transaction_and_its_settings_as_they_were(store, caller):
    connection, value = caller
    value("SELECT set_config('application_name', 'host', true)")
    thread = store.using(connection).thread("t")
    thread.add("kept", id="1")
    with pytest.raises(Conflict):
        thread.add_many(["lost", {"id": "1", "content": "other"}])
    assert [value(f"SHOW {name}") for name in ("application_name", "lock_timeout", "enable_seqscan")] == [
        "host",
        "0",
        "on",
    ]
    connection.commit()
    assert contents(store.messages()) == ["kept"]


@pytest.mark.usefixtures("one_server")
def test_another_writer_waits_for_the_thread_and_then_gets_a_conflict(store, url, namespace):
    impatient = with_settings(url, options="-c lock_timeout=100ms")
    with (
        psycopg.connect(url) as connection,
        pgmemory.connect(impatient, namespace=namespace, embedder=None) as other,
    ):
        store.using(connection).thread("t").add("held")
        for write in (lambda: other.thread("t").add("x"), lambda: other.thread("t").add_many(["x", "y"])):
            with pytest.raises(Conflict, match="lock timeout"):
                write()
        assert other.thread("elsewhere").add("x").seq == 1


def test_a_writer_with_no_timeout_of_its_own_still_gives_up(store, url):
    with psycopg.connect(url) as connection:
        store.using(connection).thread("t").add("held")
        with pytest.raises(Conflict, match="lock timeout"):
            store.thread("t").add("x")


def test_in_autocommit_each_call_stands_alone_unless_a_block_is_open(store, db):
    store.using(db).thread("t").add_many(["a", "b"])
    with db.transaction(force_rollback=True):
        store.using(db).thread("t").add("c")
    assert contents(store.messages()) == ["a", "b"]


def test_what_cannot_be_joined_is_explained(store, url):
    with pytest.raises(InvalidInput, match="psycopg 3 connection"):
        store.using(url)
    with psycopg.connect(url) as connection:
        with pytest.raises(psycopg.DataError):
            connection.execute("SELECT 1 / 0")
        with pytest.raises(Conflict, match="already failed"):
            store.using(connection).count()
    with pytest.raises(InvalidInput, match="closed"):
        store.using(connection).count()


def test_overlapping_calls_on_one_connection_lose_nothing(store, caller):
    connection, _ = caller

    async def overlap():
        threads = [store.aio.using(connection).thread("t") for _ in range(10)]
        calls = [call for t in threads for call in (t.add("x"), t.messages(), t.update("missing", role="x"))]
        await asyncio.gather(*calls, return_exceptions=True)

    asyncio.run(overlap())
    connection.commit()
    assert store.count() == 10


@contextmanager
def _in_latin1(connection):
    connection.execute("SET client_encoding = LATIN1")
    yield
    connection.execute("RESET client_encoding")


@contextmanager
def _copying(connection):
    with connection.cursor().copy("COPY orders FROM STDIN"):
        yield


@pytest.mark.parametrize(
    ("state", "named"),
    [(psycopg.Connection.pipeline, "pipeline mode"), (_in_latin1, "client_encoding"), (_copying, "busy")],
)
def test_a_connection_that_cannot_be_used_now_is_refused_and_keeps_its_work(store, url, state, named):
    with psycopg.connect(url) as connection:
        connection.execute("CREATE TEMP TABLE orders AS SELECT 1")
        thread = store.using(connection).thread("t")
        with state(connection):
            for call in (lambda: thread.add("Café"), thread.messages):
                with pytest.raises(InvalidInput, match=named):
                    call()
        thread.add("Café")
        assert connection.execute("TABLE orders").fetchall() == [(1,)]
    assert contents(store.messages()) == ["Café"]
