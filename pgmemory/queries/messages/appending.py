"""Adding messages: in order, all or nothing, and once for each id."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import lru_cache
from typing import Any

from psycopg.errors import UniqueViolation

from pgmemory.db.session import WRITE_SETTINGS, Session, VectorNames
from pgmemory.embedders.vectors import Floats
from pgmemory.errors import Conflict, InvalidInput
from pgmemory.models.message import Message, differences, equal_but_for_id
from pgmemory.models.references import reminded
from pgmemory.queries.base import fragments, rows
from pgmemory.queries.base.bulk import insert_messages
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.indexing import backlog
from pgmemory.queries.messages import recalls, taking_back
from pgmemory.queries.messages.messages import MessageQueries
from pgmemory.queries.messages.taking_back import Facts
from pgmemory.queries.messages.threads import Locked, ThreadKey, ThreadQueries, upsert
from pgmemory.queries.queue import deliveries

# A batch within both limits is one statement. A larger batch is quicker by COPY.
_FEW_MESSAGES, _FEW_VECTORS = 8, 32

# Each column that a message fills, with its type.
_GIVEN = {
    "id": "text", "role": "text", "content": "text", "cause_by": "text", "sent_from": "text", "send_to": "text[]",
    "instruct_content": "json", "tool_calls": "json", "tool_call_id": "text", "is_error": "boolean", "parts": "json",
    "model": "text", "usage": "jsonb", "metadata": "jsonb", "payload": "json", "created_at": "timestamptz",
}  # fmt: skip
# The columns that come from the handle or the thread where the message has no value.
_DEFAULTED = {"user_id": "text", "agent_id": "text", "expires_at": "timestamptz"}
# Each parameter costs time, so a statement has one of these groups of columns only if a message uses the group.
_RARE = {
    "structure": ("instruct_content", "tool_calls", "tool_call_id", "is_error", "parts", "payload"),
    "cost": ("model", "usage"),
}
_USUAL = tuple(name for name in _GIVEN if not any(name in group for group in _RARE.values()))

_DELIVERY = """, delivery AS (
    INSERT INTO pgmemory.deliveries (namespace, thread_id, seq, consumer)
    SELECT %(namespace)s, %(thread_id)s, seq, unnest(send_to) FROM message
)"""


@lru_cache(maxsize=256)
def _append(
    vector: VectorNames,
    owned: tuple[tuple[str, str], ...],
    locking: str,
    columns: tuple[str, ...],
    messages: int,
    vectors: int,
    enqueue: bool,
    reminds: bool,
) -> str:
    """One round trip. It writes nothing, and gives no row, if an id is taken or the thread is another's."""
    types = {name: _GIVEN[name] for name in columns} | _DEFAULTED
    given = ", ".join(
        f"({messages - 1 - n}, {', '.join(f'%({name}{n})s::{kind}' for name, kind in types.items())})"
        for n in range(messages)
    )
    taken = " OR ".join(
        f"EXISTS (SELECT FROM pgmemory.messages m WHERE {fragments.has_id(f'%(id{n})s::text')})"
        for n in range(messages)
    )
    embedded = ", ".join(
        f"(%(back{n})s::int, %(dimensions{n})s::int, %(chunk{n})s::int, "
        f"%(embedding{n})b::{vector.type}, %(signature{n})b::varbit)"
        for n in range(vectors)
    )
    embedding = f""", embedding AS (
    INSERT INTO pgmemory.embeddings (namespace, thread_id, seq, model, dimensions, chunk, embedding, signature)
    SELECT %(namespace)s, %(thread_id)s, last_seq - back, %(model)s, dimensions, chunk, embedding, signature
    FROM thread, (VALUES {embedded}) AS embedded (back, dimensions, chunk, embedding, signature)
)"""
    return f"""
WITH thread AS (
    INSERT INTO pgmemory.threads AS t (namespace, id, agent_id, application_id, timezone, {", ".join(dict(owned))},
        last_seq, embedded_through, embedded_with, caught_up_with)
    SELECT %(namespace)s, %(thread_id)s, %(agent)s, %(application)s, %(timezone)s, {", ".join(dict(owned).values())},
        {messages}, {messages}, %(mark)s, %(mark)s
    FROM (SELECT {WRITE_SETTINGS}) settings
    WHERE NOT ({taken})
    {locking}
), message AS (
    INSERT INTO pgmemory.messages (
        namespace, thread_id, seq, {", ".join(columns)}, space_id, user_id, agent_id, expires_at, language)
    SELECT %(namespace)s, %(thread_id)s, last_seq - back, {", ".join(columns)},
        thread.space_id, coalesce(given.user_id, thread.user_id, %(owner)s),
        coalesce(given.agent_id, %(agent)s, thread.agent_id),
        coalesce(statement_timestamp() + make_interval(secs => %(ttl)s), expires_at), {fragments.LANGUAGE}
    FROM thread, (VALUES {given}) AS given (back, {", ".join(types)})
    RETURNING seq, space_id, user_id, agent_id, expires_at, send_to
){embedding if vectors else ""}{_DELIVERY if enqueue else ""}{recalls.WITH_MESSAGES if reminds else ""}
SELECT seq, space_id, user_id, agent_id, expires_at FROM message"""


