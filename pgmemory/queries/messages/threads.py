"""Threads' own rows."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC
from typing import Any, NamedTuple

from pgmemory.db.session import WRITE_SETTINGS, Row, Session
from pgmemory.errors import Conflict, InvalidInput, NotFound
from pgmemory.models import checks, json_values
from pgmemory.models.message import Message
from pgmemory.models.results import ThreadInfo
from pgmemory.queries.base import fragments
from pgmemory.queries.base.access import require_write_access
from pgmemory.queries.base.owner import GENERAL, ONLY_GREETS, UNCLAIMED, Owner
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.filters import metadata_filters
from pgmemory.queries.filters.filters import OwnerFilters, given_filters, one_of
from pgmemory.queries.messages import derived, taking_back
from pgmemory.queries.messages.taking_back import Copies, Facts

_THIS = "t.namespace = %(namespace)s AND t.id = %(thread_id)s"
_SET = f"""
UPDATE pgmemory.threads t SET
    title = CASE WHEN %(set_title)s THEN %(title)s ELSE t.title END,
    metadata = coalesce(%(metadata)s::jsonb, t.metadata)
WHERE {_THIS}"""
_HAND_OVER = f"UPDATE pgmemory.threads t SET user_id = %(owner)s, is_visitor = false WHERE {_THIS}"
_OWN_MESSAGES = """
UPDATE pgmemory.messages SET user_id = %(owner)s
WHERE namespace = %(namespace)s AND thread_id = %(thread_id)s AND user_id IS NULL"""
_VISITS = "SELECT id FROM pgmemory.threads WHERE namespace = %(namespace)s AND id = ANY(%(ids)b::text[]) AND is_visitor"
_HOLDS = """
SELECT FROM pgmemory.messages m WHERE m.namespace = %(namespace)s AND m.thread_id = %(thread_id)s AND ({}) IS NOT TRUE
LIMIT 1"""


class Locked(NamedTuple):
    """A thread's row, which this transaction holds."""

    last_seq: int
    user_id: str | None
    agent_id: str | None
    space_id: str | None
    is_visitor: bool


def upsert(owner: Owner, *changes: str) -> str:
    """The end of an INSERT of a thread `t`. It locks a thread that exists, and gives no row if that is another's."""
    adopted = [f"{name} = coalesce(t.{name}, excluded.{name})" for name in ("agent_id", "application_id")]
    adopted.append("timezone = coalesce(excluded.timezone, t.timezone)")
    return f"""ON CONFLICT (namespace, id) DO UPDATE SET {", ".join([*adopted, *changes])}
    WHERE {owner.may_write} AND (t.application_id <> excluded.application_id) IS NOT TRUE
    RETURNING {", ".join(Locked._fields)}"""


class ThreadFilters(OwnerFilters, total=False):
    """The filters of `threads` and `thread_infos`."""

    application_id: str | Iterable[str | None] | None
    metadata: Mapping[str, Any] | None


@dataclass(frozen=True)
class ThreadKey:
    """A thread, and the agent and application that are writing to it."""

    id: str
    agent_id: str | None = None
    application_id: str | None = None

    def params(self, scope: Scope) -> dict[str, Any]:
        return scope.params | {
            "thread_id": self.id,
            "timezone": scope.timezone and scope.timezone.key,
            "agent": self.agent_id,
            "application": self.application_id,
        }


