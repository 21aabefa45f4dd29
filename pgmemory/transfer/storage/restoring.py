"""Storing many whole threads in one transaction. Nothing that is already there is replaced."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from pgmemory.db.session import Row, Session
from pgmemory.models import references
from pgmemory.models.message import Message, differences
from pgmemory.queries.base import fragments, rows
from pgmemory.queries.base.bulk import EMBEDDING, insert_messages, insert_rows
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.messages import taking_back
from pgmemory.queries.messages.taking_back import Facts
from pgmemory.transfer.storage import logs
from pgmemory.transfer.storage.incoming import (
    Delivery,
    Entry,
    IncomingThread,
    Learning,
    Outcome,
    Spent,
    StoredSummary,
    batches,
    variant,
)

_SAID = {"content", "role", "tool_calls"}


def _each_thread(columns: str, lock: str = "") -> str:
    """Probes the primary key for each id, whatever the planner believes about a table that is filling up."""
    return f"""
SELECT t.* FROM unnest(%(ids)b::text[]) k (id), LATERAL (
    SELECT {columns} FROM pgmemory.threads WHERE namespace = %(namespace)s AND id = k.id OFFSET 0 {lock}) t"""


# As IncomingThread has it.
USER = "coalesce(user_id, author_id)"
_THREAD_COLUMNS = (
    f"id, {USER}, space_id, is_visitor, agent_id, application_id, title, metadata::text, last_seq"
)
_CREATED = {
    "id": "text", "user_id": "text", "space_id": "text", "is_visitor": "boolean", "agent_id": "text",
    "application_id": "text", "title": "text", "metadata": "text", "last_seq": "bigint", "created_at": "timestamptz",
    "updated_at": "timestamptz", "learn_from": "bigint", "rewound_through": "bigint", "timezone": "text",
}  # fmt: skip
_CREATE = f"""
INSERT INTO pgmemory.threads (namespace, author_id, {", ".join(_CREATED)})
SELECT %(namespace)s, CASE WHEN space_id IS NOT NULL THEN user_id END, id, CASE WHEN space_id IS NULL THEN user_id END,
    space_id, is_visitor, agent_id, application_id, title, metadata::jsonb, last_seq, created_at, updated_at,
    learn_from, rewound_through, timezone
FROM unnest({", ".join(f"%({name}){'b' if kind == 'text' else 's'}::{kind}[]" for name, kind in _CREATED.items())})
    AS new ({", ".join(_CREATED)})
ON CONFLICT (namespace, id) DO NOTHING
RETURNING id"""
_EXTEND = """
UPDATE pgmemory.threads SET last_seq = %(last_seq)s::bigint, title = coalesce(title, %(title)s),
    application_id = coalesce(application_id, %(application_id)s),
    metadata = %(metadata)s::jsonb || metadata, updated_at = greatest(updated_at, %(updated_at)s::timestamptz)
WHERE namespace = %(namespace)s AND id = %(thread_id)s"""
_STORED = f"""
SELECT m.* FROM unnest(%(threads)b::text[], %(ids)b::text[]) k (thread_id, id), LATERAL (
    SELECT {fragments.live()}, {fragments.MESSAGE_COLUMNS} FROM pgmemory.messages m
    WHERE m.id = k.id AND m.namespace = %(namespace)s COLLATE "POSIX" AND m.thread_id = k.thread_id COLLATE "POSIX"
    OFFSET 0) m"""
_IN_THREAD = f"FROM pgmemory.messages m WHERE {fragments.IN_THREAD}"
_ENDS = f"""
SELECT {USER}, t.space_id, (SELECT m.id {_IN_THREAD} ORDER BY m.seq DESC LIMIT 1),
    EXISTS (SELECT FROM pgmemory.messages m WHERE {fragments.has_id("%(last)s")})
