"""Servers that crash, connections that are cut and clients that die."""

import itertools
import os
import signal
import socket
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psycopg
import pytest
import sqlalchemy

import pgmemory
from benchmarks.speed.relay import Relay
from pgmemory import Message, Unavailable
from pgmemory.embedded import EmbeddedServer
from pgmemory.embedded.binaries import installed_bin
from tests.production.servers import Cluster, run_sql
from tests.support import contents, start_python, wait_until, with_settings

BATCH = 5
OURS = """FROM pg_stat_activity
WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()"""


@contextmanager
def writers(store):
    """Four threads that write single messages and batches. Gives a function that waits for them to get on."""
    acknowledged, stop = [], threading.Event()

    def write(writer):
        for turn in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
            name = f"{writer}-{turn}"
            try:
                store.thread(f"t{writer % 2}").add_many([name] * (BATCH if turn % 2 else 1))
                acknowledged.append(name)
            except Unavailable:
                pass

    def get_on():
        goal = len(acknowledged) + 30
        wait_until(lambda: len(acknowledged) > goal or [task.result() for task in tasks if task.done()])

    with ThreadPoolExecutor(4) as pool:
        tasks = [pool.submit(write, writer) for writer in range(4)]
        try:
            get_on()
            yield get_on
        finally:
            stop.set()
    for task in tasks:
        task.result()
    assert_whole(store, acknowledged)


def assert_whole(store, acknowledged):
    stored = Counter(contents(store.messages()))
    assert set(acknowledged) <= set(stored)
    assert stored == {name: BATCH if int(name.split("-")[1]) % 2 else 1 for name in stored}
    assert store.sql("SELECT count(*) FROM pgmemory.embeddings") == [{"count": stored.total()}]


@pytest.fixture(scope="module")
def fragile(scratch):
    with Cluster(scratch(), installed_bin()).created() as running:
        yield running


def test_writes_survive_crashes_of_the_server(fragile, embedder):
    with (
        pgmemory.connect(fragile.url("crashes", create=True), embedder=embedder) as store,
        writers(store) as get_on,
    ):
        for _ in range(3):
            fragile.crash()
            fragile.start()
            get_on()


def test_an_open_store_is_unavailable_while_its_server_is_down_and_then_works(fragile):
    with pgmemory.connect(fragile.url("outage", create=True), embedder=None) as store:
        store.thread("t").add("before")
        fragile.crash()
        try:
            with pytest.raises(Unavailable, match="server is up"):
                store.thread("t").add("during")
        finally:
            fragile.start()
        store.thread("t").add("after")
        assert contents(store.messages()) == ["before", "after"]


def test_an_open_store_revives_its_embedded_server(folder, embedder):
    server = EmbeddedServer(folder)
    with pgmemory.connect(folder, embedder=embedder) as store:
        with writers(store) as get_on:
            killed = server.status().pid
            os.kill(killed, signal.SIGKILL)
            wait_until(lambda: server.status().pid not in (None, killed))
            get_on()
        count = store.count()
        server.stop()
        assert store.count() == count


def test_writes_survive_terminated_backends(store, db):
    with writers(store) as get_on:
        for _ in range(10):
            assert db.execute(f"SELECT pg_terminate_backend(pid) {OURS}").fetchall()
            get_on()


KILLED = f"""
    import itertools, sys, pgmemory
    from tests.support import WordEmbedder
    thread = pgmemory.connect(sys.argv[1], namespace=sys.argv[2], embedder=WordEmbedder()).thread("t")
    for turn in itertools.count():
        thread.add_many([name := f"{{sys.argv[3]}}-{{turn}}"] * ({BATCH} if turn % 2 else 1))
        print(name, flush=True)
"""


