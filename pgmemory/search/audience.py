"""Which of an owner's rows a recall may give."""

from dataclasses import dataclass, replace
from typing import Any

from pgmemory.models.message import INSTRUCTION_ROLES
from pgmemory.queries.base.fragments import RECALLABLE
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.filters.filters import Filters, message_filters

# The application is the thread's. A message has none of its own.
_APPLICATION = """(
    SELECT t.application_id FROM pgmemory.threads t WHERE t.namespace = %(namespace)s AND t.id = m.thread_id)"""
_IN_VISIT = """m.thread_id = %(visit)s AND (
    SELECT t.is_visitor FROM pgmemory.threads t WHERE t.namespace = %(namespace)s AND t.id = %(visit)s)"""


@dataclass(frozen=True, kw_only=True)
class Audience:
    """It sees everything but what is another agent's or application's.

    Of the general rows, it sees only those that are marked with its own agent and application.
    """

    agent_id: str | None
    application_id: str | None
    unmarked: bool  # with no user, it also sees what has no agent or application
    # Only this thread, the facts that came from it, and the pinned ones that came from none.
    within: str | None
    outside: str | None  # no message of this thread

    @property
    def params(self) -> dict[str, Any]:
        return {
            "agent": self.agent_id,
            "application": self.application_id,
            "within": self.within,
            "outside": self.outside,
        }

    def messages(self, scope: Scope) -> Filters:
        conditions = [f"m.role NOT IN {INSTRUCTION_ROLES}", RECALLABLE, *self.marks_of_messages(scope)]
        if self.outside is not None:
            conditions.append("m.thread_id <> %(outside)s")
        if self.within is not None and scope.owner.spaces:  # the thread may be in one of them
            filters = message_filters(scope.namespace, scope.owner, {"thread_id": self.within})
        else:
            filters = message_filters(scope.namespace, scope.owner, {}, self.within)
        if self.agent_id is not None and self._needs_marks(scope) and not scope.owner.spaces:
            or_visit = " OR m.thread_id = %(visit)s" if scope.owner.visit else ""
            filters = filters.narrowed("agent_id", f"(m.agent_id = %(agent)s{or_visit})")  # for its index
            if not or_visit:
                hashed = tuple(
                    f"{each} AND agent_hash = pgmemory._filter_hash(%(agent)s)" for each in filters.hashed
                )
                filters = replace(filters, hashed=hashed)
        return filters.narrowed("role", " AND ".join(conditions), **self.params)

    def facts(self, scope: Scope) -> list[str]:
        """Conditions on `f`."""
        conditions = self._marks(scope, "f", "f.application_id", "f.visitor_thread_id IS NOT NULL")
        return conditions + [
            "coalesce(f.visitor_thread_id = %(within)s, f.source_thread_id = %(within)s, f.pinned)"
        ] * (self.within is not None)

    def marks_of_messages(self, scope: Scope) -> list[str]:
        return self._marks(scope, "m", _APPLICATION, _IN_VISIT)

    def _marks(self, scope: Scope, alias: str, application: str, of_visit: str) -> list[str]:
        """`of_visit` says that a row is the visitor's own."""
        # Comparing with what is unmarked gives NULL, which passes only if the row has an owner to go by.
        unmarked = "true"
        if self._needs_marks(scope):
            owned = f"({alias}.space_id IS NOT NULL OR {of_visit})"
            unmarked = owned if scope.owner.is_searching else "false"
        tests = {
            f"{alias}.agent_id = %(agent)s": self.agent_id,
            f"{application} = %(application)s": self.application_id,
        }
        return [f"coalesce({test}, {unmarked})" for test, value in tests.items() if value is not None]

    def _needs_marks(self, scope: Scope) -> bool:
        return scope.owner.user_id is None and scope.owner.space_id is None and not self.unmarked