FROM pgmemory.threads t WHERE t.namespace = %(namespace)s AND t.id = %(thread_id)s"""
_CURSORS = (
    "SELECT consumer, seq FROM pgmemory.cursors WHERE namespace = %(namespace)s AND thread_id = %(thread_id)s"
)
_FINISHED = """
DELETE FROM pgmemory.deliveries WHERE namespace = %(namespace)s AND (thread_id, seq, consumer) IN (
    SELECT * FROM unnest(%(threads)b::text[], %(seqs)b::bigint[], %(consumers)b::text[]))"""
_FORWARD = """ON CONFLICT (namespace, thread_id, consumer) DO UPDATE
SET seq = excluded.seq, updated_at = excluded.updated_at WHERE cursors.seq < excluded.seq"""


class ThreadRestorer:
    def __init__(self, scope: Scope, *, dry_run: bool) -> None:
        self._scope = scope
        self._dry_run = dry_run

    def existing(self, ids: Iterable[str]) -> set[str]:
        return {
            found
            for batch in batches((thread_id, 0) for thread_id in ids)
            for (found,) in self._scope.db.read(
                _each_thread("id"), {"namespace": self._scope.namespace, "ids": batch}
            )
        }

    def applications(self, ids: list[str]) -> dict[str, str | None]:
        """Those of the threads that are stored."""
        params = {"namespace": self._scope.namespace, "ids": ids}
        return dict(self._scope.db.read(_each_thread("id, application_id"), params)) if ids else {}

    def is_own(self, incoming: IncomingThread) -> bool:
        """Whether a thread of its id is stored for its user."""
        params = {"namespace": self._scope.namespace, "ids": [incoming.id]}
        return self._scope.db.read(_each_thread(f"{USER}, space_id"), params) == [
            (incoming.user_id, incoming.space_id)
        ]

    def is_same_conversation(self, thread_id: str, incoming: IncomingThread) -> bool:
        """Whether the stored thread is a prefix of the incoming one, or the other way round."""
        for entry in incoming.entries:
            last = entry.message.id
        params = {"namespace": self._scope.namespace, "thread_id": thread_id, "last": last}
        for owner, space_id, newest, holds_last in self._scope.db.read(_ENDS, params):
            if incoming.user_id not in (None, owner) or incoming.space_id != space_id:
                return False
            return holds_last or any(entry.message.id == newest for entry in incoming.entries)
        return False

    def restore_spent(self, spent: Sequence[Spent]) -> None:
        values, columns = [(self._scope.namespace, *each) for each in spent], ("namespace", *Spent._fields)
        if values and not self._dry_run:
            self._scope.db.transaction(
                lambda session: insert_rows(
                    session, "pgmemory.past_usage", columns, values, "ON CONFLICT DO NOTHING"
                ),
                idempotent=True,
            )

    def restore_removed(self, digests: Sequence[bytes]) -> None:
        statement = """
            INSERT INTO pgmemory.removed_messages (namespace, digest)
            SELECT %(namespace)s, digest FROM unnest(%(digests)b::bytea[]) AS digest ORDER BY 2
            ON CONFLICT DO NOTHING"""
        params = {"namespace": self._scope.namespace, "digests": list(digests)}
        if not self._dry_run:
            self._scope.db.transaction(lambda session: session.change(statement, params), idempotent=True)

    def restore(self, threads: Sequence[IncomingThread]) -> Outcome:
        """The threads' ids must be distinct."""
        return self._scope.db.transaction(
            lambda session: _Restoring(self._scope, session, self._dry_run).run(threads), idempotent=True
        )


@dataclass
class _Target:
    """A thread that is being written to."""

    incoming: IncomingThread
    is_new: bool
    user_id: str | None
    agent_id: str | None
    last_seq: int = 0
    lacks_details: bool = False
    added: int = 0
    # How many of the file's messages were there already, and whether each has the seq that the file gives it.
    found: int = 0
    aligned: bool = True


