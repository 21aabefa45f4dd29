"""Durable cursors: each consumer's place in a thread, and the lease by which its workers take turns."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any
from uuid import uuid4

from pgmemory.db.renewal import Renewal
from pgmemory.db.session import Session
from pgmemory.errors import Conflict, Deleted, PgMemoryError, logger
from pgmemory.models import checks
from pgmemory.models.message import Message
from pgmemory.queries.base import fragments, rows
from pgmemory.queries.base.access import require_write_access
from pgmemory.queries.base.owner import Owner
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.queue.leases import LEASE_SECONDS
from pgmemory.schema import locks

# Polling, because NOTIFY in every write would make all writers commit one at a time.
POLL_SECONDS = (0.02, 0.25)

_CURSOR = "namespace = %(namespace)s AND thread_id = %(thread_id)s AND consumer = %(consumer)s"
_THREAD = "FROM pgmemory.threads WHERE namespace = %(namespace)s AND id = %(thread_id)s"
_FREE = "(lease_until IS NULL OR lease_until <= statement_timestamp())"
_LEASE_END = "statement_timestamp() + make_interval(secs => %(seconds)s)"

_CREATE = f"""
INSERT INTO pgmemory.cursors (namespace, thread_id, consumer)
SELECT namespace, id, %(consumer)s {_THREAD} FOR KEY SHARE SKIP LOCKED
ON CONFLICT DO NOTHING"""
_TAKE = f"UPDATE pgmemory.cursors SET lease_id = %(lease)s, lease_until = {_LEASE_END} WHERE {_CURSOR}"
_SKIP = f"""
UPDATE pgmemory.cursors SET seq = greatest(seq, %(seq)s::bigint), lease_id = NULL, lease_until = NULL
WHERE {_CURSOR}"""
_MINE = f"{_CURSOR} AND lease_id = %(lease)s"
# A batch's messages that are in the consumer's queue are leased there too, with no lease_id, against claims.
_QUEUED = f"{_CURSOR} AND seq = ANY(%(seqs)b::bigint[])"
_UNCLAIMED = "NOT is_last AND (lease_id IS NULL OR lease_until <= statement_timestamp())"
_LOCK_QUEUED = (
    f"SELECT seq FROM pgmemory.deliveries WHERE {_QUEUED} AND {_UNCLAIMED} FOR NO KEY UPDATE SKIP LOCKED"
)
_TAKE_QUEUED = f"""
UPDATE pgmemory.deliveries SET lease_id = NULL, lease_until = {_LEASE_END}, backoff = '0' WHERE {_QUEUED}"""
_MY_QUEUED = f"""{_CURSOR} AND seq = ANY(ARRAY(
    SELECT seq FROM pgmemory.deliveries WHERE {_QUEUED} AND lease_id IS NULL AND NOT is_last AND backoff = '0'
    FOR NO KEY UPDATE SKIP LOCKED))"""
# Skips a row that is locked, as it is while a caller's own transaction holds the batch.
_RENEW = f"""
WITH renewed AS (
    UPDATE pgmemory.cursors SET lease_until = {_LEASE_END}
    WHERE {_MINE} AND lease_until IS NOT NULL
      AND EXISTS (SELECT FROM pgmemory.cursors WHERE {_MINE} FOR NO KEY UPDATE SKIP LOCKED)
    RETURNING 1)
UPDATE pgmemory.deliveries SET lease_until = {_LEASE_END} WHERE EXISTS (SELECT FROM renewed) AND {_MY_QUEUED}"""
# It leaves lease_id set, so that the statement can be repeated after a lost connection.
_ACKNOWLEDGE = f"""
UPDATE pgmemory.cursors SET seq = greatest(seq, %(seq)s::bigint), updated_at = statement_timestamp(),
    lease_until = CASE WHEN NOT %(release)s THEN lease_until END
