"""The queue: a row for each addressee of a message, until it is acknowledged. Its rules are in pgmemory.claim."""

import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any

from pgmemory.db import cancel
from pgmemory.db.pool import Pool
from pgmemory.db.renewal import Renewal
from pgmemory.db.session import Session
from pgmemory.errors import Conflict, Deleted, InvalidInput, PgMemoryError
from pgmemory.models import checks
from pgmemory.models.message import Message
from pgmemory.models.results import DeadLetter
from pgmemory.queries.base import fragments, rows
from pgmemory.queries.base.access import require_write_access
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.queue.cursors import poll_seconds

_OF_MESSAGE = "namespace = %(namespace)s AND thread_id = %(thread_id)s AND seq = %(seq)s::bigint"
_ENQUEUE = """
INSERT INTO pgmemory.deliveries (namespace, thread_id, consumer, seq)
SELECT %(namespace)s, %(thread_id)s, consumer, seq
FROM unnest(%(consumers)b::text[], %(seqs)b::bigint[]) AS new (consumer, seq) ON CONFLICT DO NOTHING"""

_CLAIM = f"""
SELECT m.receipt, {fragments.MESSAGE_COLUMNS} FROM pgmemory.claim(
    %(namespace)s, %(consumer)s, %(lease)s, %(max_attempts)s::int, %(retry_after)s, %(thread_id)s,
    coalesce(CASE WHEN %(space)s::text IS NULL THEN %(owner)s END, pgmemory._anyone()), %(ownerless)s,
    ARRAY[coalesce(%(space)s, pgmemory._anyone())]) m"""
_ACK = "SELECT pgmemory.ack(%(namespace)s, %(receipt)s)"
_FAIL = "SELECT pgmemory.fail(%(namespace)s, %(receipt)s, %(error)s)"
_EXTEND = "SELECT pgmemory.extend(%(namespace)s, %(receipt)s, %(lease)s)"
_WHAT_IS_LEFT = f"""
SELECT EXISTS (SELECT FROM pgmemory.threads WHERE namespace = %(namespace)s AND id = %(thread_id)s),
       EXISTS (SELECT FROM pgmemory.messages WHERE {_OF_MESSAGE} AND id = %(id)s)"""
_UNLOCKED = f"""
SELECT FROM pgmemory.deliveries WHERE {_OF_MESSAGE} AND consumer = %(consumer)s FOR NO KEY UPDATE SKIP LOCKED"""

_IS_DEAD = "d.namespace = %(namespace)s AND d.is_last AND d.lease_until <= statement_timestamp()"
_RETRY = f"""
UPDATE pgmemory.deliveries d
SET attempts = 0, is_last = false, lease_id = NULL, lease_until = NULL, backoff = NULL, error = NULL
WHERE {_IS_DEAD} AND d.consumer = %(consumer)s"""


def enqueue(session: Session, namespace: str, messages: Sequence[Message]) -> None:
    """Add a delivery for each addressee. The messages are stored ones, of one thread."""
    if pairs := [(name, message.seq) for message in messages for name in message.send_to]:
        consumers, seqs = map(list, zip(*pairs, strict=True))
        params = {
            "namespace": namespace,
            "thread_id": messages[0].thread_id,
            "consumers": consumers,
            "seqs": seqs,
        }
        session.change(_ENQUEUE, params)


def readdress(session: Session, namespace: str, old: Message, new: Message) -> None:
    if dropped := old.send_to - new.send_to:
        params = {"namespace": namespace, "thread_id": old.thread_id, "seq": old.seq, "names": list(dropped)}
        session.change(
            f"DELETE FROM pgmemory.deliveries WHERE {_OF_MESSAGE} AND consumer = ANY(%(names)b::text[])",
            params,
        )
    enqueue(session, namespace, [rows.as_stored(new, send_to=new.send_to - old.send_to)])


