"""Upkeep of what makes a search fast: the signatures, the schema's indexes, and the visibility map."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from sqlalchemy import Index, MetaData
from sqlalchemy.schema import CreateIndex

from pgmemory.db import cancel
from pgmemory.db.pool import Pool
from pgmemory.db.session import HalfVec, Row, Session
from pgmemory.errors import Unavailable, logger
from pgmemory.queries.base import rows
from pgmemory.queries.base.scope import Scope
from pgmemory.schema import locks, tables

SIGN_BATCH = 1000

_LACKING = "dimensions > 0 AND (signature IS NULL OR user_hash IS NULL)"
UNSIGNED = f'FROM pgmemory.embeddings WHERE namespace = %(namespace)s COLLATE "POSIX" AND {_LACKING}'
_LOCK_UNSIGNED = f"""
SELECT ctid::text, thread_id, seq, CASE WHEN signature IS NULL THEN {{schema}}.halfvec_send(embedding) END
FROM pgmemory.embeddings
WHERE namespace = %(namespace)s AND (thread_id, seq) >= (%(thread_id)s, %(seq)s::bigint) AND {_LACKING}
ORDER BY thread_id, seq LIMIT (SELECT %(batch)s::int) FOR NO KEY UPDATE SKIP LOCKED"""
# By physical address, as in bulk.in_batches. A trigger fills in the hashes.
_SIGN = """
UPDATE pgmemory.embeddings SET user_hash = NULL, signature = coalesce(signature,
    ('x' || (%(signatures)b::text[])[array_position((SELECT %(rows)b::text[]::tid[]), ctid)])::varbit)
WHERE namespace = %(namespace)s COLLATE "POSIX" AND ctid = ANY((SELECT %(rows)b::text[]::tid[])::tid[])"""

_INDEXES = """
SELECT c.relname::text, i.indisvalid FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
WHERE c.relnamespace = 'pgmemory'::regnamespace"""
_OWNS_TABLES = (
    "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = 'pgmemory.embeddings'::regclass"
)
# A killed client's build goes on in the server, so that is waited for too.
_TRY_LOCK = f"""
BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = 0;
SELECT {locks.try_acquire(locks.INDEX_BUILDS)} AND NOT EXISTS (
    SELECT FROM pg_stat_progress_create_index JOIN pg_class ON oid = relid
    WHERE datname = current_database() AND relnamespace = 'pgmemory'::regnamespace)"""
_NO_STATISTICS = "ALTER INDEX pgmemory.{} ALTER COLUMN {} SET STATISTICS 0"
_PATIENCE = "SET statement_timeout = 0; SET lock_timeout = '5min'"

# A scan of the index of signatures visits the table for each row on a page that VACUUM has not seen.
_NEEDS_VACUUM = """
SELECT pg_has_role(relowner, 'USAGE') AND NOT pg_is_in_recovery() AND pages - relallvisible > 100 + pages / 10
FROM pg_class, LATERAL (SELECT pg_relation_size(oid) / current_setting('block_size')::int) size (pages)
WHERE oid = 'pgmemory.embeddings'::regclass"""


def count_unsigned(scope: Scope) -> int:
    """How many of the namespace's vectors lack a signature or their hashes, and so slow its searches."""
    return int(scope.db.read(f"SELECT count(*) {UNSIGNED}", {"namespace": scope.namespace})[0][0])


def sign(scope: Scope) -> Iterator[int]:
    """Give those vectors what they lack, committing batch by batch, and yield each batch's size."""
    params = {"namespace": scope.namespace, "thread_id": "", "seq": 0, "batch": SIGN_BATCH}

    def work(session: Session) -> list[Row]:
        batch = session.read(_LOCK_UNSIGNED.format(schema=session.vector.schema), params)
        signed = rows.signed([(address, vector and HalfVec(vector)) for address, _, _, vector in batch])
        values = {
            "rows": [row[0] for row in signed],
            "signatures": [row[-1] and row[-1].hex_digits() for row in signed],
        }
        session.change(_SIGN, params | values)
        return batch

    while batch := scope.db.transaction(work, idempotent=True):
        yield len(batch)
        _, params["thread_id"], params["seq"], _ = batch[-1]