WHERE {_MINE} RETURNING 1"""
# A message that a consumer has handled by its cursor leaves that consumer's queue too.
_DELIVERED = (
    f"DELETE FROM pgmemory.deliveries WHERE {_QUEUED} AND lease_id IS NULL AND backoff = '0' RETURNING seq"
)
# Of the others, those that were not just deleted or sent to someone else.
_LOST = f"""
SELECT FROM pgmemory.deliveries WHERE {_QUEUED} UNION ALL SELECT FROM pgmemory.acknowledgements WHERE {_QUEUED}"""
_RELEASE = f"UPDATE pgmemory.cursors SET lease_until = NULL WHERE {_MINE}"
_RELEASE_QUEUED = f"UPDATE pgmemory.deliveries SET lease_until = NULL WHERE {_MY_QUEUED}"
# Whether `m` waits in the consumer's queue. NULL if a claim has it, has finished it or has left a dead letter.
_IS_QUEUED = f"""CASE WHEN m.send_to = '{{}}' THEN false
    WHEN EXISTS (SELECT FROM pgmemory.deliveries WHERE {_CURSOR} AND seq = m.seq OFFSET 0)
        THEN (SELECT nullif({_UNCLAIMED}, false) FROM pgmemory.deliveries WHERE {_CURSOR} AND seq = m.seq)
    WHEN NOT EXISTS (SELECT FROM pgmemory.acknowledgements WHERE {_CURSOR} AND seq = m.seq OFFSET 0) THEN false END"""
_PLACE = f"SELECT created_at = %(created_at)s, (SELECT seq FROM pgmemory.cursors WHERE {_CURSOR}) {_THREAD}"


class _Reads:
    """The statements that check the owner. The module's other statements only change a lease that these granted."""

    def __init__(self, owner: Owner) -> None:
        thread = f"{_THREAD} AND {owner.thread}"
        # Lets an idle or a waiting consumer poll without writing.
        self.look = f"""
            SELECT c.seq, t.last_seq > coalesce(c.seq, 0) AND {_FREE}, t.created_at
            FROM (SELECT last_seq, created_at {thread}) t
            LEFT JOIN (SELECT * FROM pgmemory.cursors WHERE {_CURSOR}) c ON true"""
        # Without the lock, this would wait for a caller's open transaction that has created the same cursor.
        self.may_create = f"SELECT {locks.try_acquire()} WHERE {owner.thread}"
        self.lock = f"""
            SELECT seq FROM pgmemory.cursors WHERE {_CURSOR} AND ({_FREE} OR lease_id = %(lease)s) AND {owner.thread}
            FOR NO KEY UPDATE SKIP LOCKED"""
        self.addressed = f"""
            SELECT {_IS_QUEUED} AS is_queued, {fragments.MESSAGE_COLUMNS} FROM pgmemory.messages m
            WHERE m.namespace = %(namespace)s AND m.thread_id = %(thread_id)s AND m.seq > %(seq)s::bigint
              AND {fragments.live()} AND (m.send_to = '{{}}' OR %(consumer)s::text = ANY(m.send_to))
              AND m.sent_from IS DISTINCT FROM %(consumer)s::text AND {owner.messages_of_thread}
              AND {_IS_QUEUED} IS NOT NULL
            ORDER BY m.seq LIMIT (SELECT %(limit)s::bigint)"""
        # One statement, so that last_seq and the messages come from one snapshot, which has every earlier seq.
        self.unread = f"""
            SELECT t.last_seq, unread.* FROM (SELECT last_seq {_THREAD}) t LEFT JOIN ({self.addressed}) unread ON true
            ORDER BY unread.seq"""


