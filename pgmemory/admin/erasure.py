"""Removing a user, a space or a whole namespace, from every table in one transaction."""

from collections import Counter
from typing import Any, TypedDict
from uuid import uuid4

from sqlalchemy import Table

from pgmemory.admin.users_rows import BEGUN, COPIES, HERE, IN_SPACE, LEARNED, OWNERLESS, THEIR_THREADS, THEIRS
from pgmemory.db.session import Session
from pgmemory.queries import spending
from pgmemory.queries.base.access import require_write_access
from pgmemory.queries.base.fragments import ITEMS_PREFIX
from pgmemory.queries.base.owner import Owner
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.facts.chains import Chains
from pgmemory.queries.facts.holding import FactOwner, hold_namespace
from pgmemory.queries.facts.sources import AUTHORED, IS_SOURCE, owners_of, said_where
from pgmemory.queries.indexing.words import WordStatistics, forget_words
from pgmemory.queries.messages.taking_back import Copies, Facts, take_back
from pgmemory.schema import registry, tables

# Writers take a thread's row before its messages, and so does this; in one order, against another erase.
_LOCK_THREADS = "SELECT id FROM pgmemory.threads WHERE {where} ORDER BY kind, id FOR UPDATE"
_TOUCHED = f"({{0}}) OR ({{1}}) OR ({HERE} AND id IN (SELECT thread_id FROM pgmemory.messages WHERE {{0}}))"
# A thread that begins meanwhile comes after the erasure, and stays. IS TRUE makes it a hash lookup, never a join.
_IS_LOCKED = "({} IN (SELECT unnest(%(locked)b::text[]))) IS TRUE"
_IN_LOCKED = _IS_LOCKED.format("thread_id")
# The thread's age is checked because its id can be reused.
_SAID = f"""({AUTHORED} OR a.source_user_id IS NULL AND a.source_thread_id IN ({THEIR_THREADS}) AND EXISTS (
    SELECT FROM pgmemory.threads t WHERE t.{HERE} AND t.id = a.source_thread_id AND t.created_at <= a.created_at))"""
# Another user's fact stays, and no longer says where it came from. A source that is still stored by then is in a
# thread that came after the erasure, which has not locked its facts.
_FROM_THEM = f"""(source_user_id = %(user_id)s OR source_user_id IS NULL AND source_thread_id IN ({THEIR_THREADS}))
AND NOT EXISTS (
    SELECT FROM pgmemory.messages m WHERE {IS_SOURCE} AND m.user_id IS NOT DISTINCT FROM a.source_user_id OFFSET 0)"""
_UNNAME_SOURCE = f"""
UPDATE pgmemory.facts a SET source_user_id = NULL, source_thread_id = NULL, source_message_id = NULL
WHERE {HERE} AND {_FROM_THEM}"""
_UNNAME_ASSERTIONS = f"""
UPDATE pgmemory.assertions a
SET source_user_id = NULL, source_thread_id = NULL, source_message_id = NULL, source_seq = NULL
WHERE {HERE} AND {_FROM_THEM}"""

_LOCKED = f"({THEIRS} OR {BEGUN}) AND id = ANY(%(locked)b::text[])"
# The id of a thread of items spells their path, which may have the user's id in it.
_DELETE_EMPTIED = f"""
DELETE FROM pgmemory.threads t
WHERE ({THEIRS} OR {BEGUN} OR {HERE} AND starts_with(id, '{ITEMS_PREFIX}')) AND id = ANY(%(locked)b::text[])
AND NOT EXISTS (SELECT FROM pgmemory.messages m WHERE m.namespace = %(namespace)s AND m.thread_id = t.id)"""
# What other users said in the thread is theirs, so it stays, in a thread that no longer says whose it was.
_DISOWN = f"""
UPDATE pgmemory.threads SET user_id = NULL, author_id = NULL, title = NULL, metadata = '{{}}' WHERE {_LOCKED}"""
_PROOF = """
INSERT INTO pgmemory.leases (namespace, job, user_id, lease_id, lease_until)
VALUES (%(namespace)s, 'revoke ' || %(proof)s::uuid, '', %(proof)s::uuid, 'infinity')"""
_REVOKE = "SELECT pgmemory._revoke_keys(%(namespace)s, %(proof)s::uuid, %(user_id)s, %(space_id)s)"
# The tables that go once the facts are locked. Those that hang from a message, a fact or a thread go with it:
# deleting them first could deadlock with a sweep.
_TABLES = [
    entry
    for entry in registry.TABLES
    if (entry.owner or not entry.table.foreign_keys)
    and entry.table not in (tables.messages, tables.leases, tables.api_keys)
]


