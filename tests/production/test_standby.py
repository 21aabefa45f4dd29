"""A store on a streaming replica."""

import pytest

import pgmemory
from pgmemory import Unavailable
from tests.production.servers import Cluster, run_sql
from tests.production.workload import fill, read_everything, search_the_large_thread, write_everything
from tests.support import WordEmbedder, contents, wait_until, with_settings


@pytest.fixture(scope="module")
def standby(scratch, cluster_17):
    with Cluster(scratch(), cluster_17.programs).following(cluster_17) as running:
        yield running


def caught_up(primary, standby):
    [(position,)] = run_sql(primary.url(), "SELECT pg_current_wal_lsn()")
    wait_until(lambda: run_sql(standby.url(), "SELECT pg_last_wal_replay_lsn() >= %s", [position])[0][0])


def test_on_postgresql_17_a_primary_and_its_standby_serve_every_read(cluster_17, standby, command):
    embedder = WordEmbedder(dimensions=16)
    with pgmemory.connect(cluster_17.url("reads", create=True), embedder=embedder) as primary:
        assert primary.sql("SELECT version()")[0]["version"].startswith("PostgreSQL 17.")
        write_everything(primary)
        read_everything(primary)
        fill(primary.with_namespace("large"))
        primary.maintain(all_namespaces=True)
        search_the_large_thread(primary.with_namespace("large"))
        caught_up(cluster_17, standby)

        with pgmemory.connect(standby.url("reads"), embedder=embedder, language="simple") as replica:
            read_everything(replica)
            search_the_large_thread(replica.with_namespace("large", language="english"))
            for write in (
                lambda: replica.thread("trip").add("x"),
                lambda: replica.thread("trip").add_many(["x", "y"]),
                lambda: replica.facts.remember("x", user_id="ana"),
                lambda: replica.erase(user_id="ana"),
                lambda: list(replica.thread("trip").follow("new", timeout=0)),
                replica.maintain,
            ):
                with pytest.raises(Unavailable, match="write to the primary"):
                    write()
            primary.thread("later").add("news")
            wait_until(replica.thread("later").count)
    assert "read-only standby" in command(standby.url("reads"), "doctor")


def test_a_standby_without_the_schema_points_to_the_primary(cluster_17, standby):
    cluster_17.url("bare", create=True)
    caught_up(cluster_17, standby)
    with pytest.raises(Unavailable, match="primary"):
        pgmemory.connect(standby.url("bare"))


def test_an_open_store_follows_a_failover(scratch, cluster_17):
    with (
        Cluster(scratch(), cluster_17.programs).created() as old,
        Cluster(scratch(), cluster_17.programs).following(old) as new,
    ):
        both = with_settings(old.url(), host=f"{new.folder},{old.folder}", target_session_attrs="read-write")
        with pgmemory.connect(both, embedder=None) as store:
            store.thread("t").add("before")
            caught_up(old, new)
            old.crash()
            new.promote()
            store.thread("t").add("after")
            assert contents(store.messages()) == ["before", "after"]