def test_killed_clients_leave_no_half_batch_and_no_lock(store, db):
    clients = [start_python(KILLED, store.url, store.namespace, number) for number in range(3)]
    acknowledged = []
    try:
        for client in clients:
            acknowledged += [client.stdout.readline().strip() for _ in range(10)]
        # With the vectors held up, whoever has the thread is in the middle of a write.
        with db.transaction():
            db.execute("LOCK pgmemory.embeddings")
            wait_until(
                lambda: run_sql(store.url, f"SELECT count(*) = 3 {OURS} AND wait_event_type = 'Lock'")[0][0]
            )
            for client in clients:
                client.kill()
    finally:
        for client in clients:
            client.kill()
            acknowledged += client.communicate()[0].split()
    wait_until(lambda: not run_sql(store.url, f"SELECT 1 {OURS} AND state <> 'idle'"))
    store.thread("t").add("9-0")
    assert_whole(store, acknowledged)


def test_the_server_ends_a_transaction_whose_client_froze(store):
    """The store sets a limit for each transaction unless there is one, and repeats the work if it thaws."""
    setting = "SELECT current_setting('idle_in_transaction_session_timeout') AS idle"
    assert store.sql(setting) == [{"idle": "1min"}]
    pauses = [0, 0.5]

    def work(session):
        session.script("INSERT INTO pgmemory.namespaces (namespace) VALUES ('once')")
        time.sleep(pauses.pop() if pauses else 0)

    impatient = with_settings(store.url, options="-c idle_in_transaction_session_timeout=200")
    with pgmemory.connect(impatient, embedder=None) as other:
        other._scope.pool.transaction(work, idempotent=True)
    assert pauses == []
    assert store.sql("SELECT namespace FROM pgmemory.namespaces") == [{"namespace": "once"}]


@pytest.fixture
def relay(url):
    with closing(Relay(url)) as relay:
        yield relay


def test_a_write_whose_acknowledgement_is_lost_is_stored_once(relay, embedder):
    with pgmemory.connect(relay.url, embedder=embedder) as store:
        thread = store.thread("t")
        relay.lose = b"SELECT 1"
        assert thread.add("single").seq == 1
        assert relay.lose is None
        relay.lose = b"COMMIT"
        assert [message.seq for message in thread.add_many(["a"] * 20)] == list(range(2, 22))
        assert relay.lose is None
        relay.lose = b"SELECT 2"
        assert [message.seq for message in thread.add_many(["b", "c"])] == [22, 23]
        assert relay.lose is None
        assert contents(thread.messages()) == ["single", *["a"] * 20, "b", "c"]


def test_a_pop_whose_acknowledgement_is_lost_is_not_repeated(relay):
    with pgmemory.connect(relay.url, embedder=None) as store:
        thread = store.thread("t")
        thread.add_many(["a", "b", "c"])
        relay.lose = b"COMMIT"
        with pytest.raises(Unavailable, match="may or may not"):
            thread.pop()
        assert contents(thread.messages()) == ["a", "b"]


def test_the_wait_for_a_silent_host_is_bounded(relay):
    with pgmemory.connect(relay.url, embedder=None) as store, store._scope.pool.session() as session:
        assert session.connection.info.get_parameters()["connect_timeout"] == "5"
        with socket.socket(fileno=os.dup(session.connection.fileno())) as wire:
            assert wire.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
            assert wire.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL) == 5
            if hasattr(socket, "TCP_USER_TIMEOUT"):
                assert wire.getsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT) == 25_000


def test_a_pool_of_one_outlives_its_backend_and_is_never_left_in_a_transaction(url, db, embedder):
    engine = sqlalchemy.create_engine(
        "postgresql+psycopg://",
        creator=lambda: psycopg.connect(url),
        pool_size=1,
        max_overflow=0,
        pool_timeout=5,
    )
    store = pgmemory.connect(engine, embedder=embedder)
    thread = store.thread("t")
    for call in (
        lambda: thread.add(Message("hotel")),
        lambda: thread.add_many(["a", "b"]),
        thread.messages,
        lambda: thread.window(last=1),
        lambda: store.similar("hotel"),
        lambda: store.search("hotel"),
        lambda: store.sql("SELECT 1"),
        lambda: list(thread.follow("reader", timeout=0)),
        store.maintain,
    ):
        assert db.execute(f"SELECT pg_terminate_backend(pid, 10000) {OURS}").fetchall() == [(True,)]
        assert call()
        assert db.execute(f"SELECT state {OURS}").fetchall() == [("idle",)]
    engine.dispose()
