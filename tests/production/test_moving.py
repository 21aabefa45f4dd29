"""Backing up, restoring, and moving from the embedded server to another, by the manual's commands."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import pgmemory
from pgmemory.embedded import EmbeddedServer
from pgmemory.repositories.keys import ApiKeys
from tests.manual import example
from tests.production.servers import run_sql
from tests.production.workload import (
    fill,
    hold_a_lease,
    read_everything,
    search_the_large_thread,
    write_everything,
)
from tests.support import WordEmbedder, with_settings

EMBEDDER = WordEmbedder(dimensions=16)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    server = EmbeddedServer(tmp_path_factory.mktemp("moving") / "memory")
    try:
        with pgmemory.connect(server.folder, embedder=EMBEDDER) as store:
            write_everything(store)
            hold_a_lease(store.url, "default")
            ApiKeys(store).create("default", None, read_only=False, name=None)
            fill(store.with_namespace("large"))
            store.maintain(all_namespaces=True)
        yield server
    finally:
        server.stop()


def shell(commands, source, new_url):
    path = os.pathsep.join(
        [str(source.program("pg_dump").parent), str(Path(sys.executable).parent), os.defpath]
    )
    done = subprocess.run(
        ["bash", "-euc", commands],
        cwd=source.folder.parent,
        env=os.environ | {"PATH": path, "NEW_URL": new_url},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def everything(url):
    tables = [
        name for (name,) in run_sql(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'pgmemory'")
    ]
    rows = {
        name: sorted(
            run_sql(with_settings(url, options="-c TimeZone=UTC"), f"SELECT t::text FROM pgmemory.{name} t")
        )
        for name in tables
    }
    assert all(rows.values())
    return rows, sorted(run_sql(url, "SELECT indexdef FROM pg_indexes WHERE schemaname = 'pgmemory'"))


@pytest.mark.parametrize("target", ["cluster", "cluster_17"])
def test_a_dump_restores_every_row_index_and_policy_for_a_plain_role(source, target, request, command):
    cluster = request.getfixturevalue(target)
    if not run_sql(cluster.url(), "SELECT FROM pg_settings WHERE name = 'transaction_timeout'"):
        pytest.skip("a dump of the embedded server needs PostgreSQL 17, as the manual says")
    new = cluster.url("restored", create=True)
    if not run_sql(source.start(), "SELECT 1 FROM pg_roles WHERE rolname = 'moved_tenant'"):
        run_sql(source.start(), "CREATE ROLE moved_tenant")
    command(source.folder, "grant", "moved_tenant", "--namespace", "default")
    run_sql(new, "CREATE EXTENSION vector; CREATE ROLE mover LOGIN; CREATE ROLE moved_tenant LOGIN")
    run_sql(new, "GRANT CREATE ON DATABASE restored TO mover")
    as_owner = with_settings(new, user="mover")

    shell(example("sh", "pg_restore"), source, as_owner)
    assert everything(new) == everything(source.start())
    command(as_owner, "grant", "moved_tenant", "--namespace", "default")
    with pgmemory.connect(with_settings(new, user="moved_tenant"), embedder=EMBEDDER, migrate=False) as store:
        read_everything(store)
        assert store.with_namespace("large").count() == 0
    with pgmemory.connect(as_owner, namespace="large", embedder=EMBEDDER) as store:
        search_the_large_thread(store)
        assert not any(store.maintain().values())
        assert store.thread("large").add("next").seq == store.count()


def test_export_and_import_move_a_store_to_where_pgvector_is_in_another_schema(source, empty_url):
    run_sql(empty_url, "CREATE SCHEMA extensions; CREATE EXTENSION vector SCHEMA extensions")
    shell(example("sh", "pgmemory export --url"), source, empty_url)
    with pgmemory.connect(empty_url, embedder=EMBEDDER) as store:
        read_everything(store)
