"""A namespace, a user or a space as JSON records, from one snapshot. The registry gives the export's fields."""

from collections.abc import Generator
from dataclasses import dataclass

import psycopg
from psycopg.rows import tuple_row
from sqlalchemy import Table

from pgmemory.admin import users_rows
from pgmemory.admin.users_rows import BEGUN, HERE, IN_SPACE, THEIRS
from pgmemory.queries.base import fragments
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.facts.sources import AUTHORED
from pgmemory.queries.projects import Project
from pgmemory.schema import registry, tables
from pgmemory.transfer.storage.incoming import Assertion, Delivery, Spent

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
    _all("facts", THEIRS, users_rows.LEARNED, users_rows.STATED),
    _all("contexts", THEIRS),
)
_SPACE = _Rows(*(_all(table, IN_SPACE) for table in ("threads", "messages", "facts", "contexts")))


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
        WHERE {HERE} AND thread_id = m.thread_id AND seq = m.seq) d) END AS deliveries,
    CASE WHEN m.send_to <> '{{}}' THEN (
        SELECT json_agg(consumer ORDER BY consumer) FROM pgmemory.acknowledgements
        WHERE {HERE} AND thread_id = m.thread_id AND seq = m.seq) END AS acknowledged"""
# With their threads' ids, which an import may change. A message that is gone is null.
_RECALLED = f"""(
    SELECT (SELECT coalesce(jsonb_agg(CASE WHEN jsonb_typeof(memory) = 'string' THEN memory ELSE (
                SELECT jsonb_build_array(s.thread_id, s.id, s.created_at) FROM pgmemory.messages s
                WHERE s.id = memory ->> 1 AND s.namespace = %(namespace)s COLLATE "POSIX"
                  AND pgmemory._source_digest(s.thread_id, s.created_at) = memory ->> 0 LIMIT 1
            ) END ORDER BY rank), '[]')
            FROM jsonb_array_elements(memories) WITH ORDINALITY AS given (memory, rank))
    FROM pgmemory.recalls WHERE {HERE} AND thread_id = m.thread_id AND seq = m.seq) AS recalled"""

# A record for each thread in which the user was a guest or a consumer. It gives the thread's id and place.
# Only of a thread that the user began in a space does it give the title and the metadata.
_VISITED = f"""
    UNION ALL
    SELECT t.id, 0, CASE WHEN begun.id IS NULL THEN 'visited thread' ELSE 'thread' END,
    (SELECT row_to_json(r)::text FROM (
        SELECT 'thread' AS type, t.id, place.space_id, place.is_visitor, begun.author_id, begun.title,
            coalesce(begun.metadata, '{{}}') AS metadata, t.last_seq, t.created_at, t.updated_at,
            {_cursors("consumer = %(user_id)s")}) r)
    FROM (
        SELECT thread_id AS id, max(seq) AS last_seq, min(at) AS created_at, max(at) AS updated_at FROM (
            SELECT thread_id, seq, created_at AS at FROM ({_USER.messages}) m
            UNION ALL SELECT thread_id, seq, updated_at FROM pgmemory.cursors WHERE {HERE} AND consumer = %(user_id)s
            UNION ALL SELECT id, 0, created_at FROM pgmemory.threads WHERE {BEGUN}
        ) visits WHERE thread_id NOT IN ({users_rows.THEIR_THREADS}) GROUP BY thread_id) t
    JOIN pgmemory.threads place ON place.{HERE} AND place.id = t.id
    LEFT JOIN (SELECT * FROM pgmemory.threads WHERE {BEGUN}) begun ON begun.id = t.id"""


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
        SELECT 'message' AS type, {_fields(tables.messages, "m")}, {_DELIVERIES}, {_RECALLED}
            {_vectors("embeddings", "e.thread_id = m.thread_id AND e.seq = m.seq") if vectors else ""}) r)
    FROM ({chosen.messages}) m
) records ORDER BY thread_id, seq"""


def _facts(chosen: _Rows, vectors: bool) -> str:
    own = f"AND (f.space_id IS NULL OR {AUTHORED})" if chosen is _USER else ""
    return f"""
SELECT 'fact', row_to_json(r)::text FROM (
    SELECT 'fact' AS type, {_fields(tables.facts, "f")}, (
            SELECT coalesce(json_agg(a ORDER BY a.said_at, a.id), '[]') FROM (
                SELECT {", ".join(Assertion._fields)} FROM pgmemory.assertions a
                WHERE {HERE} AND fact_id = f.id {own}) a
        ) AS assertions
        {_vectors("fact_embeddings", "e.fact_id = f.id") if vectors else ""}
    FROM ({chosen.facts}) f
) r ORDER BY r.valid_from, r.valid_to, r.id"""


