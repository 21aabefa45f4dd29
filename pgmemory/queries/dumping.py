"""A namespace as JSON records, from one snapshot. The registry gives the fields of the export format."""

from collections.abc import Generator

import psycopg
from psycopg.rows import tuple_row
from sqlalchemy import Table

from pgmemory.queries import fragments
from pgmemory.queries.incoming import Assertion
from pgmemory.queries.namespaces import NamespaceRepository
from pgmemory.queries.scope import Scope
from pgmemory.schema import registry, tables

# The timeouts would end an export that is merely large, or whose reader is slow.
_BEGIN = """
BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
SET LOCAL TimeZone = 'UTC'; SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0"""


def _fields(table: Table, alias: str) -> str:
    return ", ".join(f"{alias}.{name}" for name in registry.exported_columns(table))


def _vectors(table: str, same_key: str) -> str:
    return f""", (
        SELECT coalesce(json_agg(v ORDER BY v.model, v.chunk), '[]') FROM (
            SELECT e.model, e.chunk, e.embedding::text::json AS embedding FROM pgmemory.{table} e
            WHERE e.namespace = %(namespace)s AND {same_key}) v) AS vectors"""


def _threads(vectors: bool) -> str:
    return f"""
SELECT type, record FROM (
    SELECT t.id AS thread_id, 0::bigint AS seq, 'thread' AS type, (SELECT row_to_json(r)::text FROM (
        SELECT 'thread' AS type, {_fields(tables.threads, "t")}, (
                SELECT coalesce(json_agg(c ORDER BY c.consumer), '[]') FROM (
                    SELECT consumer, seq, updated_at FROM pgmemory.cursors
                    WHERE namespace = %(namespace)s AND thread_id = t.id) c) AS cursors) r) AS record
    FROM pgmemory.threads t WHERE t.namespace = %(namespace)s
    UNION ALL
    SELECT m.thread_id, m.seq, 'message', (SELECT row_to_json(r)::text FROM (
        SELECT 'message' AS type, {_fields(tables.messages, "m")}
            {_vectors("embeddings", "e.thread_id = m.thread_id AND e.seq = m.seq") if vectors else ""}) r)
    FROM pgmemory.messages m WHERE m.namespace = %(namespace)s AND {fragments.live()}
) records ORDER BY thread_id, seq"""


def _facts(vectors: bool) -> str:
    return f"""
SELECT 'fact', row_to_json(r)::text FROM (
    SELECT 'fact' AS type, {_fields(tables.facts, "f")}, (
            SELECT coalesce(json_agg(a ORDER BY a.said_at, a.id), '[]') FROM (
                SELECT {", ".join(Assertion._fields)} FROM pgmemory.assertions
                WHERE namespace = %(namespace)s AND fact_id = f.id) a) AS assertions
        {_vectors("fact_embeddings", "e.fact_id = f.id") if vectors else ""}
    FROM pgmemory.facts f WHERE f.namespace = %(namespace)s AND {fragments.live("f")}
) r ORDER BY r.valid_from, r.valid_to, r.id"""


_CONTEXTS = """
SELECT 'context', row_to_json(r)::text FROM (
    SELECT 'context' AS type, nullif(user_id, '') AS user_id, name, version, value, created_at
    FROM pgmemory.contexts WHERE namespace = %(namespace)s
) r ORDER BY r.user_id, r.name, r.version"""


def dump(scope: Scope, *, vectors: bool, threads_only: bool) -> Generator[tuple[str, str], None, None]:
    """("language", its name), then (type, JSON) for each thread and its messages, each fact and each context.

    Close the generator: it holds a connection.
    """
    statements = [_threads(vectors)] if threads_only else [_threads(vectors), _facts(vectors), _CONTEXTS]
    with scope.pool.session(dedicated=True) as session:
        session.script(_BEGIN)
        yield "language", NamespaceRepository(scope.within(session)).language()
        cursor = psycopg.Cursor(session.connection, row_factory=tuple_row)
        for statement in statements:
            yield from cursor.stream(statement, {"namespace": scope.namespace})