class _Restoring:
    def __init__(self, scope: Scope, session: Session, dry_run: bool) -> None:
        self._scope, self._session, self._dry_run = scope, session, dry_run
        self._here = {"namespace": scope.namespace}
        self._outcome = Outcome()

    def run(self, threads: Sequence[IncomingThread]) -> Outcome:
        # In one order, so that two imports cannot deadlock.
        targets = self._lock_threads(
            sorted(threads, key=lambda each: (each.id.startswith(fragments.STORAGE_PREFIX), each.id))
        )
        entries = (((target, entry), entry.size) for target in targets for entry in target.incoming.entries)
        for batch in batches(entries):
            self._insert(self._new_among(self._counted_once(batch)))
        cursors = [row for target in targets for row in self._cursors(target)]
        self._outcome.counts["cursors"] += len(cursors)
        if not self._dry_run:
            columns = ("namespace", "thread_id", "consumer", "seq", "updated_at")
            insert_rows(self._session, "pgmemory.cursors", columns, cursors, _FORWARD)
            self._restore_learning(
                [target.incoming for target in targets if target.is_new or (target.aligned and target.added)]
            )
        for target in targets:
            self._finish(target)
        return self._outcome

    def _lock_threads(self, threads: list[IncomingThread]) -> list[_Target]:
        created = set()
        if not self._dry_run:
            columns = {name: [getattr(thread, name) for thread in threads] for name in _CREATED}
            created = {thread_id for (thread_id,) in self._session.write(_CREATE, self._here | columns)}
        statement = _each_thread(_THREAD_COLUMNS, "" if self._dry_run else "FOR NO KEY UPDATE")
        others = [thread.id for thread in threads if thread.id not in created]
        stored = {row[0]: row[1:] for row in self._session.read(statement, self._here | {"ids": others})}
        targets = []
        for thread in threads:
            if thread.id not in stored:
                targets.append(_Target(thread, True, thread.user_id, thread.agent_id))
                continue
            user_id, space_id, is_visitor, agent_id, application_id, title, metadata, last_seq = stored[
                thread.id
            ]
            owners = [(application_id, thread.application_id), (is_visitor, thread.is_visitor)]
            owners += [] if space_id else [(user_id, thread.user_id)]
            would_be_shared = thread.is_visitor and not (is_visitor or user_id)
            # If only one of the two threads has an owner, they are merged only if they share their first message.
            if (
                space_id != thread.space_id
                or would_be_shared
                or any(old != new and ((old and new) or not self._continues(thread)) for old, new in owners)
            ):
                self._outcome.refused.add(thread.id)
                continue
            old, new = json.loads(metadata), json.loads(thread.metadata)
            if (title and thread.title and title != thread.title) or old | new != new | old:
                self._outcome.clashes["threads kept their stored title or metadata"] += 1
            lacks = (title is None and thread.title is not None) or not new.keys() <= old.keys()
            lacks |= application_id is None and thread.application_id is not None
            targets.append(_Target(thread, False, None if space_id else user_id, agent_id, last_seq, lacks))
        return targets

    def _continues(self, thread: IncomingThread) -> bool:
        """Whether the stored thread holds the incoming one's first message."""
        first = next((entry.message for entry in thread.entries), None)
        if first is None:
            return True
        found = self._session.read(_STORED, self._here | {"threads": [thread.id], "ids": [first.id]})
        return any(not _SAID.intersection(differences(rows.read_message(row[1:]), first)) for row in found)

    def _counted_once(self, batch: list[tuple[_Target, Entry]]) -> list[tuple[_Target, Entry]]:
        logged = [(target.incoming.id, entry) for target, entry in batch if target.incoming.is_log]
        entries = iter(logs.counted_once(self._session, self._scope.namespace, logged))
        return [(target, next(entries) if target.incoming.is_log else entry) for target, entry in batch]

    def _new_among(self, batch: list[tuple[_Target, Entry]]) -> list[tuple[_Target, Entry]]:
        """The entries that are not stored. An entry whose id is taken by another text gets a variant id."""
        counts, clashes = self._outcome.counts, self._outcome.clashes
        stored = self._stored(batch)
        changed: dict[int, tuple[_Target, Entry]] = {}
        for position, (target, entry) in enumerate(batch):
            twin = stored.get((target.incoming.id, entry.message.id))
            if twin and target.incoming.is_log and logs.continues(entry.message, twin):
                if not self._dry_run:
                    logs.complete(self._scope, self._session, twin, entry.message)
            elif twin and target.incoming.is_log and logs.continues(twin, entry.message):
                pass  # an older copy of the log
            elif twin and not entry.id_is_digest and _SAID.intersection(differences(twin, entry.message)):
                target.aligned = False
                changed[position] = (target, _as_variant(entry))
        stored |= self._stored(changed.values())

        new, finished, done = [], [], []
        for position, pair in enumerate(batch):
            target, entry = changed.get(position, pair)
            twin = stored.get((target.incoming.id, entry.message.id))
            if twin is None:
                new.append((target, entry))
                stored[target.incoming.id, entry.message.id] = entry.message
                if position in changed:
                    clashes[
                        "messages differ from the stored one with their id, and were added beside it"
                    ] += 1
                continue
            counts["already_stored"] += 1
            target.found += 1
            target.aligned &= twin.seq == entry.message.seq
            if target.incoming.exact and differences(twin, entry.message):
                clashes["messages kept their stored metadata or other details"] += 1
            if target.incoming.exact:
                waiting = {delivery.consumer for delivery in entry.deliveries}
                finished += [(twin.thread_id, twin.seq, name) for name in entry.message.send_to - waiting]
                done += [
                    (self._scope.namespace, twin.thread_id, twin.seq, name) for name in entry.acknowledged
                ]
        # A delivery that the export shows as finished is finished here too.
        if finished and not self._dry_run:
            keys = zip(("threads", "seqs", "consumers"), map(list, zip(*finished, strict=True)), strict=True)
            self._session.change(_FINISHED, self._here | dict(keys))
            self._acknowledge(done)
        return new

    def _acknowledge(self, done: Sequence[Row]) -> None:
        columns = ("namespace", "thread_id", "seq", "consumer")
        insert_rows(self._session, "pgmemory.acknowledgements", columns, done, "ON CONFLICT DO NOTHING")

    def _stored(self, batch: Iterable[tuple[_Target, Entry]]) -> dict[tuple[str, str], Message]:
        """The live messages that have these ids. Expired ones are deleted, which frees their ids."""
        keys = [(target.incoming.id, entry.message.id) for target, entry in batch if not target.is_new]
        if not keys:
            return {}
        params = self._here | {"threads": [key[0] for key in keys], "ids": [key[1] for key in keys]}
        stored = {}
        for live, *row in self._session.read(_STORED, params):
            thread_id, seq = row[-2:]
            if live:
                stored[thread_id, row[0]] = rows.read_message(row)
            elif not self._dry_run:
                taking_back.delete_at(self._session, self._scope.namespace, thread_id, [seq], Facts.DROP)
        return stored

    def _insert(self, batch: list[tuple[_Target, Entry]]) -> None:
        messages, vectors, queued, done, recalls = [], [], [], [], []
        for target, entry in batch:
            message, thread = entry.message, target.incoming
            seq = target.last_seq = max(target.last_seq + 1, message.seq or 0)
            target.added += 1
            target.aligned &= seq == message.seq
            filled_in: dict[str, Any] = {"thread_id": thread.id, "seq": seq}
            if not thread.id.startswith(fragments.STORAGE_PREFIX) or thread.space_id:
                filled_in["space_id"] = thread.space_id
            if not thread.exact:
                filled_in["user_id"] = message.user_id or thread.user_id or target.user_id
                filled_in["agent_id"] = message.agent_id or target.agent_id
            messages.append((rows.as_stored(message, **filled_in), entry.values, None))
            vectors += [(self._scope.namespace, thread.id, seq, *vector) for vector in entry.vectors]
            queued += [(self._scope.namespace, thread.id, seq, *delivery) for delivery in entry.deliveries]
            done += [(self._scope.namespace, thread.id, seq, name) for name in entry.acknowledged]
            if entry.recalled is not None:
                recalls.append((self._scope.namespace, thread.id, seq, references.stored(entry.recalled)))
        self._outcome.counts["messages"] += len(messages)
        if messages and not self._dry_run:
            insert_messages(self._scope, self._session, messages)
            self._acknowledge(done)
            insert_rows(
                self._session, "pgmemory.recalls", ("namespace", "thread_id", "seq", "memories"), recalls
            )
            insert_rows(
                self._session,
                "pgmemory.deliveries",
                ("namespace", "thread_id", "seq", *Delivery._fields),
                queued,
            )
            insert_rows(
                self._session,
                "pgmemory.embeddings",
                EMBEDDING,
                rows.signed(vectors),
                "ON CONFLICT DO NOTHING",
            )

    def _cursors(self, target: _Target) -> list[tuple[str, str, str, int, datetime]]:
        """The cursors to store: none if the thread has messages that the file lacks, which a cursor would skip."""
        thread = target.incoming
        cursors = list({cursor.consumer: cursor for cursor in thread.cursors}.values())
        if cursors and not target.is_new:
            params = self._here | {"thread_id": thread.id, "seq": thread.last_seq}
            stored: dict[str, int] = dict(self._session.read(_CURSORS, params))
            cursors = [cursor for cursor in cursors if cursor.seq > stored.get(cursor.consumer, -1)]
            counted = f"SELECT count(*) {_IN_THREAD} AND m.seq <= %(seq)s::bigint AND {fragments.live()}"
            expected = target.found + (0 if self._dry_run else target.added)
            if cursors and not (target.aligned and self._session.read(counted, params) == [(expected,)]):
                self._outcome.clashes["cursors were left out, since their thread has other messages"] += len(
                    cursors
                )
                return []
        return [
            (self._scope.namespace, thread.id, consumer, min(seq, thread.last_seq), updated_at)
            for consumer, seq, updated_at in cursors
        ]

    def _restore_learning(self, threads: list[IncomingThread]) -> None:
        """Only for threads whose messages kept the file's seqs. Stored progress that is further on stays."""
        for table, name, kind, place in (
            ("learning", "learning", Learning, "learned_through"),
            ("summaries", "summary", StoredSummary, "through_seq"),
        ):
            forward = f"""ON CONFLICT (namespace, thread_id) DO UPDATE
                SET {", ".join(f"{field} = excluded.{field}" for field in kind._fields)}
                WHERE {table}.{place} < excluded.{place}"""
            found = [
                (self._scope.namespace, each.id, *getattr(each, name))
                for each in threads
                if getattr(each, name)
            ]
            insert_rows(
                self._session, f"pgmemory.{table}", ("namespace", "thread_id", *kind._fields), found, forward
            )

    def _finish(self, target: _Target) -> None:
        thread = target.incoming
        if target.is_new:
            self._outcome.counts["threads"] += 1
            return
        self._outcome.counts["threads_extended"] += bool(target.added)
        last_seq = max(target.last_seq, thread.last_seq if thread.exact else 0)
        if not self._dry_run and (target.added or target.lacks_details or last_seq > target.last_seq):
            params = {
                "thread_id": thread.id,
                "last_seq": last_seq,
                "title": thread.title,
                "application_id": thread.application_id,
                "metadata": thread.metadata,
                "updated_at": thread.updated_at if target.added else None,
            }
            self._session.change(_EXTEND, self._here | params)


def _as_variant(entry: Entry) -> Entry:
    message = entry.message
    new_id = variant(message.id, message.role, message.content, entry.values["tool_calls"])
    return replace(entry, message=rows.as_stored(message, id=new_id), values=entry.values | {"id": new_id})
