"""A provider's agent and application: marking what it stores, and finding only that again."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pgmemory.agents.turns import PROVIDER_PREFIX
from pgmemory.db.session import Session
from pgmemory.errors import Conflict
from pgmemory.models.message import Message
from pgmemory.queries import fragments
from pgmemory.queries.facts import fact_filters
from pgmemory.queries.filters import Filters, message_filters
from pgmemory.queries.scope import Scope
from pgmemory.queries.threads import ThreadKey, ThreadRepository

# The application is in the thread's metadata. In a message's, it would make the message unequal to itself.
_APPLICATION = """(SELECT t.metadata ->> 'application_id' FROM pgmemory.threads t
    WHERE t.namespace = %(namespace)s AND t.id = m.thread_id)"""

_MARK_THREAD = """
UPDATE pgmemory.threads SET metadata = jsonb_build_object('application_id', %(application)s::text) || metadata
WHERE namespace = %(namespace)s AND id = %(thread_id)s RETURNING metadata ->> 'application_id'"""

_MARK_MESSAGES = f"""
UPDATE pgmemory.messages m SET agent_id = %(agent)s
WHERE {fragments.has_id("ANY(%(ids)b::text[])")} AND agent_id IS NULL"""


@dataclass(frozen=True)
class Audience:
    """In a user's scope it sees everything but what is another agent's or application's.

    In nobody's, it sees only what is marked with its own agent and application.
    """

    agent_id: str | None
    application_id: str | None

    def mark(self, scope: Scope, thread_id: str, message_ids: Sequence[str] = ()) -> None:
        """Fill in the marks that the thread and these messages lack. It is a Conflict if it is another's."""
        params = self._params(scope) | {"thread_id": thread_id, "ids": list(message_ids)}

        def work(session: Session) -> None:
            ThreadRepository(scope).create_and_lock(session, ThreadKey(thread_id, self.agent_id))
            if self.application_id and session.write(_MARK_THREAD, params)[0][0] != self.application_id:
                raise Conflict(
                    f"thread {thread_id!r} belongs to another application than {self.application_id!r}; "
                    "use another thread id"
                )
            if message_ids and self.agent_id:
                session.change(f"{_MARK_MESSAGES} AND {scope.owner.rows('m')}", params)

        scope.db.transaction(work, idempotent=True)

    def threads_holding(self, scope: Scope, messages: Sequence[Message]) -> list[str]:
        """The conversations in which one of these messages is stored, and is nobody else's."""
        if not messages:
            return []
        # Ids are unique only within a thread; with its time as well, it is the very message.
        statement = f"""
            SELECT DISTINCT m.thread_id
            FROM unnest(%(ids)b::text[], %(times)s::timestamptz[]) AS wanted (id, created_at)
            JOIN pgmemory.messages m
              ON m.id = wanted.id AND m.namespace = %(namespace)s AND m.created_at = wanted.created_at
            WHERE {fragments.live()} AND {fragments.conversation()} AND {scope.owner.messages}
              AND NOT starts_with(m.thread_id, '{PROVIDER_PREFIX}')
              AND (m.agent_id <> %(agent)s OR {_APPLICATION} <> %(application)s) IS NOT TRUE"""
        wanted = {"ids": [m.id for m in messages], "times": [m.created_at for m in messages]}
        return [thread_id for (thread_id,) in scope.db.read(statement, self._params(scope) | wanted)]

    def messages(self, scope: Scope, *, within: str | None, outside: str | None) -> Filters:
        """The messages that it may recall: those `within` one thread, or `outside` one, if given."""
        filters = message_filters(scope.namespace, scope.owner, self._indexed(scope), within)
        conditions = ["m.role NOT IN ('system', 'developer')", *self._conditions(scope, "m", _APPLICATION)]
        if outside is not None:
            conditions.append("m.thread_id <> %(outside)s")
        return filters.narrowed("role", " AND ".join(conditions), outside=outside, **self._params(scope))

    def facts(self, scope: Scope, *, within: str | None) -> tuple[str, dict[str, Any]]:
        """A condition on the current facts that it may recall, and its parameters."""
        where, params = fact_filters(scope.namespace, scope.owner, self._indexed(scope))
        conditions = [where, *self._conditions(scope, "f", "f.metadata ->> 'application_id'")]
        if within is not None:
            conditions.append("f.source_thread_id = %(within)s")
        return " AND ".join(conditions), params | self._params(scope) | {"within": within}

    def _indexed(self, scope: Scope) -> dict[str, str | None]:
        return {"agent_id": self.agent_id} if scope.owner.user_id is None else {}

    def _conditions(self, scope: Scope, alias: str, application: str) -> list[str]:
        # Comparing with what is unmarked gives NULL, which passes only if there is a user to go by.
        passes = "IS TRUE" if scope.owner.user_id is None else "IS NOT FALSE"
        conditions = []
        if self.agent_id is not None:
            conditions.append(f"({alias}.agent_id = %(agent)s) {passes}")
        if self.application_id is not None:
            conditions.append(f"({application} = %(application)s) {passes}")
        return conditions

    def _params(self, scope: Scope) -> dict[str, Any]:
        return scope.params | {"agent": self.agent_id, "application": self.application_id}