class Claim:
    """One worker's hold on one message, from `take` until `finish`.

    It is taken on the store's own connection, also under `using()`: otherwise a rollback would undo the attempt, and a
    message that always fails would never become a dead letter.
    """

    def __init__(self, scope: Scope, thread_id: str | None, consumer: object, **options: object) -> None:
        self._scope = scope
        self._params: dict[str, Any] = scope.params | {
            "ownerless": scope.owner.is_general,
            "thread_id": thread_id,
            "consumer": checks.identifier(consumer, "the consumer's name"),
            "lease": timedelta(seconds=checks.seconds(options["lease"], "lease")),
            "max_attempts": checks.positive(options["max_attempts"], "max_attempts"),
            "retry_after": timedelta(
                seconds=checks.seconds(options["retry_after"], "retry_after", allow_zero=True)
            ),
        }
        self._wait = checks.seconds(options["wait"], "wait", allow_zero=True)
        self._began: float | None = None
        self._renewal: Renewal | None = None

    def take(self) -> Message | None:
        pool, is_first = self._scope.pool, self._began is None
        self._began = self._began or time.monotonic()
        for receipt, *row in pool.write(_CLAIM, self._params):
            message = rows.read_message(row)
            self._params |= {
                "receipt": receipt,
                "thread_id": message.thread_id,
                "seq": message.seq,
                "id": message.id,
            }
            renew = partial(_unless_locked, pool, _EXTEND, dict(self._params))
            self._renewal = Renewal(renew, self._params["lease"].total_seconds() / 4)
            return message
        if is_first:
            require_write_access(pool, self._scope.namespace)
        return None

    def pause(self) -> float | None:
        """How long to wait after a `take` that gave nothing; None once the time is up."""
        return poll_seconds(time.monotonic() - (self._began or 0), self._wait)

    def finish(self, error: BaseException | None) -> None:
        if self._renewal is None:
            return
        self._renewal.stop()
        self._renewal, pool = None, self._scope.pool
        if error is not None:
            reason = checks.storable(f"{type(error).__name__}: {error}"[:2000]).removesuffix(": ")
            with suppress(PgMemoryError):  # the lease lapses anyway, and the caller has an error of its own
                write = pool.write if self._scope.database is pool else partial(_unless_locked, pool)
                write(_FAIL, self._params | {"error": reason})
            return
        cancel.checkpoint()
        if not self._scope.database.write(_ACK, self._params)[0][0]:
            raise self._why_not()

    def _why_not(self) -> PgMemoryError:
        params = self._params
        [(has_thread, has_message)] = self._scope.database.read(_WHAT_IS_LEFT, params)
        if not has_message:
            what = f"message {params['id']!r} of thread" if has_thread else "thread"
            return Deleted(
                f"{what} {params['thread_id']!r} was deleted while {params['consumer']!r} worked on it"
            )
        return Conflict(
            f"message {params['id']!r} is no longer addressed to {params['consumer']!r}, or its lease lapsed "
            "and another worker took it, which a longer lease prevents"
        )


def _unless_locked(pool: Pool, statement: str, params: dict[str, Any]) -> None:
    """Skip a delivery that is locked: the worker's own transaction may hold it, and waiting would deadlock."""
    pool.transaction(lambda session: session.read(_UNLOCKED, params) and session.write(statement, params))


def _in_reach(scope: Scope, thread_id: str | None) -> str:
    if thread_id is None:
        return f"{fragments.live()} AND {scope.owner.messages()}"
    return f"{fragments.live()} AND d.thread_id = %(thread_id)s AND {scope.owner.messages_of_thread}"


def dead_letters(
    scope: Scope, thread_id: str | None, consumer: str | None, limit: int | None
) -> list[DeadLetter]:
    statement = f"""
        SELECT d.consumer, d.attempts, pgmemory._why_failed(d.lease_id, d.error), {fragments.MESSAGE_COLUMNS}
        FROM pgmemory.deliveries d, {fragments.message_at("d")}
        WHERE {_IS_DEAD} AND coalesce(d.consumer = %(consumer)s, true) AND {_in_reach(scope, thread_id)}
        ORDER BY d.enqueued_at, d.thread_id, d.seq, d.consumer LIMIT %(limit)s::bigint"""
    params = scope.params | {"thread_id": thread_id, "consumer": consumer, "limit": limit}
    return [
        DeadLetter(consumer=name, attempts=attempts, error=error, message=rows.read_message(row))
        for name, attempts, error, *row in scope.db.read(statement, params)
    ]


def retry(scope: Scope, thread_id: str | None, consumer: str, message: object) -> bool:
    message = message.message if isinstance(message, DeadLetter) else message
    if not isinstance(message, Message) or message.thread_id is None:
        raise InvalidInput("retry takes a dead letter, or its message as the store gave it")
    if thread_id not in (None, message.thread_id):
        raise InvalidInput(f"that is a message of thread {message.thread_id!r}, not of {thread_id!r}")
    statement = f"""
        {_RETRY} AND d.thread_id = %(thread_id)s AND EXISTS (
            SELECT FROM pgmemory.messages m
            WHERE {fragments.has_id("%(id)s")} AND m.namespace = d.namespace AND m.seq = d.seq
              AND {_in_reach(scope, thread_id)})"""
    params = scope.params | {"thread_id": message.thread_id, "consumer": consumer, "id": message.id}

    def work(session: Session) -> bool:
        if not (changed := session.change(statement, params)):
            require_write_access(session, scope.namespace)
        return changed > 0

    return scope.db.transaction(work)


def retry_all(scope: Scope, consumer: str) -> None:
    """For the operator."""
    params = scope.params | {"consumer": consumer}
    scope.db.transaction(lambda session: session.change(_RETRY, params), idempotent=True)
