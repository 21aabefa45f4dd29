"""One worker's hold on one message of the queue. The rules are in pgmemory.claim."""

import asyncio
import threading
import time
from contextlib import suppress
from datetime import timedelta
from typing import Any
from uuid import uuid4

from psycopg.errors import UniqueViolation

from pgmemory.db import cancel
from pgmemory.db.renewal import Renewal
from pgmemory.db.session import Row, Session
from pgmemory.errors import Conflict, Deleted, PgMemoryError
from pgmemory.models import checks
from pgmemory.models.message import Message
from pgmemory.queries.base import fragments, rows
from pgmemory.queries.base.access import require_write_access
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.queue.cursors import poll_seconds

# How a worker is shut down. A timeout around its block is a cancellation too, so only so many cost no attempt.
_SHUTDOWNS = (KeyboardInterrupt, SystemExit, GeneratorExit, asyncio.CancelledError)
FREE_SHUTDOWNS = 10

_CLAIM = f"""
SELECT m.receipt, {fragments.MESSAGE_COLUMNS} FROM pgmemory.claim(
    %(namespace)s, %(consumer)s, %(lease)s, %(max_attempts)s::int, %(retry_after)s, %(thread_id)s,
    coalesce(CASE WHEN %(space)s::text IS NULL THEN %(owner)s END, pgmemory._anyone()), %(ownerless)s,
    ARRAY[coalesce(%(space)s, pgmemory._anyone())], %(claim_id)s) m"""
_ACK = "SELECT pgmemory.ack(%(namespace)s, %(receipt)s)"

_MINE = "namespace = %(namespace)s AND lease_id = %(claim_id)s"
# A row that is locked is skipped: the worker's own transaction may hold it, and waiting would deadlock.
_UNLOCKED = (
    f"{_MINE} AND EXISTS (SELECT FROM pgmemory.deliveries WHERE {_MINE} FOR NO KEY UPDATE SKIP LOCKED)"
)
_EXTEND = f"UPDATE pgmemory.deliveries SET lease_until = statement_timestamp() + %(lease)s WHERE {_UNLOCKED}"
_FAIL = """
UPDATE pgmemory.deliveries SET lease_id = NULL, lease_until = statement_timestamp(), error = %(error)s WHERE {}"""
_HAND_BACK = f"""
UPDATE pgmemory.deliveries
SET lease_id = NULL, lease_until = NULL, attempts = attempts - 1, is_last = false, handed_back = handed_back + 1
WHERE handed_back < {FREE_SHUTDOWNS} AND {{}} RETURNING 1"""
_THREAD = "SELECT FROM pgmemory.threads WHERE namespace = %(namespace)s AND id = %(thread_id)s"
_AS_IT_IS = f"SELECT {fragments.MESSAGE_COLUMNS} FROM pgmemory.messages m WHERE {fragments.has_id('%(id)s')}"
_TASK = ("content", "parts", "instruct_content", "tool_calls", "payload")


class Claim:
    """It lasts from `take` until `finish`.

    It is taken on a connection of the store's own, also under `using()`: otherwise a rollback would undo the attempt,
    and a message that always fails would never become a dead letter.
    """

    def __init__(self, scope: Scope, thread_id: str | None, consumer: object, **options: object) -> None:
        self._scope = scope.unrestricted
        self._is_joined = scope.database is not scope.pool
        self._params: dict[str, Any] = scope.params | {
            "ownerless": scope.owner.is_general,
            "thread_id": thread_id,
            "consumer": checks.identifier(consumer, "the consumer's name"),
            "claim_id": uuid4(),
            "lease": timedelta(seconds=checks.seconds(options["lease"], "lease")),
            "max_attempts": checks.positive(options["max_attempts"], "max_attempts"),
            "retry_after": timedelta(
                seconds=checks.seconds(options["retry_after"], "retry_after", allow_zero=True)
            ),
        }
        self._wait = checks.seconds(options["wait"], "wait", allow_zero=True)
        self._began: float | None = None
        self._held: tuple[Row, Renewal] | None = None
        # A `take` that was interrupted may have claimed a message, and under a cancelled task may still be running.
        self._is_unsure = False
        self._lock = threading.Lock()

    def take(self) -> Message | None:
        with self._lock:
            if (found := self.lease()) is None:
                return None
            self._params["receipt"], *row = found
            seconds = self._params["lease"].total_seconds() / 4
            self._held = tuple(row), self._scope.pool.lanes.renewals.start(_EXTEND, self._params, seconds)
        return rows.read_message(row)

    def lease(self) -> Row | None:
        """(receipt, *message). Nothing renews the lease."""
        lanes, is_first = self._scope.pool.lanes, self._began is None
        lane = lanes.aside if self._is_joined else lanes.main
        self._began = self._began or time.monotonic()
        self._is_unsure = True
        try:
            found = lane.write(_CLAIM, self._params)
        except Conflict as error:
            if not isinstance(error.__cause__, UniqueViolation):
                raise
            found = lane.write(_CLAIM, self._params)  # a try whose connection was lost has only now committed
        if found:
            return found[0]
        self._is_unsure = False
        if is_first:
            require_write_access(lane, self._scope.namespace)
        return None

    def pause(self) -> float | None:
        """How long to wait after a `take` that gave nothing; None once the time is up."""
        return poll_seconds(time.monotonic() - (self._began or 0), self._wait)

    def finish(self, error: BaseException | None) -> None:
        """The lease is renewed until this is done, since it may have to wait for a connection."""
        with self._lock:
            held, self._held = self._held, None
            try:
                if error is None and held:
                    self._acknowledge(held[0])
                elif error is not None and (held or (self._is_unsure and isinstance(error, _SHUTDOWNS))):
                    if held and self._is_joined:
                        held[1].stop()  # or giving up would skip the row while a renewal has it locked
                    with suppress(
                        PgMemoryError
                    ):  # the lease lapses anyway, and the caller has an error of its own
                        self._give_up(error)
            finally:
                if held:
                    held[1].stop()

    def _give_up(self, error: BaseException) -> None:
        db, mine = (self._scope.pool.lanes.aside, _UNLOCKED) if self._is_joined else (self._scope.db, _MINE)
        reason = checks.storable(f"{type(error).__name__}: {error}"[:2000]).removesuffix(": ")

        def work(session: Session) -> None:
            if not (isinstance(error, _SHUTDOWNS) and session.write(_HAND_BACK.format(mine), self._params)):
                session.change(_FAIL.format(mine), self._params | {"error": reason})

        db.transaction(work, idempotent=True)

    def _acknowledge(self, row: Row) -> None:
        cancel.checkpoint()
        db = self._scope.db
        if db.write(_ACK, self._params)[0][0]:
            return
        given, consumer = rows.read_message(row), self._params["consumer"]
        params = self._params | {"thread_id": given.thread_id, "id": given.id}
        now = [each for each in map(rows.read_message, db.read(_AS_IT_IS, params)) if each.seq == given.seq]
        if not now:
            what = f"message {given.id!r} of thread" if db.read(_THREAD, params) else "thread"
            raise Deleted(f"{what} {given.thread_id!r} was deleted while {consumer!r} worked on it")
        if any(getattr(given, name) != getattr(now[0], name) for name in _TASK):
            raise Conflict(
                f"message {given.id!r} was edited while {consumer!r} worked on it, so this attempt has failed; "
                "to note progress on a task, change its metadata"
            )
        raise Conflict(
            f"message {given.id!r} is no longer addressed to {consumer!r}, or its lease lapsed "
            "and another worker took it, which a longer lease prevents"
        )
