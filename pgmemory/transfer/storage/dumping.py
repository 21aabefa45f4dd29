"""A namespace or one user as JSON records, from one snapshot. The registry gives the fields of the export format."""

from collections.abc import Generator
from dataclasses import dataclass

import psycopg
from psycopg.rows import tuple_row
from sqlalchemy import Table

from pgmemory.admin import users_rows
from pgmemory.admin.users_rows import HERE, THEIRS
from pgmemory.queries.base import fragments
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.indexing.namespaces import NamespaceQueries
from pgmemory.schema import registry, tables
from pgmemory.transfer.storage.incoming import Assertion, Delivery

# The timeouts would end an export that is merely large, or whose reader is slow.
_BEGIN = """
BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
SET LOCAL TimeZone = 'UTC'; SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0"""


@dataclass(frozen=True)
class _Rows:
    """For each kind of record, a query for the rows to write."""

    threads: str
    messages: str
    facts: str
    contexts: str


def _all(table: str, *conditions: str) -> str:
    return " UNION ALL ".join(f"SELECT * FROM pgmemory.{table} WHERE {each}" for each in conditions)


_NAMESPACE = _Rows(
    _all("threads", HERE),
    _all("messages", f"{HERE} AND {fragments.live('messages')}"),
    _all("facts", f"{HERE} AND {fragments.live('facts')}"),
    _all("contexts", HERE),
)
# A user's export includes expired rows that have not been swept, since the database still holds them.
_USER = _Rows(
    _all("threads", THEIRS),
    _all("messages", THEIRS, users_rows.OWNERLESS, users_rows.COPIES),
    _all("facts", THEIRS, users_rows.LEARNED),
    _all("contexts", THEIRS),
)


def _fields(table: Table, alias: str) -> str:
    return ", ".join(f"{alias}.{name}" for name in registry.exported_columns(table))


def _vectors(table: str, same_key: str) -> str:
    return f""", (
        SELECT coalesce(json_agg(v ORDER BY v.model, v.chunk), '[]') FROM (
            SELECT e.model, e.chunk, e.embedding::text::json AS embedding FROM pgmemory.{table} e
            WHERE e.{HERE} AND {same_key}) v) AS vectors"""


def _cursors(where: str = "true") -> str:
    return f"""(
        SELECT coalesce(json_agg(c ORDER BY c.consumer), '[]') FROM (
            SELECT consumer, seq, updated_at FROM pgmemory.cursors WHERE {HERE} AND thread_id = t.id AND {where}) c
        ) AS cursors"""


def _of_thread(table: str, name: str, columns: str) -> str:
    return f"""(
        SELECT row_to_json(c) FROM (SELECT {columns} FROM pgmemory.{table} WHERE {HERE} AND thread_id = t.id) c
        ) AS {name}"""


# Only a message with addressees can have deliveries.
_DELIVERIES = f"""CASE WHEN m.send_to <> '{{}}' THEN (
    SELECT json_agg(d ORDER BY d.consumer) FROM (
        SELECT {", ".join(Delivery._fields)} FROM pgmemory.deliveries
        WHERE {HERE} AND thread_id = m.thread_id AND seq = m.seq) d) END AS deliveries"""

# A record for each thread in which the user was a guest or a consumer. It gives nothing of the thread but its id.
_VISITED = f"""
    UNION ALL
    SELECT t.id, 0, 'visited thread', (SELECT row_to_json(r)::text FROM (
        SELECT 'thread' AS type, t.id, t.last_seq, t.created_at, t.updated_at, {_cursors("consumer = %(user_id)s")}) r)
    FROM (
        SELECT thread_id AS id, max(seq) AS last_seq, min(at) AS created_at, max(at) AS updated_at FROM (
            SELECT thread_id, seq, created_at AS at FROM ({_USER.messages}) m
            UNION ALL SELECT thread_id, seq, updated_at FROM pgmemory.cursors WHERE {HERE} AND consumer = %(user_id)s
        ) visits WHERE thread_id NOT IN ({users_rows.THEIR_THREADS}) GROUP BY thread_id) t"""


def _threads(chosen: _Rows, vectors: bool) -> str:
    return f"""
SELECT type, record FROM (
    SELECT t.id AS thread_id, 0::bigint AS seq, 'thread' AS type, (SELECT row_to_json(r)::text FROM (
        SELECT 'thread' AS type, {_fields(tables.threads, "t")}, {_cursors()},
            {_of_thread("learning", "learning", "learned_through, edited, is_rebuilding")},
            {_of_thread("summaries", "summary", "content, from_seq, through_seq, updated_at")}) r) AS record
    FROM ({chosen.threads}) t
    {_VISITED if chosen is _USER else ""}
    UNION ALL
    SELECT m.thread_id, m.seq, 'message', (SELECT row_to_json(r)::text FROM (
        SELECT 'message' AS type, {_fields(tables.messages, "m")}, {_DELIVERIES}
            {_vectors("embeddings", "e.thread_id = m.thread_id AND e.seq = m.seq") if vectors else ""}) r)
    FROM ({chosen.messages}) m
) records ORDER BY thread_id, seq"""


def _facts(chosen: _Rows, vectors: bool) -> str:
    return f"""
SELECT 'fact', row_to_json(r)::text FROM (
    SELECT 'fact' AS type, {_fields(tables.facts, "f")}, (
            SELECT coalesce(json_agg(a ORDER BY a.said_at, a.id), '[]') FROM (
                SELECT {", ".join(Assertion._fields)} FROM pgmemory.assertions WHERE {HERE} AND fact_id = f.id) a
        ) AS assertions
        {_vectors("fact_embeddings", "e.fact_id = f.id") if vectors else ""}
    FROM ({chosen.facts}) f
) r ORDER BY r.valid_from, r.valid_to, r.id"""


def _contexts(chosen: _Rows) -> str:
    return f"""
SELECT 'context', row_to_json(r)::text FROM (
    SELECT 'context' AS type, nullif(user_id, '') AS user_id, nullif(agent_id, '') AS agent_id, name, version, value,
           created_at
    FROM ({chosen.contexts}) c
) r ORDER BY r.user_id, r.agent_id, r.name, r.version"""


def dump(
    scope: Scope, user_id: str | None, *, vectors: bool, threads_only: bool
) -> Generator[tuple[str, str], None, None]:
    """("language", its name), then (type, JSON) for each thread and its messages, each fact and each context.

    With a user, only what erasing them would remove. Close the generator: it holds a connection.
    """
    chosen = _NAMESPACE if user_id is None else _USER
    statements = [_threads(chosen, vectors), _facts(chosen, vectors), _contexts(chosen)]
    with scope.pool.session(dedicated=True) as session:
        session.script(_BEGIN)
        yield "language", NamespaceQueries(scope.within(session)).language()
        cursor = psycopg.Cursor(session.connection, row_factory=tuple_row)
        for statement in statements[:1] if threads_only else statements:
            yield from cursor.stream(statement, {"namespace": scope.namespace, "user_id": user_id})
