"""Making a thread hold its client's conversation. `pgmemory.transcripts` decides what that takes."""

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

from pgmemory.db.session import Database, Session
from pgmemory.models.message import WITHDRAWN, Message, new_id
from pgmemory.models.window import is_request
from pgmemory.queries.base import fragments, rows
from pgmemory.queries.base.fragments import AT_SEQS, IN_THREAD, MESSAGE_COLUMNS
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.facts.learning_state import Progress
from pgmemory.queries.messages import taking_back
from pgmemory.queries.messages.appending import Appender
from pgmemory.queries.messages.messages import MessageQueries
from pgmemory.queries.messages.threads import ThreadKey, ThreadQueries
from pgmemory.transcripts.planning import Mode, Plan, plan
from pgmemory.transcripts.rows import Row, Rows, words
from pgmemory.transcripts.turns import Conversation, Node, Turn

# How many of a conversation's last messages are compared, unless they leave it open where it stands.
WINDOW = 100
# They are compared with a few more of the thread's last rows, and with its first, which trimming often spares.
_SLACK, _HEAD = 20, 4


_ROW = f"{fragments.live()}, m.is_edited, {MESSAGE_COLUMNS}"
# The limits are in subqueries, so that the planner reads the primary key in order.
_ENDS = f"""
SELECT t.last_seq, t.rewound_through, m.* FROM pgmemory.threads t LEFT JOIN (
    (SELECT {_ROW} FROM pgmemory.messages m WHERE {IN_THREAD} ORDER BY m.seq DESC LIMIT (SELECT %(tail)s::bigint))
    UNION ALL
    (SELECT {_ROW} FROM pgmemory.messages m WHERE {IN_THREAD} ORDER BY m.seq LIMIT (SELECT {_HEAD}))
) m ON true
WHERE t.namespace = %(namespace)s AND t.id = %(thread_id)s AND {{}}"""
# With no row, an id is one that was removed.
_BY_ID = f"""
SELECT k.id, m.* FROM unnest(%(ids)b::text[]) k (id) LEFT JOIN LATERAL (
    SELECT {_ROW} FROM pgmemory.messages m WHERE {fragments.has_id("k.id")} OFFSET 0) m ON true
WHERE {{}} AND (m.seq IS NOT NULL OR (
    SELECT true FROM pgmemory.removed_messages r
    WHERE r.namespace = %(namespace)s AND r.digest = pgmemory._removal_digest(%(thread_id)s, k.id)))"""
_WITHDRAW = (
    f"UPDATE pgmemory.messages m SET metadata = metadata || '{json.dumps({WITHDRAWN: True})}' WHERE {AT_SEQS}"
)
_RESTORE = f"UPDATE pgmemory.messages m SET metadata = metadata - '{WITHDRAWN}' WHERE {AT_SEQS}"
_RENAME = f"UPDATE pgmemory.messages m SET id = %(id)s WHERE {AT_SEQS}"
_AS_SENT = f"UPDATE pgmemory.messages m SET is_edited = false WHERE {AT_SEQS}"


