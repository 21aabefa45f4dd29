"""Removing a user, or a whole namespace, from every table in one transaction."""

from collections import Counter
from typing import Any, TypedDict

from pgmemory.admin.users_rows import COPIES, HERE, LEARNED, OWNERLESS, THEIR_THREADS, THEIRS
from pgmemory.db.session import Session
from pgmemory.queries.base.access import require_write_access
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.facts.learning_state import NO_FAILURE
from pgmemory.queries.indexing.words import WordStatistics
from pgmemory.schema import registry

# Writers take a thread's row before its messages, and so does this; in one order, against another erase.
_LOCK_THREADS = "SELECT id FROM pgmemory.threads WHERE {where} ORDER BY id FOR UPDATE"
_TOUCHED = f"({THEIRS}) OR ({HERE} AND id IN (SELECT thread_id FROM pgmemory.messages WHERE {THEIRS}))"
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
_LOCKED = f"{THEIRS} AND id = ANY(%(locked)b::text[])"
_DELETE_EMPTIED = f"""
DELETE FROM pgmemory.threads t WHERE {_LOCKED}
AND NOT EXISTS (SELECT FROM pgmemory.messages m WHERE m.namespace = %(namespace)s AND m.thread_id = t.id)"""
# What other users said in the thread is theirs, so it stays, in a thread that no longer says whose it was.
_DISOWN = f"UPDATE pgmemory.threads SET user_id = NULL, title = NULL, metadata = '{{}}' WHERE {_LOCKED}"
_MAY_REVOKE = "SELECT has_table_privilege('pgmemory.api_keys', 'DELETE')"


class Erased(TypedDict):
    """How many rows `erase()` removed. Their vectors and cursors went with them."""

    threads: int
    messages: int
    facts: int
    contexts: int


def erase(scope: Scope, user_id: str | None) -> Erased:
    """Erase the user; with None, the namespace. Their keys go too, unless the user is asking or the role may not."""
    is_operator, scope = not scope.owner.restricted, scope.unrestricted
    params: dict[str, Any] = {"namespace": scope.namespace, "user_id": user_id}

    def work(session: Session) -> Erased:
        def run(statement: str) -> int:
            return session.change(statement, params)

        def delete(table: str, where: str) -> int:
            return run(f"DELETE FROM pgmemory.{table} WHERE {where}")

        require_write_access(session, scope.namespace)
        words = WordStatistics(scope.within(session))
        had_counts = words.purge()
        locked = session.read(_LOCK_THREADS.format(where=HERE if user_id is None else _TOUCHED), params)
        params["locked"] = [thread_id for (thread_id,) in locked]
        deleted: Counter[str] = Counter()
        if user_id is not None:
            deleted["facts"] = delete("facts", LEARNED)
            delete("summaries", f"{HERE} AND thread_id IN ({THEIR_THREADS})")
            run(_FORGET_ERRORS)
            run(_UNNAME_SOURCE)
            run(_UNNAME_ASSERTIONS)
            deleted["messages"] = delete("messages", COPIES) + delete("messages", OWNERLESS)
        for entry in registry.TABLES:
            name = entry.table.name
            if name == "api_keys" and not (is_operator and session.read(_MAY_REVOKE, {})[0][0]):
                continue
            if user_id is None:
                deleted[name] += delete(name, HERE)
            elif name == "threads":
                deleted[name] += run(_DELETE_EMPTIED) + run(_DISOWN)
            elif entry.owner:
                deleted[name] += delete(name, f"{HERE} AND {entry.owner} = %(user_id)s")
        if user_id is not None and had_counts:
            words.refresh()  # anew, since they may hold words of messages that the user deleted earlier
        return Erased(
            threads=deleted["threads"],
            messages=deleted["messages"],
            facts=deleted["facts"],
            contexts=deleted["contexts"],
        )

    return scope.db.transaction(work)