def build_missing(pool: Pool) -> tuple[int, int]:
    """Build, without blocking anybody, the indexes that a migration left out because their table was large.

    Counts those built, and the invalid ones that were dropped first, which an interrupted build leaves.
    """
    if not _missing(pool):
        return 0, 0
    if not pool.read(_OWNS_TABLES, {})[0][0]:
        logger.warning("Only the owner of pgmemory's tables can build indexes; run maintain as that role.")
        return 0, 0
    with _alone(pool) as session:
        missing = _missing(pool)  # another maintain() may have built them meanwhile
        for index, _ in missing:
            try:
                _build(pool, session, index)
            except psycopg.Error as error:
                # Parallel workers meet in dynamic shared memory, of which a container has 64 MB.
                if error.diag.source_file not in ("dsm_impl.c", "dsm.c", "dsa.c"):
                    raise
                if not pool.prepare:  # behind a pooler, the setting would reach other clients
                    raise Unavailable(
                        "the server has too little shared memory to build an index in parallel; run maintain on "
                        "a direct URL, where it falls back to one process"
                    ) from error
                session.script("SET max_parallel_maintenance_workers = 0")
                _build(pool, session, index)
    return len(missing), sum(invalid for _, invalid in missing)


def vacuum(pool: Pool) -> None:
    """After a large load, do at once what autovacuum would do later."""
    if pool.read(_NEEDS_VACUUM, {})[0][0]:
        with _patient(pool) as session:
            # In parallel it would reserve up to maintenance_work_mem of shared memory: all that a container has.
            session.script(
                "VACUUM (ANALYZE, SKIP_LOCKED, TRUNCATE false, PARALLEL 0) pgmemory.embeddings, pgmemory.messages"
            )


def _build(pool: Pool, session: Session, index: Index) -> None:
    session.script(f"DROP INDEX CONCURRENTLY IF EXISTS pgmemory.{index.name}")  # a failed build leaves one
    declared = tables.metadata.tables[index.table.fullname].indexes if index.table is not None else ()
    private = [n for each in declared if each.name == index.name for n in each.info.get(tables.PRIVATE, ())]
    index.dialect_kwargs["postgresql_concurrently"] = True
    session.script(str(CreateIndex(index).compile(dialect=pool.target.engine.dialect)))
    for column in private:
        session.script(_NO_STATISTICS.format(index.name, column))


def _missing(pool: Pool) -> list[tuple[Index, bool]]:
    """A copy of each declared index that only serves speed and is not usable, and whether an invalid one exists."""
    valid: dict[str, bool] = dict(pool.read(_INDEXES, {}))
    return [
        (index, index.name in valid)
        for table in tables.metadata.sorted_tables
        if not all(valid.get(str(index.name)) for index in table.indexes)
        for index in table.to_metadata(MetaData()).indexes
        if not (index.unique or valid.get(str(index.name)))
    ]


@contextmanager
def _alone(pool: Pool) -> Iterator[Session]:
    """A connection on which nobody else is building indexes: two concurrent builds would deadlock.

    A concurrent build cannot run in a transaction, and a pooler rules out a session's lock, so a second
    connection holds the lock. It polls, since a build waits for every statement older than itself.
    """
    with pool.session(dedicated=True) as guard:
        while not guard.script(_TRY_LOCK)[0][0]:
            guard.script("ROLLBACK")
            cancel.sleep(0.2)
        with _patient(pool) as session:
            yield session


@contextmanager
def _patient(pool: Pool) -> Iterator[Session]:
    with pool.session(dedicated=True) as session:
        if pool.prepare:  # no pooler, so the settings end with this connection
            session.script(_PATIENCE)
        yield session