_BY_ID = f"""
SELECT {fragments.live()}, {fragments.MESSAGE_COLUMNS}
FROM pgmemory.messages m WHERE {fragments.has_id("ANY(%(ids)b::text[])")}"""

_BY_CONTENT = f"""
SELECT {fragments.MESSAGE_COLUMNS} FROM pgmemory.messages m
WHERE m.namespace = %(namespace)s AND m.thread_id = %(thread_id)s AND {fragments.live()}
  AND m.content = ANY(%(contents)b::text[])
ORDER BY m.seq"""

_ADVANCE = f"""
UPDATE pgmemory.threads t SET last_seq = last_seq + %(added)s::bigint, updated_at = statement_timestamp(),
    {", ".join(backlog.ADVANCE)}
WHERE namespace = %(namespace)s AND id = %(thread_id)s
RETURNING updated_at"""


@dataclass(frozen=True)
class Appended:
    """The stored message for each message given, and how many were new."""

    messages: list[Message]
    added: int


class Appender:
    def __init__(self, scope: Scope, thread: ThreadKey) -> None:
        self._scope = replace(scope, embedder=None) if scope.defer_embedding else scope.with_model()
        self._thread = thread
        self._is_storage = thread.id.startswith(fragments.STORAGE_PREFIX)

    def add(
        self,
        messages: Sequence[Message],
        *,
        ttl: timedelta | None = None,
        ignore_id: bool = False,
        replacing: Sequence[str] = (),
        enqueue: bool = False,
    ) -> Appended:
        """With `ignore_id`, a message equal but for its id to a stored one counts as that one.

        With `enqueue`, each new one goes into the queue of each of its addressees.
        """
        enqueue = enqueue and any(m.send_to for m in messages) and not self._is_storage
        if not messages and not replacing:
            return Appended([], 0)
        for message in messages:
            if message.user_id is not None:
                self._scope.owner.require_author(message.user_id)
            # A stored message can be copied anywhere. In a new one, the field would be ignored without a word.
            if (
                message.space_id not in (None, self._scope.owner.space_id)
                and message.seq is None
                and not self._is_storage
            ):
                raise InvalidInput(
                    "a message is in its thread's space; add it through store.space(name).thread(id)"
                )
        values = _values(messages)
        # Before a connection is taken, since a model can be slow.
        vectors = self._scope.vectors_for_write([message.content for message in messages])
        few = (
            len({message.id for message in messages}) == len(messages) <= _FEW_MESSAGES
            and sum(len(each) for each in vectors if each is not None) <= _FEW_VECTORS
            and not (self._is_storage and any(message.space_id for message in messages))
            # Citus would run that one statement as three copies through its coordinator.
            and not (ignore_id or replacing or self._scope.pool.sharded)
        )

        def work(session: Session) -> Appended:
            thread = ThreadQueries(self._scope).create_and_lock(session, self._thread)
            if replacing:
                MessageQueries(self._scope.within(session)).remove(
                    self._thread, replacing, rewritten={message.id for message in messages}
                )
            appended = self._add_all(session, thread, messages, values, vectors, ttl, ignore_id)
            given = reminded(messages, self._scope.reminder).items()
            recalls.note(
                session,
                self._scope.namespace,
                self._thread.id,
                {appended.messages[at].seq: each for at, each in given},
            )
            if enqueue:
                new = {
                    message.seq: message
                    for message in appended.messages
                    if (message.seq or 0) > thread.last_seq
                }
                deliveries.enqueue(session, self._scope.namespace, list(new.values()))
            return appended

        with self._scope.writing(self._thread.id):
            if few and (stored := self._add_few(messages, values, vectors, ttl, enqueue)):
                return Appended(stored, len(stored))
            return self._scope.db.transaction(work, idempotent=True)

    def _add_few(
        self,
        messages: Sequence[Message],
        values: list[dict[str, Any]],
        vectors: Sequence[Floats | None],
        ttl: timedelta | None,
        enqueue: bool,
    ) -> list[Message]:
        scope, count = self._scope, len(messages)
        params = self._thread.params(scope)
        params |= {"added": count, "mark": self._mark(vectors)}
        params["ttl"] = ttl and ttl.total_seconds()
        params["model"] = scope.encoder and scope.encoder.name
        columns = _USUAL
        for group in _RARE.values():
            if any(each[name] not in (None, False) for each in values for name in group):
                columns += group
        for n, each in enumerate(values):
            params.update({f"{name}{n}": each[name] for name in (*columns, *_DEFAULTED)})
        vector_rows = [
            (count - 1 - n, *row) for n, each in enumerate(vectors) for row in rows.vector_values(each)
        ]
        for n, row in enumerate(rows.signed(vector_rows)):
            params.update(
                zip(
                    (f"back{n}", f"dimensions{n}", f"chunk{n}", f"embedding{n}", f"signature{n}"),
                    row,
                    strict=True,
                )
            )
        if given := reminded(messages, scope.reminder):
            params |= {"replies": [count - 1 - at for at in given], "memories": list(given.values())}
        locking = upsert(
            scope.owner,
            "last_seq = t.last_seq + excluded.last_seq",
            "updated_at = excluded.updated_at",
            *backlog.ADVANCE,
        )
        try:
            written = scope.db.write(
                _append(
                    scope.db.vector,
                    tuple(scope.owner.new_thread.items()),
                    locking,
                    columns,
                    count,
                    len(vector_rows),
                    enqueue,
                    bool(given),
                ),
                params,
            )
        except Conflict as error:
            if isinstance(
                error.__cause__, UniqueViolation
            ):  # another writer took an id while this one waited
                return []
            raise
        return [
            rows.as_stored(
                message,
                thread_id=self._thread.id,
                seq=seq,
                space_id=space_id,
                user_id=user_id,
                agent_id=agent_id,
                expires_at=rows.utc(expires_at),
            )
            for message, (seq, space_id, user_id, agent_id, expires_at) in zip(
                messages, sorted(written), strict=False
            )
        ]

    def _add_all(
        self,
        session: Session,
        locked: Locked,
        messages: Sequence[Message],
        values: list[dict[str, Any]],
        vectors: Sequence[Floats | None],
        ttl: timedelta | None,
        ignore_id: bool,
    ) -> Appended:
        thread, params = self._thread, self._thread.params(self._scope)

        by_id = self._stored_by_id(session, messages)
        by_content: defaultdict[str, list[Message]] = defaultdict(list)
        if ignore_id:
            for row in session.read(_BY_CONTENT, params | {"contents": [m.content for m in messages]}):
                if self._in_reach(stored_twin := rows.read_message(row)):
                    by_content[row[1]].append(stored_twin)

        stored: list[Message] = []
        new: list[int] = []
        for position, message in enumerate(messages):
            twins = by_content[message.content] if ignore_id else []
            known = next((twin for twin in twins if equal_but_for_id(twin, message)), None)
            known = known or by_id.get(message.id)
            if known is None:
                new.append(position)
                known = by_id[message.id] = rows.as_stored(
                    message,
                    thread_id=thread.id,
                    seq=locked.last_seq + len(new),
                    space_id=message.space_id if self._is_storage else locked.space_id,
                    user_id=message.user_id or locked.user_id or self._scope.owner.user_id,
                    agent_id=message.agent_id or thread.agent_id or locked.agent_id,
                )
                twins.append(known)
            elif different := (differences(known, message) if self._in_reach(known) else ["user_id"]):
                raise Conflict(
                    f"thread {thread.id!r} already has a message with id {message.id!r} and another "
                    f"{', '.join(different)}; give this one a new id, or change that one with update()"
                )
            stored.append(known)

        if new:
            [(now,)] = session.write(_ADVANCE, params | {"added": len(new), "mark": self._mark(vectors)})
            if ttl:
                for position in new:
                    stored[position].expires_at = now + ttl
            insert_messages(self._scope, session, [(stored[i], values[i], vectors[i]) for i in new])
        return Appended(stored, len(new))

    def _mark(self, vectors: Sequence[Floats | None]) -> str | None:
        """The model, for threads.embedded_with, if every message has its vectors."""
        encoder = self._scope.encoder
        return encoder.identity if encoder and all(each is not None for each in vectors) else None

    def _in_reach(self, stored: Message) -> bool:
        """An ownerless handle must not be given a guest's message, which an ownerless thread can hold."""
        return not self._scope.owner.is_general or self._scope.owner.reaches(stored)

    def _stored_by_id(self, session: Session, messages: Sequence[Message]) -> dict[str, Message]:
        """The live messages that have these ids. Expired ones are deleted, which frees their ids."""
        params = self._thread.params(self._scope)
        found = session.read(_BY_ID, params | {"ids": [message.id for message in messages]})
        if expired := [row[-1] for row in found if not row[0]]:
            taking_back.delete_at(session, self._scope.namespace, self._thread.id, expired, Facts.DROP)
        return {row[1]: rows.read_message(row[1:]) for row in found if row[0]}


def _values(messages: Sequence[Message]) -> list[dict[str, Any]]:
    values = []
    for position, message in enumerate(messages):
        try:
            values.append(rows.message_values(message))
        except InvalidInput as error:
            raise InvalidInput(f"messages[{position}]: {error}" if len(messages) > 1 else error) from None
    return values
