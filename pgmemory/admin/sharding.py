"""Sharding the tables by namespace on Citus."""

from pgmemory.db.pool import Pool
from pgmemory.errors import Unavailable
from pgmemory.schema import locks, tables

_LOCK = f"SELECT {locks.acquire(locks.MIGRATION)}"
_IS_DISTRIBUTED = (
    "SELECT FROM pg_dist_partition WHERE logicalrelid = %(table)s::regclass AND partmethod = 'h'"
)
_DISTRIBUTE = "SELECT create_distributed_table(%(table)s::regclass, 'namespace', colocate_with => %(with)s)"
_FREE_LOCAL_COPY = "SELECT truncate_local_data_after_distributing_table(%(table)s::regclass)"


def distribute(pool: Pool) -> list[str]:
    """Shard every table that is not sharded yet, all or none, and name them. Writers wait meanwhile."""
    with pool.session(dedicated=True) as session:
        if not pool.sharded:
            raise Unavailable(
                "this database has no Citus; connect to a Citus coordinator, where an administrator has run "
                "CREATE EXTENSION citus and added the workers"
            )
        # One connection for each worker: with several, Citus cannot copy tables that have foreign keys.
        session.script(
            "BEGIN; SET LOCAL statement_timeout = 0; SET LOCAL citus.multi_shard_modify_mode = sequential; "
            f"SET LOCAL citus.enable_unsafe_triggers = on; {_LOCK}"  # ours stay within one namespace
        )
        # Parents first, and all on the same shards, so that a namespace's rows are on one node.
        # A key is looked up before its namespace is known, so the keys stay on the coordinator.
        names = [table.fullname for table in tables.metadata.sorted_tables if table is not tables.api_keys]
        done = [name for name in names if not session.read(_IS_DISTRIBUTED, {"table": name})]
        for name in done:
            session.read(_DISTRIBUTE, {"table": name, "with": "none" if name == names[0] else names[0]})
        for name in done:
            session.read(_FREE_LOCAL_COPY, {"table": name})
        session.script("COMMIT")
    return done
