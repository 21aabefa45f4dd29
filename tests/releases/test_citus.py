"""A store that version 0.2 had distributed is upgraded. It runs only where PGMEMORY_TEST_URL names a Citus cluster."""

import uuid

import pytest

import pgmemory
from tests.production.servers import run_sql
from tests.production.test_upgrade_from_0_2 import CONNECT, WRITE, assert_kept, carry_on, rows
from tests.releases.support import release
from tests.support import WordEmbedder, finish, with_settings

UNMEASURED = """
SELECT DISTINCT result FROM run_command_on_shards('pgmemory.summaries',
    $$SELECT attstattarget FROM pg_attribute WHERE attrelid = '%s'::regclass AND attname = 'earlier'$$)"""


@pytest.fixture
def new_cluster(url, on_citus):
    """A new database on the coordinator and its workers."""
    if not on_citus:
        pytest.skip("needs Citus")
    name = f"pgmemory_test_{uuid.uuid4().hex}"
    nodes = run_sql(url, "SELECT nodename, nodeport FROM pg_dist_node ORDER BY groupid")
    servers = [with_settings(url, host=host, port=port) for host, port in nodes]
    for server in servers:
        run_sql(server, f"CREATE DATABASE {name}")
        run_sql(with_settings(server, dbname=name), "CREATE EXTENSION citus")
    coordinator = with_settings(url, dbname=name)
    run_sql(coordinator, "SELECT citus_set_coordinator_host(%s, %s)", nodes[0])
    for worker in nodes[1:]:
        run_sql(coordinator, "SELECT citus_add_node(%s, %s)", worker)
    yield coordinator
    for server in servers:
        run_sql(server, f"DROP DATABASE {name} WITH (FORCE)")


def test_a_distributed_store_is_upgraded_whole(new_cluster, tmp_path):
    previous = release("58d7573", tmp_path)
    finish(previous("-m", "pgmemory", "distribute", "--url", new_cluster))
    finish(previous("-c", CONNECT + WRITE, new_cluster, tmp_path / "export.jsonl"))
    before = rows(new_cluster)
    with pgmemory.connect(new_cluster, namespace="acme", embedder=WordEmbedder()) as store:
        assert_kept(before, rows(new_cluster))
        carry_on(store)
    assert run_sql(new_cluster, UNMEASURED) == [("0",)]
