"""Whose memory a provider holds: marking what it stores, and finding only that again."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pgmemory.agents.turns import PROVIDER_PREFIX
from pgmemory.db.session import Session
from pgmemory.errors import Conflict
from pgmemory.models.message import Message
from pgmemory.repositories.scope import Scope
from pgmemory.repositories.threads import ADOPT_OWNER, ThreadKey
from pgmemory.search import fragments
from pgmemory.search.fact_search import fact_filters
from pgmemory.search.filters import Filters, message_filters

# The application is in the thread's metadata. In a message's, it would make the message unequal to itself.
_APPLICATION = """(SELECT t.metadata ->> 'application_id' FROM pgmemory.threads t
    WHERE t.namespace = %(namespace)s AND t.id = m.thread_id)"""

_CLAIM_THREAD = f"""
INSERT INTO pgmemory.threads AS t (namespace, id, user_id, agent_id, metadata)
VALUES (%(namespace)s, %(thread_id)s, %(owner)s, %(agent)s,
    jsonb_strip_nulls(jsonb_build_object('application_id', %(application)s::text)))
ON CONFLICT (namespace, id) DO UPDATE SET metadata = excluded.metadata || t.metadata, {ADOPT_OWNER}
RETURNING metadata ->> 'application_id'"""

_CLAIM_MESSAGES = f"""
UPDATE pgmemory.messages m SET user_id = coalesce(user_id, %(owner)s), agent_id = coalesce(agent_id, %(agent)s)
WHERE {fragments.has_id("ANY(%(ids)b::text[])")}
  AND (user_id IS NULL AND %(owner)s::text IS NOT NULL OR agent_id IS NULL AND %(agent)s::text IS NOT NULL)"""

# Ids are unique only within a thread; with its time as well, it is the very message.
_HOLDERS = f"""
SELECT m.thread_id
FROM unnest(%(ids)b::text[], %(times)s::timestamptz[]) AS wanted (id, created_at)
JOIN pgmemory.messages m ON m.id = wanted.id AND m.namespace = %(namespace)s AND m.created_at = wanted.created_at
WHERE {fragments.live()} AND {fragments.conversation()} AND NOT starts_with(m.thread_id, '{PROVIDER_PREFIX}')
  AND (m.user_id <> %(owner)s OR m.agent_id <> %(agent)s OR {_APPLICATION} <> %(application)s) IS NOT TRUE
ORDER BY m.thread_id"""


@dataclass(frozen=True)
class Owner:
    """With a user, it sees what is that user's, unless it is another agent's or application's.

    With none, it sees what is no user's and is marked with its own agent and application.
    """

    user_id: str | None
    agent_id: str | None
    application_id: str | None

    def claim(self, scope: Scope, thread_id: str, message_ids: Sequence[str] = ()) -> None:
        """Fill in the owners that the thread and these messages lack. It is a Conflict if it is another's."""
        key = ThreadKey(thread_id, self.user_id, self.agent_id)
        params = self._params(scope) | {"thread_id": thread_id, "ids": list(message_ids)}

        def work(session: Session) -> None:
            claimed = session.write(_CLAIM_THREAD, params)
            if not claimed:
                raise key.not_yours()
            if self.application_id not in (None, claimed[0][0]):
                raise Conflict(
                    f"thread {thread_id!r} belongs to another application than {self.application_id!r}; "
                    "use another thread id"
                )
            if message_ids:
                session.change(_CLAIM_MESSAGES, params)

        scope.db.transaction(work, idempotent=True)

    def threads_holding(self, scope: Scope, messages: Sequence[Message]) -> list[str]:
        """The conversations in which one of these messages is stored, and is nobody else's."""
        if not messages:
            return []
        wanted = {"ids": [m.id for m in messages], "times": [m.created_at for m in messages]}
        return [thread_id for (thread_id,) in scope.db.read(_HOLDERS, self._params(scope) | wanted)]

    def messages(self, scope: Scope, *, within: str | None, outside: str | None) -> Filters:
        """The messages that it may recall: those `within` one thread, or `outside` one, if given."""
        base = message_filters(scope.namespace, self._indexed(), within)
        conditions = [base.conditions, "m.role NOT IN ('system', 'developer')"]
        conditions += self._conditions("m", _APPLICATION, one_thread=within is not None)
        if outside is not None:
            conditions.append("m.thread_id <> %(outside)s")
        params = base.params | self._params(scope) | {"outside": outside}
        return Filters(" AND ".join(conditions), params, base.given | {"role"})

    def facts(self, scope: Scope, *, within: str | None) -> tuple[str, dict[str, Any]]:
        """A condition on the current facts that it may recall, and its parameters."""
        where, params = fact_filters(scope.namespace, self._indexed())
        conditions = [where, *self._conditions("f", "f.metadata ->> 'application_id'", one_thread=False)]
        if within is not None:
            conditions.append("f.source_thread_id = %(within)s")
        return " AND ".join(conditions), params | self._params(scope) | {"within": within}

    def _indexed(self) -> dict[str, str | None]:
        return {"agent_id": self.agent_id} if self.user_id is None else {"user_id": self.user_id}

    def _conditions(self, alias: str, application: str, *, one_thread: bool) -> list[str]:
        conditions = []
        if self.user_id is None and not one_thread:
            conditions.append(f"{alias}.user_id IS NULL")
        # Comparing with what is unmarked gives NULL, which passes only if there is a user to go by.
        passes = "IS TRUE" if self.user_id is None else "IS NOT FALSE"
        if self.agent_id is not None:
            conditions.append(f"({alias}.agent_id = %(agent)s) {passes}")
        if self.application_id is not None:
            conditions.append(f"({application} = %(application)s) {passes}")
        return conditions

    def _params(self, scope: Scope) -> dict[str, Any]:
        return {
            "namespace": scope.namespace,
            "owner": self.user_id,
            "agent": self.agent_id,
            "application": self.application_id,
        }