def _contexts(chosen: _Rows) -> str:
    return f"""
SELECT 'context', row_to_json(r)::text FROM (
    SELECT 'context' AS type, nullif(user_id, '') AS user_id, nullif(agent_id, '') AS agent_id, name, version, value,
           created_at, nullif(space_id, '') AS space_id
    FROM ({chosen.contexts}) c
) r ORDER BY r.space_id, CASE WHEN r.space_id IS NULL THEN r.user_id END, r.agent_id, r.name, r.version"""


# Also those that have expired, which the export leaves out.
_REMOVED = f"""
SELECT 'removed', json_build_object('type', 'removed', 'digests', json_agg(encode(digest, 'hex') ORDER BY digest))::text
FROM (SELECT digest, (row_number() OVER (ORDER BY digest) - 1) / 1000 AS line FROM (
    SELECT digest FROM pgmemory.removed_messages WHERE {HERE}
    UNION SELECT pgmemory._removal_digest(thread_id, id) FROM pgmemory.messages m
    WHERE {HERE} AND m.expires_at <= statement_timestamp() AND {fragments.conversation()}) gone) r
GROUP BY line ORDER BY line"""


def _spent(chosen: _Rows) -> str:
    owner = THEIRS if chosen is _USER else IN_SPACE if chosen is _SPACE else HERE
    # What has expired is left out of a namespace's export, and not of an owner's.
    return f"""
SELECT 'spent', row_to_json(r)::text FROM (
    SELECT 'spent' AS type, encode(digest, 'hex') AS digest, {", ".join(Spent._fields[1:])}
    FROM pgmemory.past_usage WHERE {owner}
    UNION ALL
    SELECT 'spent', encode(pgmemory._usage_digest(thread_id, id, created_at, usage), 'hex'),
           (created_at AT TIME ZONE 'UTC')::date, user_id, space_id,
           pgmemory._agent(role, sent_from, user_id, agent_id), model, coalesce(pgmemory._input_tokens(usage), 0),
           coalesce(pgmemory._output_tokens(usage), 0), coalesce(pgmemory._cached_tokens(usage), 0)
    FROM pgmemory.messages m
    WHERE {HERE} AND {chosen is _NAMESPACE} AND expires_at <= statement_timestamp() AND usage IS NOT NULL
      AND {fragments.conversation()}
) r ORDER BY r.day, r.digest"""


def _header(chosen: _Rows) -> str:
    used = f"""AND application_id IN (
        SELECT application_id FROM ({chosen.threads}) t UNION SELECT application_id FROM ({chosen.facts}) f)"""
    return f"""
SELECT 'header', json_build_object('language', {fragments.LANGUAGE}, 'retention', (
    SELECT json_build_object('days', retention_days, 'keep_facts', keeps_facts) FROM pgmemory.namespaces
    WHERE {HERE} AND retention_days IS NOT NULL AND {chosen is _NAMESPACE}
), 'projects', (
    SELECT coalesce(json_agg(p ORDER BY p.application_id), '[]') FROM (
        SELECT {", ".join(Project._fields)} FROM pgmemory.projects
        WHERE {HERE} {"" if chosen is _NAMESPACE else used}) p
))::text"""


def dump(scope: Scope, *, vectors: bool, threads_only: bool) -> Generator[tuple[str, str], None, None]:
    """(type, JSON) for the header's settings, then each thread and its messages, each fact and each context.

    For a user or a space, only what erasing would remove. Close the generator: it holds a connection.
    """
    owner = scope.owner
    chosen = _SPACE if owner.space_id else _USER if owner.user_id else _NAMESPACE
    statements = [_header(chosen), _threads(chosen, vectors), _facts(chosen, vectors), _contexts(chosen)]
    statements += [_spent(chosen), *([_REMOVED] if chosen is _NAMESPACE else [])]
    params = {"namespace": scope.namespace, "user_id": owner.user_id, "space_id": owner.space_id}
    with scope.pool.session(dedicated=True) as session:
        session.script(_BEGIN)
        cursor = psycopg.Cursor(session.connection, row_factory=tuple_row)
        for statement in statements[:2] if threads_only else statements:
            yield from cursor.stream(statement, params)