class ThreadQueries:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def info(self, thread: ThreadKey) -> ThreadInfo:
        statement = (
            f"SELECT {self._info} FROM pgmemory.threads t WHERE {_THIS} AND {self._scope.owner.thread}"
        )
        if not (rows := self._scope.db.read(statement, thread.params(self._scope))):
            raise NotFound(
                f"there is no thread {thread.id!r} in namespace {self._scope.namespace!r}; "
                "a thread is created by its first write"
            )
        return _read_info(rows[0])

    def owner(self, thread: ThreadKey) -> Owner:
        """Whose the thread is. One that does not exist is general."""
        statement = f"SELECT t.user_id, t.space_id FROM pgmemory.threads t WHERE {_THIS}"
        found = self._scope.db.read(statement, thread.params(self._scope))
        return (Owner.of(*found[0]) if found else GENERAL).visiting(thread.id)

    def keys(
        self, filters: Mapping[str, Any], limit: int | None, offset: int
    ) -> list[tuple[ThreadKey, str | None]]:
        """Conversations and their users, most recently active first."""
        found = self._recent("t.id, t.agent_id, t.user_id", filters, limit, offset)
        return [(ThreadKey(thread_id, agent_id), user_id) for thread_id, agent_id, user_id in found]

    def infos(self, filters: Mapping[str, Any], limit: int | None, offset: int = 0) -> list[ThreadInfo]:
        return [_read_info(row) for row in self._recent(self._info, filters, limit, offset)]

    def set(self, thread: ThreadKey, changes: Mapping[str, Any]) -> None:
        """Replace the title or the metadata, or hand the thread to a user, creating it if need be."""
        title, metadata = changes.get("title"), None
        if "metadata" in changes:
            metadata = json_values.dump_jsonb(json_values.clean_object(changes["metadata"], "metadata"))
        params = thread.params(self._scope) | {
            "set_title": "title" in changes,
            "title": None if title is None else checks.text(title, "title", checks.MAX_METADATA_BYTES),
            "metadata": metadata,
        }
        new_owner = self._scope.for_user(changes.get("user_id", ...))
        check_handle(new_owner.owner, thread.id)

        def work(session: Session) -> None:
            locked = self.create_and_lock(session, thread)
            if "user_id" in changes:
                ThreadQueries(new_owner)._hand_over(session, thread, locked)
            if changes:
                self._require_author(session, thread)
            session.change(_SET, params)

        with self._scope.writing(thread.id):
            self._scope.db.transaction(work, idempotent=True)

    def delete(self, thread: ThreadKey, *, facts: bool = False) -> bool:
        params = thread.params(self._scope)

        def work(session: Session) -> bool:
            if not self.lock(session, thread, to_delete=True):
                return False
            owner = self._scope.owner
            self._require_author(session, thread)
            own = owner.rows("m") if owner.is_general else owner.wrote("m.user_id")
            if (owner.is_general or owner.is_member) and session.read(_HOLDS.format(own), params):
                raise Conflict(f"thread {thread.id!r} holds other users' messages; clear() deletes the rest")
            taking_back.take_back(
                session,
                fragments.IN_THREAD,
                params,
                Facts.KEEP,
                stay=False,
                copies=Copies.DELETE if facts else Copies.LEAVE,
            )
            if facts:
                derived.retract_thread(self._scope, session, thread.id)
            return session.change(f"DELETE FROM pgmemory.threads t WHERE {_THIS}", params) > 0

        with self._scope.writing(thread.id):
            return self._scope.db.transaction(work)

    def lock(self, session: Session, thread: ThreadKey, *, to_delete: bool = False) -> bool:
        """Lock the thread's row, if it exists. Every writer does so first, which rules out deadlocks."""
        self._bound_the_wait(session, thread)
        statement = f"""
            SELECT {self._scope.owner.rows("t")}, t.application_id <> %(application)s
            FROM pgmemory.threads t WHERE {_THIS} FOR {"UPDATE" if to_delete else "NO KEY UPDATE"}"""
        rows = session.read(statement, thread.params(self._scope))
        if not rows:
            require_write_access(session, self._scope.namespace)
            return False
        [(is_own, is_another_applications)] = rows
        if not is_own:
            self._require_owner(session, thread)
        if is_another_applications:
            raise _another_application(thread)
        return True

    def create_and_lock(self, session: Session, thread: ThreadKey) -> Locked:
        """Lock the thread's row, creating it if need be."""
        self._bound_the_wait(session, thread)
        owner, params = self._scope.owner, thread.params(self._scope)
        insert = f"""
            INSERT INTO pgmemory.threads AS t (
                namespace, id, agent_id, application_id, timezone, {", ".join(owner.new_thread)})
            VALUES (%(namespace)s, %(thread_id)s, %(agent)s, %(application)s, %(timezone)s,
                {", ".join(owner.new_thread.values())})"""
        if not (rows := session.write(f"{insert} {upsert(owner)}", params)):
            self._require_owner(session, thread)
            if owner.user_id or owner.space_id or owner.is_visitor:
                taken = ", ".join(
                    f"{k} = {v}" for k, v in ({"is_visitor": "false"} | owner.new_thread).items()
                )
                free = ONLY_GREETS if owner.is_visitor else UNCLAIMED
                session.change(f"UPDATE pgmemory.threads t SET {taken} WHERE {_THIS} AND {free}", params)
            # Any other general thread that holds messages stays general, whoever writes to it.
            if not (rows := session.write(f"{insert} {upsert(replace(owner, is_visitor=False))}", params)):
                raise _another_application(thread)
        return Locked(*rows[0])

    def note_rewind(self, session: Session, thread: ThreadKey) -> None:
        """The gap at the thread's end is of turns that were taken back. `record` expects others in their place."""
        statement = f"UPDATE pgmemory.threads t SET rewound_through = last_seq WHERE {_THIS}"
        session.change(statement, thread.params(self._scope))

    def hold_visit(self, session: Session, thread: ThreadKey) -> bool:
        """Whether the thread is a visitor's, which it then stays until the transaction ends."""
        if self._scope.owner.is_visitor:
            return self.create_and_lock(session, thread).is_visitor
        return self.lock(session, thread) and bool(
            session.read(_VISITS, self._scope.params | {"ids": [thread.id]})
        )

    def _require_author(self, session: Session, thread: ThreadKey) -> None:
        owner = self._scope.owner
        statement = f"SELECT FROM pgmemory.threads t WHERE {_THIS} AND {owner.wrote('t.author_id')}"
        if owner.is_member and not session.read(statement, thread.params(self._scope)):
            raise owner.not_the_author(f"thread {thread.id!r}")

    def _require_owner(self, session: Session, thread: ThreadKey) -> None:
        """Call it after taking the lock. As a new statement, it sees what the lock's last holder wrote."""
        session.read(f"SELECT {self._scope.owner.thread}", thread.params(self._scope))

    def _hand_over(self, session: Session, thread: ThreadKey, locked: Locked) -> None:
        if locked.space_id is not None:
            raise Conflict(f"thread {thread.id!r} is in a space, so it cannot be handed to a user")
        if locked.user_id is not None:
            self._require_owner(session, thread)
        params = thread.params(self._scope)
        derived.follow_hand_over(self._scope, session, thread.id, params["owner"])
        session.change(_OWN_MESSAGES, params)
        session.change(_HAND_OVER, params)

    def _bound_the_wait(self, session: Session, thread: ThreadKey) -> None:
        """Under Citus, repeat the transaction's settings on the worker, which is where a lock is waited for."""
        if self._scope.pool.sharded:
            statement = f"""
                SELECT count(*), {WRITE_SETTINGS} FROM pgmemory.threads t
                WHERE {_THIS} AND {self._scope.owner.rows("t")}"""
            session.read(statement, thread.params(self._scope))

    @property
    def _info(self) -> str:
        counted = self._scope.owner.rows("m") if self._scope.owner.is_general else "true"
        return f"""
            t.id, t.kind, t.user_id, t.agent_id, t.title, t.metadata::text, t.last_seq, t.created_at, t.updated_at,
            t.application_id, t.space_id, t.is_visitor,
            (SELECT count(*) FROM pgmemory.messages m
             WHERE m.namespace = %(namespace)s AND m.thread_id = t.id AND {fragments.live()} AND {counted})"""

    def _recent(self, columns: str, filters: Mapping[str, Any], limit: int | None, offset: int) -> list[Row]:
        owner = self._scope.owner
        params = self._scope.params | {"limit": limit, "offset": offset}
        conditions = ["t.namespace = %(namespace)s", "t.kind = 'conversation'", owner.threads]
        for name, value in given_filters(owner, filters, ThreadFilters.__annotations__).items():
            if name == "metadata":
                conditions += metadata_filters.conditions("t.metadata", metadata_filters.parse(value), params)
            else:
                conditions.append(one_of("t", name, value, params))
        statement = f"""
            SELECT {columns} FROM (
                SELECT * FROM pgmemory.threads t WHERE {" AND ".join(conditions)}
                ORDER BY t.updated_at DESC, t.id LIMIT %(limit)s::bigint OFFSET %(offset)s::bigint
            ) t ORDER BY t.updated_at DESC, t.id"""
        return self._scope.db.read(statement, params)


