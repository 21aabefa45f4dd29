"""The queue: a row for each addressee of a message, until it is acknowledged. `claims` takes from it."""

from collections.abc import Sequence

from pgmemory.db.session import Session
from pgmemory.errors import InvalidInput
from pgmemory.models.message import Message
from pgmemory.models.results import DeadLetter
from pgmemory.queries.base import fragments, rows
from pgmemory.queries.base.access import require_write_access
from pgmemory.queries.base.scope import Scope

_OF_MESSAGE = "namespace = %(namespace)s AND thread_id = %(thread_id)s AND seq = %(seq)s::bigint"
_ENQUEUE = """
INSERT INTO pgmemory.deliveries (namespace, thread_id, consumer, seq)
SELECT %(namespace)s, %(thread_id)s, consumer, seq
FROM unnest(%(consumers)b::text[], %(seqs)b::bigint[]) AS new (consumer, seq) ON CONFLICT DO NOTHING"""

_HAS_ENDED = "d.namespace = %(namespace)s AND d.lease_until <= statement_timestamp()"
_RETRY = f"""
UPDATE pgmemory.deliveries d
SET attempts = 0, handed_back = 0, is_last = false, lease_id = NULL, lease_until = NULL, backoff = NULL, error = NULL
WHERE {_HAS_ENDED} AND d.consumer = %(consumer)s"""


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


def _in_reach(scope: Scope, thread_id: str | None) -> str:
    if thread_id is None:
        return f"{fragments.live()} AND {scope.owner.messages()}"
    return f"{fragments.live()} AND {scope.owner.messages_of_thread}"


def dead_letters(
    scope: Scope, thread_id: str | None, consumer: str | None, limit: int | None
) -> list[DeadLetter]:
    # These conditions are tested in the index, which a limit of unknown size has the planner read in order.
    whose = "d.thread_id = %(thread_id)s" if thread_id is not None else scope.owner.rows("d")
    named = "true" if consumer is None else "d.consumer = %(consumer)s"
    statement = f"""
        SELECT d.consumer, d.attempts, pgmemory._why_failed(d.lease_id, d.error), {fragments.MESSAGE_COLUMNS}
        FROM (SELECT * FROM pgmemory.deliveries d WHERE {_HAS_ENDED} AND d.is_last AND {named} AND {whose}
              ORDER BY d.enqueued_at, d.thread_id, d.seq, d.consumer LIMIT (SELECT NULL::bigint)) d,
            {fragments.message_at("d")}
        WHERE {_in_reach(scope, thread_id)}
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
    # As a number, is_last leaves the planner only the primary key.
    statement = f"""
        {_RETRY} AND d.is_last::int = 1 AND d.thread_id = %(thread_id)s AND d.seq = (
            SELECT m.seq FROM pgmemory.messages m
            WHERE {fragments.has_id("%(id)s")} AND {_in_reach(scope, thread_id)})"""
    params = scope.params | {"thread_id": message.thread_id, "consumer": consumer, "id": message.id}

    def work(session: Session) -> bool:
        if not (changed := session.change(statement, params)):
            require_write_access(session, scope.namespace)
        return changed > 0

    return scope.db.transaction(work)


def retry_all(scope: Scope, consumer: str) -> None:
    """For the operator."""
    params = scope.params | {"consumer": consumer}
    scope.db.transaction(lambda session: session.change(f"{_RETRY} AND d.is_last", params), idempotent=True)