class Consumer:
    """One worker's hold on a cursor. It has a batch from `claim` until it acknowledges all or releases it."""

    def __init__(self, scope: Scope, thread_id: str, name: str, lease: float | timedelta) -> None:
        self._scope = scope
        self._reads = _Reads(scope.owner)
        seconds = (
            checks.optional_duration(lease, "lease") or timedelta(seconds=LEASE_SECONDS)
        ).total_seconds()
        self._params: dict[str, Any] = {
            **scope.params,
            "thread_id": thread_id,
            "consumer": checks.identifier(name, "the consumer's name"),
            "seconds": seconds,
            "lease": uuid4(),
            "seqs": [],
        }
        self._end = 0
        self._renewing: Renewal | None = None
        # A `claim` that was interrupted may have taken a batch, and under a cancelled task may still be running.
        self._may_hold = False
        self._lock = threading.Lock()

    def claim(self, limit: int) -> list[Message]:
        """The next unread messages; none if there are none, or if another worker holds the cursor."""
        db, params = self._scope.unqueued.db, self._params  # it skips what is locked
        look = db.read(self._reads.look, params)
        if not look or not look[0][1]:
            return []

        def take(session: Session) -> list[Message]:
            if look[0][0] is None:
                cursor = locks.new_cursor(params["namespace"], params["thread_id"], params["consumer"])
                if not session.read(self._reads.may_create, params | {"lock": cursor})[0][0]:
                    return []
                session.change(_CREATE, params)
            if not (locked := session.read(self._reads.lock, params)):
                require_write_access(session, params["namespace"])
                return []
            found = session.read(self._reads.unread, params | {"seq": locked[0][0], "limit": limit})
            unread = [row[1:] for row in found if row[1] is not None]
            # If the batch is not full, the rest of the thread is not for this consumer, and can be skipped.
            self._end = unread[-1][-1] if len(unread) == limit else found[0][0]
            params["seqs"] = [row[-1] for row in unread if row[0]]
            if params["seqs"]:
                self._take_queued(session)
            batch = [rows.read_message(row[1:]) for row in unread if row[-1] <= self._end]
            session.change(_TAKE if batch else _SKIP, params | {"seq": self._end})
            return batch

        with self._lock:
            self._may_hold = True
            batch = db.transaction(take, idempotent=True)
            self._may_hold = bool(batch)
            if batch:
                params["created_at"] = look[0][2]
                self._renewing = self._scope.pool.lanes.renewals.start(_RENEW, params, params["seconds"] / 4)
        return batch

    def _take_queued(self, session: Session) -> None:
        """The batch ends before a message that someone is claiming or changing just now."""
        params = self._params
        if busy := set(params["seqs"]) - {seq for (seq,) in session.read(_LOCK_QUEUED, params)}:
            self._end = min(busy) - 1
            params["seqs"] = [seq for seq in params["seqs"] if seq <= self._end]
        session.change(_TAKE_QUEUED, params)

    def after(self, message: Message) -> Message | None:
        """The consumer's next message, as it is now, unless only a new batch can take it from the queue."""
        found = self._scope.db.read(self._reads.addressed, self._params | {"seq": message.seq, "limit": 1})
        return rows.read_message(found[0][1:]) if found and not found[0][0] else None

    def acknowledge(self, message: Message | None = None, *, keep_lease: bool = False) -> None:
        """Move the cursor past this message, or by default past the whole batch."""
        if self._renewing is None:
            return
        db = self._scope.unrestricted.db
        seqs = [seq for seq in self._params["seqs"] if message is None or seq == message.seq]
        params = self._params | {
            "seq": message.seq if message else self._end,
            "release": not keep_lease,
            "seqs": seqs,
        }

        def work(session: Session) -> bool:
            if (moved := bool(session.write(_ACKNOWLEDGE, params))) and seqs:
                left = set(seqs) - {seq for (seq,) in session.write(_DELIVERED, params)}
                if left and session.read(_LOST, params | {"seqs": list(left)}):
                    raise Conflict(
                        f"a task was edited while {params['consumer']!r} had it, or the lease lapsed and "
                        "a claim took it; the rest of the batch comes again, as does an edited task"
                    )
            return moved

        moved = db.transaction(work, idempotent=True)
        if not keep_lease:
            self._stop_renewing()
        if moved:
            return
        deleted = f"thread {params['thread_id']!r} was deleted while {params['consumer']!r} was reading it"
        if not (thread := db.read(_PLACE, params)):
            logger.warning(
                "The %s.", deleted
            )  # no error: a worker may delete the thread that it has finished
            return
        [(is_same, seq)] = thread
        if not is_same or seq is None:
            raise Deleted(f"{deleted}, and another has taken its id; read again, from that one's beginning")
        if keep_lease or seq < params["seq"]:
            raise Conflict(
                f"the lease of consumer {params['consumer']!r} lapsed and another worker took its messages; "
                "give it a longer lease"
            )

    def release(self) -> None:
        """Leave what is not acknowledged to the next worker."""
        with (
            self._lock,
            suppress(PgMemoryError),
        ):  # it lapses anyway, and the caller may have an error of its own
            if self._may_hold:
                self._stop_renewing()
                self._scope.unrestricted.db.transaction(self._release)

    def _release(self, session: Session) -> None:
        if session.change(_RELEASE, self._params) and self._params["seqs"]:
            session.change(_RELEASE_QUEUED, self._params)

    @contextmanager
    def batch(self, limit: int) -> Iterator[list[Message]]:
        try:
            yield self.claim(checks.positive(limit, "limit"))
            self.acknowledge()
        finally:
            self.release()

    def _stop_renewing(self) -> None:
        self._may_hold = False
        if self._renewing is not None:
            self._renewing.stop()
            self._renewing = None


class Follower:
    """The steps of `follow`, apart from its waiting, which sync and async code do differently."""

    def __init__(self, consumer: Consumer, timeout: float | timedelta | None) -> None:
        self.consumer = consumer
        duration = timedelta(0) if timeout == 0 else checks.optional_duration(timeout, "timeout")
        self._timeout = float("inf") if duration is None else duration.total_seconds()
        self._handed_out: Message | None = None
        self._idle_since: float | None = None

    def step(self) -> Message | None:
        """Acknowledge the last message, and give the next if there is one now."""
        # One at a time, so that what has expired, changed or been erased meanwhile is not handed out.
        following = None
        if self._handed_out is not None:
            following = self.consumer.after(self._handed_out)
            self.consumer.acknowledge(self._handed_out, keep_lease=following is not None)
        self._handed_out = following or next(iter(self.consumer.claim(1)), None)
        if self._handed_out is not None:
            self._idle_since = None
        return self._handed_out

    def pause(self) -> float | None:
        """How long to wait after a step that gave nothing; None when it has been idle for the timeout."""
        self._idle_since = self._idle_since or time.monotonic()
        return poll_seconds(time.monotonic() - self._idle_since, self._timeout)


def poll_seconds(idle: float, timeout: float) -> float | None:
    shortest, longest = POLL_SECONDS
    return min(max(shortest, idle / 4), longest, timeout - idle) if idle < timeout else None