def _another_application(thread: ThreadKey) -> Conflict:
    return Conflict(
        f"thread {thread.id!r} belongs to another application than {thread.application_id!r}; use another thread id"
    )


def without_visitors(scope: Scope, messages: list[Message]) -> list[Message]:
    """The messages, less those of visitors, which are never copied out of their threads."""
    ids = list({message.thread_id for message in messages if message.thread_id and GENERAL.reaches(message)})
    found = scope.unrestricted.db.read(_VISITS, scope.params | {"ids": ids}) if ids else []
    return [message for message in messages if message.user_id or (message.thread_id,) not in found]


def check_handle(owner: Owner, thread_id: str) -> None:
    """A storage's thread holds every user's copies, so it can have no owner."""
    if (owner.user_id or owner.space_id or owner.is_visitor) and thread_id.startswith(
        fragments.STORAGE_PREFIX
    ):
        raise InvalidInput(
            f"thread ids that begin {fragments.STORAGE_PREFIX!r} are reserved; "
            "a user's copies are in MemoryStorage(store=store.for_user(...))"
        )


def _read_info(row: Row) -> ThreadInfo:
    (
        id_,
        kind,
        user_id,
        agent_id,
        title,
        metadata,
        last_seq,
        created_at,
        updated_at,
        application_id,
        space_id,
        is_visitor,
        message_count,
    ) = row
    return ThreadInfo(
        id=id_,
        kind=kind,
        user_id=user_id,
        agent_id=agent_id,
        application_id=application_id,
        title=title,
        metadata=json.loads(metadata),
        last_seq=last_seq,
        created_at=created_at.astimezone(UTC),
        updated_at=updated_at.astimezone(UTC),
        message_count=message_count,
        space_id=space_id,
        is_visitor=is_visitor,
    )
