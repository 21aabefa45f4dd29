"""Writing many rows at once."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import psycopg

from pgmemory.db.session import Params, Row, Session
from pgmemory.db.translate import cause_of, is_about_a_row
from pgmemory.embedders.vectors import Floats
from pgmemory.errors import logger
from pgmemory.models.message import Message
from pgmemory.queries.base import fragments, rows
from pgmemory.queries.base.scope import Scope
from pgmemory.schema import tables

# Each column, and the type in whose binary form COPY sends it. JSON is sent as text.
_MESSAGE = {
    "namespace": "text",
    "thread_id": "text",
    "seq": "int8",
    "language": "text",
    "user_id": "text",
    "agent_id": "text",
    "space_id": "text",
    "expires_at": "timestamptz",
    "metadata": "text",
    "usage": "text",
    "is_edited": "bool",
    "is_forgotten": "bool",
    "former_facts": "text",
    "id": "text",
    "content": "text",
    "role": "text",
    "cause_by": "text",
    "sent_from": "text",
    "send_to": "text[]",
    "instruct_content": "text",
    "tool_calls": "text",
    "tool_call_id": "text",
    "is_error": "bool",
    "parts": "text",
    "model": "text",
    "payload": "text",
    "created_at": "timestamptz",
}
_AS_GIVEN = list(_MESSAGE)[13:]
_JSONB_VERSION = "\x01"
EMBEDDING = {
    "namespace": "text",
    "thread_id": "text",
    "seq": "int8",
    "model": "text",
    "dimensions": "int4",
    "chunk": "int4",
    "embedding": "bytea",
    "signature": "bytea",
}
# Keeps an INSERT under psycopg's limit of 65,535 parameters, and quick to parse.
_ROWS_PER_INSERT = 100

_SETTINGS = f"SELECT {fragments.LANGUAGE}, row_security_active('pgmemory.messages')"


def insert_messages(
    scope: Scope, session: Session, entries: Sequence[tuple[Message, Mapping[str, Any], Floats | None]]
) -> None:
    """Insert messages whose thread_id and seq are settled, each with its rows.message_values and vectors."""
    [(language, row_security)] = session.read(_SETTINGS, {"namespace": scope.namespace})
    # PostgreSQL refuses COPY to a role under row security.
    load, jsonb_prefix = (insert_rows, "") if row_security else (Session.copy, _JSONB_VERSION)
    namespace = scope.namespace
    message_rows = [
        (
            namespace, m.thread_id, m.seq, language, m.user_id, m.agent_id, m.space_id, m.expires_at,
            jsonb_prefix + values["metadata"], values["usage"] and jsonb_prefix + values["usage"],
            values.get("is_edited", False), values.get("is_forgotten", False),
            values.get("former_facts") and jsonb_prefix + values["former_facts"], *[values[name] for name in _AS_GIVEN],
        )
        for m, values, _ in entries
    ]  # fmt: skip
    load(session, "pgmemory.messages", _MESSAGE, message_rows)
    vector_rows = [
        (namespace, m.thread_id, m.seq, scope.require_encoder().name, *vector)
        for m, _, vectors in entries
        for vector in rows.vector_values(vectors)
    ]
    if vector_rows:
        load(session, "pgmemory.embeddings", EMBEDDING, rows.signed(vector_rows))


def insert_rows(
    session: Session, table: str, columns: Iterable[str], values: Sequence[Sequence[Any]], ending: str = ""
) -> None:
    """INSERT, many rows to a statement. Strings and vectors take the types of their columns."""
    names = list(columns)
    for start in range(0, len(values), _ROWS_PER_INSERT):
        part = values[start : start + _ROWS_PER_INSERT]
        params = {
            f"{name}_{i}": value for i, row in enumerate(part) for name, value in zip(names, row, strict=True)
        }
        tuples = ", ".join(f"({', '.join(f'%({name}_{i})s' for name in names)})" for i in range(len(part)))
        session.change(f"INSERT INTO {table} ({', '.join(names)}) VALUES {tuples} {ending}", params)


def in_batches(scope: Scope, change: str, table: str, where: str, size: int, params: Params) -> Iterator[int]:
    """Apply `change` (a DELETE FROM, or an UPDATE with its SET) to the namespace's rows that pass `where`.

    It commits each batch, yields its size, and skips rows that are locked, so it waits for no writer.
    Rows that an application's own foreign key or trigger holds are left as they are, with a warning.
    """
    key = ", ".join(column.name for column in tables.metadata.tables[table].primary_key)
    # The inner SELECT hides the length of `held`. If the planner sees a long list, it scans the list for each row.
    lock = f"""
        SELECT ctid::text, ROW({key})::text, {key} FROM {table}
        WHERE namespace = %(namespace)s AND {where}
          AND ROW({key})::text NOT IN (SELECT unnest((SELECT %(held)b::text[])))
        LIMIT {size} FOR UPDATE SKIP LOCKED"""
    # Rows are found by ctid, and the namespace is in a collation that no index has, so this is never planned as a join:
    # if the planner underestimates the rows, a join takes quadratic time.
    statement = f"""
        {change} WHERE namespace = %(namespace)s COLLATE "POSIX"
        AND ctid = ANY((SELECT %(rows)b::text[]::tid[])::tid[]) RETURNING {key}"""
    params = {**params, "namespace": scope.namespace}
    held: dict[str, str] = {}

    def work(session: Session) -> tuple[int, dict[str, str]]:
        batch = session.read(lock, {**params, "held": list(held)})

        def apply(part: list[Row]) -> set[Row]:
            return set(session.read(statement, {**params, "rows": [row[0] for row in part]}))

        left = change_rows(session, apply, batch)
        return len(batch) - len(left), left

    while any(outcome := scope.db.transaction(work, idempotent=True)):
        changed, left = outcome
        held |= left
        if changed:
            yield changed
    warn_of_held(scope, table, "deleted" if change.startswith("DELETE") else "updated", held)


def warn_of_held(scope: Scope, table: str, done: str, held: Mapping[str, str]) -> None:
    if held:
        logger.warning(
            "%d row(s) of %s in namespace %r could not be %s, and maintain() will try again. The first is %s: %s",
            len(held),
            table,
            scope.namespace,
            done,
            *next(iter(held.items())),
        )


def change_rows(session: Session, apply: Callable[[list[Row]], set[Row]], batch: list[Row]) -> dict[str, str]:
    """Change as many of these locked rows (ctid, key as text, *key) as can be. `apply` gives the keys that it changed.

    Gives the key of each row that refused, and why.
    """
    if not batch:
        return {}
    # A deferred constraint would fail the whole batch at commit.
    session.script("SET CONSTRAINTS ALL IMMEDIATE; SAVEPOINT batch")
    try:
        changed = apply(batch)
    except psycopg.Error as error:
        if not is_about_a_row(error):
            raise
        session.script("ROLLBACK TO batch; RELEASE batch")
        if len(batch) == 1:
            return {batch[0][1]: cause_of(error)}
        first = change_rows(session, apply, batch[: len(batch) // 2])
        return first | change_rows(session, apply, batch[len(batch) // 2 :])
    session.script("RELEASE batch")
    return {row[1]: "a trigger, rule or policy skipped it" for row in batch if row[2:] not in changed}
