"""Removing a user, a space or a whole namespace, from every table in one transaction."""

from collections import Counter
from typing import Any, TypedDict

from pgmemory.admin.users_rows import BEGUN, COPIES, HERE, IN_SPACE, LEARNED, OWNERLESS, THEIR_THREADS, THEIRS
from pgmemory.db.session import Session
from pgmemory.queries.base.access import require_write_access
from pgmemory.queries.base.owner import Owner
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.facts.chains import Chains
from pgmemory.queries.facts.learning_state import NO_FAILURE, Progress
from pgmemory.queries.indexing.words import WordStatistics
from pgmemory.schema import registry

# Writers take a thread's row before its messages, and so does this; in one order, against another erase.
_LOCK_THREADS = "SELECT id FROM pgmemory.threads WHERE {where} ORDER BY id FOR UPDATE"
_TOUCHED = f"({{0}}) OR ({{1}}) OR ({HERE} AND id IN (SELECT thread_id FROM pgmemory.messages WHERE {{0}}))"
# A space's summaries tell of all its authors.
_FIRST_IN_SPACES = (
    f"SELECT thread_id, min(seq) FROM pgmemory.messages WHERE {THEIRS} AND space_id IS NOT NULL GROUP BY 1"
)
_LEAVE_KEYS = f"""
UPDATE pgmemory.api_keys SET spaces = array_remove(spaces, %(space_id)s::text)
WHERE {HERE} AND %(space_id)s::text = ANY(spaces)"""
# Another user's fact stays, and no longer says where it came from.
_FROM_THEM = (
    f"source_user_id = %(user_id)s OR source_user_id IS NULL AND source_thread_id IN ({THEIR_THREADS})"
)
_UNNAME_SOURCE = f"""
UPDATE pgmemory.facts SET source_user_id = NULL, source_thread_id = NULL, source_message_id = NULL
WHERE {HERE} AND ({_FROM_THEM})"""
_UNNAME_ASSERTIONS = f"""
UPDATE pgmemory.assertions
SET source_user_id = NULL, source_thread_id = NULL, source_message_id = NULL, source_seq = NULL
WHERE {HERE} AND ({_FROM_THEM})"""
# A learner's error can quote them.
_FORGET_ERRORS = (
    f"UPDATE pgmemory.learning SET {NO_FAILURE} WHERE {HERE} AND thread_id = ANY(%(locked)b::text[])"
)

# A thread that the user starts meanwhile comes after the erasure, and stays theirs.
_LOCKED = f"({THEIRS} OR {BEGUN}) AND id = ANY(%(locked)b::text[])"
_DELETE_EMPTIED = f"""
DELETE FROM pgmemory.threads t WHERE {_LOCKED}
AND NOT EXISTS (SELECT FROM pgmemory.messages m WHERE m.namespace = %(namespace)s AND m.thread_id = t.id)"""
# What other users said in the thread is theirs, so it stays, in a thread that no longer says whose it was.
_DISOWN = f"""
UPDATE pgmemory.threads SET user_id = NULL, author_id = NULL, title = NULL, metadata = '{{}}' WHERE {_LOCKED}"""
_MAY_REVOKE = "SELECT has_table_privilege('pgmemory.api_keys', %(privilege)s)"


class Erased(TypedDict):
    """How many rows `erase()` removed. Their vectors and cursors went with them."""

    threads: int
    messages: int
    facts: int
    contexts: int


def erase(scope: Scope, owner: Owner) -> Erased:
    """Erase the owner's user or space; for the operator, the namespace.

    Keys go too, or lose the space, unless it is the user or the space that asks, or the role may not change keys.
    """
    is_operator, scope = not scope.owner.restricted, scope.unrestricted

    def work(session: Session) -> Erased:
        require_write_access(session, scope.namespace)
        words = WordStatistics(scope.within(session))
        had_counts = words.purge()
        erasure = _Erasure(session, scope.namespace, owner, is_operator)
        (erasure.user if owner.user_id else erasure.space if owner.space_id else erasure.namespace)()
        if owner.restricted and had_counts:
            words.refresh()  # anew, since they may hold words of messages that were deleted earlier
        deleted = erasure.deleted
        return Erased(
            threads=deleted["threads"],
            messages=deleted["messages"],
            facts=deleted["facts"],
            contexts=deleted["contexts"],
        )

    return scope.db.transaction(work)


class _Erasure:
    def __init__(self, session: Session, namespace: str, owner: Owner, is_operator: bool) -> None:
        self._session, self._is_operator = session, is_operator
        self._params: dict[str, Any] = {
            "namespace": namespace,
            "user_id": owner.user_id,
            "space_id": owner.space_id,
        }
        self.deleted: Counter[str] = Counter()

    def namespace(self) -> None:
        self._lock(HERE)
        for entry in registry.TABLES:
            self._delete(entry.table.name, HERE)

    def space(self) -> None:
        self._lock(_TOUCHED.format(IN_SPACE, "false"))
        for entry in registry.TABLES:
            if "space_id" in entry.table.columns:
                self._delete(entry.table.name, IN_SPACE)
        if self._may_change_keys("UPDATE"):
            self._run(_LEAVE_KEYS)

    def user(self) -> None:
        session, namespace = self._session, self._params["namespace"]
        self._lock(_TOUCHED.format(THEIRS, BEGUN))
        self.deleted["facts"] += Chains(session, namespace).erase_author(self._params["user_id"])
        self._delete("facts", LEARNED)
        self._delete("summaries", f"{HERE} AND thread_id IN ({THEIR_THREADS})")
        for thread_id, seq in session.read(_FIRST_IN_SPACES, self._params):
            Progress(namespace, thread_id).take_back(session, seq)
        for statement in (_FORGET_ERRORS, _UNNAME_SOURCE, _UNNAME_ASSERTIONS):
            self._run(statement)
        self._delete("messages", COPIES)
        self._delete("messages", OWNERLESS)
        for entry in registry.TABLES:
            if entry.table.name == "threads":
                self.deleted["threads"] += self._run(_DELETE_EMPTIED) + self._run(_DISOWN)
            elif entry.owner:
                self._delete(entry.table.name, f"{HERE} AND {entry.owner} = %(user_id)s")

    def _lock(self, where: str) -> None:
        locked = self._session.read(_LOCK_THREADS.format(where=where), self._params)
        self._params["locked"] = [thread_id for (thread_id,) in locked]

    def _delete(self, table: str, where: str) -> None:
        if table != "api_keys" or self._may_change_keys("DELETE"):
            self.deleted[table] += self._run(f"DELETE FROM pgmemory.{table} WHERE {where}")

    def _may_change_keys(self, privilege: str) -> bool:
        return self._is_operator and self._session.read(_MAY_REVOKE, {"privilege": privilege})[0][0]

    def _run(self, statement: str) -> int:
        return self._session.change(statement, self._params)
