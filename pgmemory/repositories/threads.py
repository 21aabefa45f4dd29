"""Threads' own rows."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC
from typing import Any

from pgmemory.db.session import WRITE_SETTINGS, Row, Session
from pgmemory.errors import Conflict, NotFound
from pgmemory.models import checks, json_values
from pgmemory.models.results import ThreadInfo
from pgmemory.repositories.access import require_write_access
from pgmemory.repositories.scope import Scope
from pgmemory.search import fragments
from pgmemory.search.filters import OwnerFilters, given_filters, one_of

# The end of an upsert on a thread. It adopts an owner where it has none, and skips another user's thread.
ADOPT_OWNER = """user_id = coalesce(t.user_id, excluded.user_id),
        agent_id = coalesce(t.agent_id, excluded.agent_id)
    WHERE t.user_id IS NULL OR excluded.user_id IS NULL OR t.user_id = excluded.user_id"""

_THIS = "t.namespace = %(namespace)s AND t.id = %(thread_id)s"
_INFO = f"""t.id, t.kind, t.user_id, t.agent_id, t.title, t.metadata::text, t.last_seq, t.created_at, t.updated_at,
    (SELECT count(*) FROM pgmemory.messages m
     WHERE m.namespace = %(namespace)s AND m.thread_id = t.id AND {fragments.live()})"""

_SET = f"""
INSERT INTO pgmemory.threads AS t (namespace, id, user_id, agent_id, title, metadata)
VALUES (%(namespace)s, %(thread_id)s, %(owner)s, %(agent)s, %(title)s, coalesce(%(metadata)s::jsonb, '{{}}'))
ON CONFLICT (namespace, id) DO UPDATE SET
    title = CASE WHEN %(set_title)s THEN excluded.title ELSE t.title END,
    -- A MemoryProvider's mark stays, or other applications could recall the thread.
    metadata = coalesce(jsonb_set('{{}}', '{{application_id}}', t.metadata -> 'application_id'), '{{}}')
        || coalesce(%(metadata)s::jsonb, t.metadata),
    {ADOPT_OWNER}
RETURNING 1"""


@dataclass(frozen=True)
class ThreadKey:
    """A thread, and who is writing to it."""

    id: str
    user_id: str | None = None
    agent_id: str | None = None

    def params(self, scope: Scope) -> dict[str, Any]:
        return {
            "namespace": scope.namespace,
            "thread_id": self.id,
            "owner": self.user_id,
            "agent": self.agent_id,
        }

    def not_yours(self) -> Conflict:
        return Conflict(
            f"thread {self.id!r} belongs to another user than {self.user_id!r}; use another thread id, or "
            "open it with no user_id and give the message its own"
        )


class ThreadRepository:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def info(self, thread: ThreadKey) -> ThreadInfo:
        rows = self._scope.db.read(
            f"SELECT {_INFO} FROM pgmemory.threads t WHERE {_THIS}", thread.params(self._scope)
        )
        if not rows:
            raise NotFound(
                f"there is no thread {thread.id!r} in namespace {self._scope.namespace!r}; "
                "a thread is created by its first write"
            )
        return _read_info(rows[0])

    def keys(self, filters: Mapping[str, Any], limit: int | None, offset: int = 0) -> list[ThreadKey]:
        """Conversations, most recently active first."""
        return [
            ThreadKey(*row) for row in self._recent("t.id, t.user_id, t.agent_id", filters, limit, offset)
        ]

    def infos(self, filters: Mapping[str, Any], limit: int | None, offset: int = 0) -> list[ThreadInfo]:
        return [_read_info(row) for row in self._recent(_INFO, filters, limit, offset)]

    def set(self, thread: ThreadKey, changes: Mapping[str, Any]) -> None:
        """Replace the title, the metadata or both, creating the thread if need be."""
        title, metadata = changes.get("title"), None
        if "metadata" in changes:
            metadata = json_values.dump_jsonb(json_values.clean_object(changes["metadata"], "metadata"))
        params = thread.params(self._scope) | {
            "set_title": "title" in changes,
            "title": None if title is None else checks.text(title, "title", checks.MAX_METADATA_BYTES),
            "metadata": metadata,
        }
        if not self._scope.db.transaction(lambda session: session.write(_SET, params), idempotent=True):
            raise thread.not_yours()

    def delete(self, thread: ThreadKey) -> bool:
        def work(session: Session) -> bool:
            statement = f"DELETE FROM pgmemory.threads t WHERE {_THIS}"
            return self.lock(session, thread) and session.change(statement, thread.params(self._scope)) > 0

        return self._scope.db.transaction(work)

    def lock(self, session: Session, thread: ThreadKey) -> bool:
        """Take the thread's turn, if it exists. Every writer does so first, which rules out deadlocks."""
        self.bound_the_wait(session, thread)
        statement = f"SELECT user_id FROM pgmemory.threads t WHERE {_THIS} FOR NO KEY UPDATE"
        rows = session.read(statement, thread.params(self._scope))
        if not rows:
            require_write_access(session, self._scope.namespace)
        elif thread.user_id is not None and rows[0][0] not in (None, thread.user_id):
            raise thread.not_yours()
        return bool(rows)

    def bound_the_wait(self, session: Session, thread: ThreadKey) -> None:
        """Under Citus, repeat the transaction's settings on the worker, which is where it would wait."""
        if self._scope.within(session).is_sharded():
            statement = f"SELECT count(*), {WRITE_SETTINGS} FROM pgmemory.threads t WHERE {_THIS}"
            session.read(statement, thread.params(self._scope))

    def _recent(self, columns: str, filters: Mapping[str, Any], limit: int | None, offset: int) -> list[Row]:
        params: dict[str, Any] = {"namespace": self._scope.namespace, "limit": limit, "offset": offset}
        conditions = ["t.namespace = %(namespace)s", "t.kind = 'conversation'"]
        for name, value in given_filters(filters, OwnerFilters.__annotations__).items():
            conditions.append(one_of("t", name, value, params))
        statement = f"""
            SELECT {columns} FROM (
                SELECT * FROM pgmemory.threads t WHERE {" AND ".join(conditions)}
                ORDER BY t.updated_at DESC, t.id LIMIT %(limit)s::bigint OFFSET %(offset)s::bigint
            ) t ORDER BY t.updated_at DESC, t.id"""
        return self._scope.db.read(statement, params)


def _read_info(row: Row) -> ThreadInfo:
    id_, kind, user_id, agent_id, title, metadata, last_seq, created_at, updated_at, message_count = row
    return ThreadInfo(
        id=id_,
        kind=kind,
        user_id=user_id,
        agent_id=agent_id,
        title=title,
        metadata=json.loads(metadata),
        last_seq=last_seq,
        created_at=created_at.astimezone(UTC),
        updated_at=updated_at.astimezone(UTC),
        message_count=message_count,
    )