class Recorder:
    def __init__(self, scope: Scope, thread: ThreadKey, node: Node | None = None) -> None:
        self._scope, self._thread, self._node = scope, thread, node
        self._params = thread.params(scope)

    def record(
        self, conversation: Conversation, mode: Mode, *, ttl: timedelta | None = None, adds: bool = True
    ) -> Plan:
        """Gives what was done, with `added` as stored. With `adds=False`, adding those is left to the caller."""
        size = len(conversation.items)
        turns = {size: conversation.last(size)} if size <= WINDOW else {}
        if mode is Mode.APPEND and turns and all(turn.is_new and not turn.has_id for turn in turns[size]):
            new = [turn.message for turn in turns[size]]  # none of them can be stored already
            return Plan(self._add(self._scope, new, ttl))
        # Once before the lock is taken, since a model can be slow to embed, and there may be nothing to do.
        expected = self._plan(self._scope.db, conversation, turns, mode)
        if not (expected if adds else replace(expected, added=[])).has_changes:
            return expected
        texts = [new.content for _, new in expected.edited]
        if adds and not self._scope.defer_embedding:
            texts += [message.content for message in expected.added]
        scope = self._scope.with_vectors(texts)

        def work(session: Session) -> Plan:
            ThreadQueries(scope).create_and_lock(session, self._thread)
            found, locked = self._plan(session, conversation, turns, mode), scope.within(session)
            for message in found.retired:
                session.change(_RENAME, self._params | {"seqs": [message.seq], "id": message.id})
            self._withdraw(session, found.withdrawn)
            self._restore(session, found.restored)
            self._edit(locked, found)
            if found.rewinds_gap:
                ThreadQueries(scope).note_rewind(session, self._thread)
            if adds:
                found.added = self._add(locked, found.added, ttl)
            return found

        with scope.writing(self._thread.id):
            return scope.db.transaction(work, idempotent=True)

    def withdraw(self, messages: Sequence[Message]) -> None:
        """Withdraw stored messages, for a framework that says which."""

        def work(session: Session) -> None:
            if ThreadQueries(self._scope).lock(session, self._thread):
                self._withdraw(session, list(filter(self._scope.owner.may_change, messages)))

        with self._scope.writing(self._thread.id):
            self._scope.db.transaction(work, idempotent=True)

    def _plan(
        self, db: Database, conversation: Conversation, turns: dict[int, list[Turn]], mode: Mode
    ) -> Plan:
        """Compare ever more, until the rest cannot matter. `turns` keeps what has been converted."""
        count = WINDOW
        while True:
            size = min(count, len(conversation.items))
            sent = turns[size] = turns.get(size) or conversation.last(size)
            stored = self._rows(db, sent, max(count, len(sent)) + _SLACK, retires=mode is not Mode.APPEND)
            found, earlier = plan(sent, stored, mode), len(conversation.items) - size
            # Where every turn is news, as an event is, the thread must also have had room for the earlier ones.
            first = min((message.seq or 0 for message in found.stored.values()), default=earlier + 1)
            is_complete = found.ignores_earlier_turns and not (sent[0].is_new and first <= earlier)
            if found.ignores_unread_rows and (is_complete or not earlier):
                found.retired = stored.retired
                return found
            count = max(4 * count, len(conversation.items) * found.repeats_itself)

    def _rows(self, db: Database, turns: Sequence[Turn], tail: int, *, retires: bool) -> Rows:
        is_own = self._scope.owner.thread
        ends = db.read(_ENDS.format(is_own), self._params | {"tail": tail})
        found = {row[-1]: row[2:] for row in ends if row[-1] is not None}
        unread_before = sorted(found)[-tail] if len(found) >= tail + _HEAD else 0
        held = {row[2] for row in found.values()}
        removed = set()
        if ids := [turn.message.id for turn in turns if turn.has_id and turn.message.id not in held]:
            for message_id, *row in db.read(_BY_ID.format(is_own), self._params | {"ids": ids}):
                if row[-1] is None:
                    removed.add(message_id)
                else:
                    found[row[-1]] = tuple(row)
        live = [(rows.read_message(row[2:]), row[1]) for _, row in sorted(found.items()) if row[0]]
        sent = {key for turn in turns for key in (turn.message.id, words(turn.message))}
        heard = {_writer(message) for message, _ in live if message.id in sent or words(message) in sent}
        given = {turn.message.id: turn.message for turn in turns if retires and not turn.is_context}
        stored = [self._row(message, is_edited, _writer(message) in heard) for message, is_edited in live]
        return Rows(
            stored,
            retired=[_retire(row) for row in stored if row.is_superseded_by(given.get(row.message.id))],
            removed=removed | {row[2] for row in found.values() if not row[0]},
            last_seq=ends[0][0] if ends else 0,
            rewound_through=ends[0][1] if ends else 0,
            unread_before=unread_before,
        )

    def _row(self, message: Message, is_edited: bool | None, is_heard: bool) -> Row:
        """`is_heard` says that the conversation has something that this message's agent stored."""
        owner = self._scope.owner
        if owner.is_general and not owner.reaches(message):  # a guest's message only holds its place
            return Row(Message(role="tool", seq=message.seq), is_edited=False, is_others=True, is_aside=False)
        is_own = owner.user_id in (None, message.user_id) or not (message.user_id or owner.is_member)
        node = self._node
        is_siblings = node is not None and node.runs_beside(message)
        own_names = zip((self._thread.agent_id, node and node.name), _writer(message), strict=True)
        is_other_agents = any(own and name and own != name for own, name in own_names)
        return Row(
            message,
            is_edited,
            is_others=not is_own or is_siblings or (is_other_agents and not is_heard),
            is_aside=is_other_agents and not is_request(message),
        )

    def _add(self, scope: Scope, messages: list[Message], ttl: timedelta | None) -> list[Message]:
        for message in messages:
            message.metadata.update(self._node.marks if self._node else {})
        return Appender(scope, self._thread).add(messages, ttl=ttl).messages

    def _withdraw(self, session: Session, messages: Sequence[Message]) -> None:
        if messages:
            params = self._params | {"seqs": [message.seq for message in messages]}
            taking_back.take_back(session, AT_SEQS, params, stay=True)
            session.change(_WITHDRAW, params)

    def _restore(self, session: Session, messages: Sequence[Message]) -> None:
        progress = Progress(self._scope.namespace, self._thread.id)
        if seqs := [message.seq or 0 for message in messages]:
            session.change(_RESTORE, self._params | {"seqs": seqs})
            progress.unsummarise(session, min(seqs))
        for seq in seqs:
            progress.learn_again(session, seq)

    def _edit(self, locked: Scope, found: Plan) -> None:
        for old, new in found.edited:  # all of them stand by now
            changes: dict[str, Any] = {
                name: getattr(new, name) for name in ("tool_calls", "is_error", "payload")
            }
            changes |= {"content": new.parts or new.content, "usage": new.usage or old.usage}
            changes["model"] = new.model or old.model
            changes["metadata"] = {
                key: value for key, value in old.metadata.items() if key != WITHDRAWN
            } | new.metadata
            found.stored[new.id] = MessageQueries(locked).update(self._thread, old.id, changes, None)
            locked.database.write(f"{_AS_SENT} RETURNING seq", self._params | {"seqs": [old.seq]})


def _writer(message: Message) -> tuple[str | None, str]:
    return message.agent_id, Node.name_of(message)


def _retire(row: Row) -> Message:
    """Give it an id of its own, which frees the client's. It keeps its place and its usage."""
    row.message.id = new_id()
    return row.message