class Erased(TypedDict):
    """How many rows `erase()` removed. Their vectors and cursors went with them."""

    threads: int
    messages: int
    facts: int
    contexts: int


def erase(scope: Scope, owner: Owner, *, keys: bool = True) -> Erased:
    """Erase the owner's user or space; for the operator, the namespace. With `keys`, their access goes too."""
    scope = scope.unrestricted
    scope.estimates.models.clear()

    def work(session: Session) -> Erased:
        require_write_access(session, scope.namespace)
        WordStatistics(scope).hold(session)
        erasure = _Erasure(session, scope.namespace, owner)
        (erasure.user if owner.user_id else erasure.space if owner.space_id else erasure.namespace)()
        if keys:
            erasure.revoke_keys()
        deleted = erasure.deleted
        return Erased(
            threads=deleted["threads"],
            messages=deleted["messages"],
            facts=deleted["facts"],
            contexts=deleted["contexts"],
        )

    return scope.db.transaction(work)


class _Erasure:
    """It takes its locks in the order of `schema.locks`."""

    def __init__(self, session: Session, namespace: str, owner: Owner) -> None:
        self._session, self._chains = session, Chains(session, namespace)
        self._params: dict[str, Any] = {
            "namespace": namespace,
            "user_id": owner.user_id,
            "space_id": owner.space_id,
        }
        self.deleted: Counter[str] = Counter()

    def namespace(self) -> None:
        self._lock(HERE)
        self._delete(tables.leases, HERE)
        self._delete(tables.messages, HERE)
        hold_namespace(self._session, self._params["namespace"])
        for entry in _TABLES:
            self._delete(entry.table, HERE)

    def space(self) -> None:
        self._lock(_TOUCHED.format(IN_SPACE, "false"))
        forget_words(self._session, f"{IN_SPACE} AND {_IN_LOCKED}", self._params)
        self._delete(tables.messages, IN_SPACE)
        self._chains.hold([FactOwner(space_id=self._params["space_id"])])
        for entry in _TABLES:
            if "space_id" in entry.table.columns and entry.table not in spending.TABLES:
                self._delete(entry.table, IN_SPACE)
        spending.unname(self._session, "space_id", self._params)

    def user(self) -> None:
        session, params = self._session, self._params
        self._lock(_TOUCHED.format(THEIRS, BEGUN))
        self._delete(tables.leases, THEIRS)
        self._delete(tables.contexts, THEIRS)  # before take_back, which would leave files' versions uncounted
        # The copies that have no user go first, while it can be seen whose they are.
        self._delete(tables.messages, COPIES, anywhere=True)
        for messages in (THEIRS, OWNERLESS):
            take_back(
                session, f"{messages} AND {_IN_LOCKED}", params, Facts.KEEP, stay=False, copies=Copies.FOLLOW
            )
        said = said_where(session, _SAID, params)
        self._chains.hold([FactOwner(params["user_id"]), FactOwner(), *owners_of(said)])
        self._delete(tables.facts, LEARNED)
        self.deleted["facts"] += self._chains.drop([each for each in said if each.owner.user_id is None])
        self._delete(tables.summaries, f"{HERE} AND thread_id IN ({THEIR_THREADS})")
        self._delete(tables.messages, OWNERLESS)
        self._delete(tables.messages, THEIRS)
        for entry in _TABLES:
            if entry.table is tables.threads:
                for statement in (_UNNAME_SOURCE, _UNNAME_ASSERTIONS):
                    self._run(statement)
                self.deleted["threads"] += self._run(_DELETE_EMPTIED) + self._run(_DISOWN)
            elif entry.owner:
                self._delete(entry.table, f"{HERE} AND {entry.owner} = %(user_id)s", anywhere=True)
        spending.unname(session, "user_id", params)

    def revoke_keys(self) -> None:
        params = self._params | {"proof": uuid4()}
        self._session.change(_PROOF, params)
        self._session.read(_REVOKE, params)

    def _lock(self, where: str) -> None:
        locked = self._session.read(_LOCK_THREADS.format(where=where), self._params)
        self._params["locked"] = [thread_id for (thread_id,) in locked]

    def _delete(self, table: Table, where: str, *, anywhere: bool = False) -> None:
        """Of the rows that hang from a thread, only those of the threads that are locked, unless `anywhere`."""
        if table is tables.threads:
            where += f" AND {_IS_LOCKED.format('id')}"
        elif "thread_id" in table.columns and not anywhere:
            where += f" AND {_IN_LOCKED}"
        self.deleted[table.name] += self._run(f"DELETE FROM {table.fullname} WHERE {where}")

    def _run(self, statement: str) -> int:
        return self._session.change(statement, self._params)
