"""Forgetting a fact: it is deleted, and the turns that tell of it leave recall and the summary."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import dropwhile, takewhile

from pgmemory.db.session import Session
from pgmemory.models.message import REPLY_ROLES, Message
from pgmemory.models.results import Fact
from pgmemory.queries.base import fragments, rows
from pgmemory.queries.base.access import require_write_access
from pgmemory.queries.base.owner import Owner
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.base.thread_locks import lock_threads
from pgmemory.queries.facts import former
from pgmemory.queries.facts.chains import Chains
from pgmemory.queries.facts.facts import FACT_COLUMNS, read_fact, read_sources
from pgmemory.queries.facts.former import Former
from pgmemory.queries.facts.holding import FactOwner
from pgmemory.queries.facts.learning_state import Progress
from pgmemory.queries.facts.remembering import may_end_predecessors, require_own_fact
from pgmemory.queries.messages.copies import copies_of
from pgmemory.queries.messages.taking_back import Facts, delete_copies

# A fact that an agent stored through a tool has no source, but the call has its words.
_CALLS = f"""
SELECT {fragments.MESSAGE_COLUMNS} FROM pgmemory.messages m
WHERE m.namespace = %(namespace)s AND {{}} AND {fragments.conversation()} AND m.tool_calls IS NOT NULL
  AND m.lexemes @@ (SELECT nullif(replace(
      array_to_tsvector({fragments.terms("%(content)s")})::text, ' ', ' & '), '')::tsquery)"""
_REQUEST = f"""
SELECT {fragments.MESSAGE_COLUMNS} FROM pgmemory.messages m
WHERE {fragments.IN_THREAD} AND m.seq < %(seq)s::bigint AND m.role = 'user' ORDER BY m.seq DESC LIMIT (SELECT 1)"""
_FOLLOWING = f"""
SELECT m.seq, m.role, m.user_id, m.sent_from FROM pgmemory.messages m
WHERE {fragments.IN_THREAD} AND m.seq > %(seq)s::bigint AND {fragments.STANDING} ORDER BY m.seq LIMIT (SELECT 1000)"""
_HIDE = f"UPDATE pgmemory.messages m SET is_forgotten = true WHERE {fragments.AT_SEQS}"


class _Restated(Exception):
    """The fact got another source while its threads were being locked."""


def forget_fact(scope: Scope, fact_id: str, *, restore: bool) -> bool:
    """False if there was no such fact, or it had expired."""
    statement = f"""
        SELECT {fragments.live("f")}, {FACT_COLUMNS} FROM pgmemory.facts f
        WHERE f.namespace = %(namespace)s AND f.id = %(id)s AND {scope.owner.facts}"""

    def work(session: Session) -> bool:
        for is_live, *row in session.read(statement, scope.params | {"id": fact_id}):
            require_own_fact(scope, session, fact_id)
            fact, chains = read_fact(tuple(row)), Chains(session, scope.namespace)
            telling = _Telling(scope, session, fact)
            sources = telling.hide()
            chains.hold([FactOwner.of(fact)])
            if any(each not in sources for each in telling.sources()):
                raise _Restated
            if chains.forget(fact, restore=restore or not may_end_predecessors(scope, session, fact_id)):
                return bool(is_live)
        require_write_access(session, scope.namespace)
        return False

    while True:
        with suppress(_Restated):
            return scope.db.transaction(work)


class _Telling:
    """The owner's own turns that tell of a fact. A source that others share, such as a handbook, stays in recall."""

    def __init__(self, scope: Scope, session: Session, fact: Fact) -> None:
        self._scope, self._session, self._fact = scope.unrestricted.within(session), session, fact
        self._owner = Owner.of(fact.user_id, fact.space_id).visiting(fact.visitor_thread_id)
        self._member = scope.owner.user_id if scope.owner.is_member else None

    def sources(self) -> list[tuple[str, str]]:
        return [(each.thread_id, each.message_id) for each in read_sources(self._scope, [self._fact.id])]

    def hide(self) -> list[tuple[str, str]]:
        """Mark them and their replies, and take them out of summaries and storages.

        Gives the sources that it went by.
        """
        session, namespace = self._session, self._scope.namespace
        sources = read_sources(self._scope, [self._fact.id])
        stored = [*(source.message for source in sources if source.message), *self._calls()]
        turns = sorted(filter(self._is_own, stored), key=lambda turn: (turn.thread_id, turn.seq))
        if turns:
            lock_threads(session, namespace, {str(turn.thread_id) for turn in turns})
        for turn in turns:
            seqs = [turn.seq, *self._reply(turn)]
            params = {"namespace": namespace, "thread_id": turn.thread_id, "seqs": seqs}
            session.change(_HIDE, params)
            delete_copies(session, namespace, copies_of(session, fragments.AT_SEQS, params), Facts.KEEP)
            former.note(
                session,
                namespace,
                turn.thread_id,
                turn.id,
                Former(former.digest(self._fact.content), is_forgotten=True),
            )
            Progress(namespace, str(turn.thread_id)).unsummarise(session, turn.seq or 0)
        return [(each.thread_id, each.message_id) for each in sources]

    def _is_own(self, message: Message) -> bool:
        is_in_visit = self._fact.visitor_thread_id in (None, message.thread_id)
        return self._owner.reaches(message) and is_in_visit and self._member in (None, message.user_id)

    def _calls(self) -> Iterator[Message]:
        """The tool calls that have the fact's text for an argument, and the request before each."""
        params = self._owner.params | {"namespace": self._scope.namespace, "content": self._fact.content}
        for call in map(rows.read_message, self._session.read(_CALLS.format(self._owner.messages()), params)):
            if any(_holds(each.arguments, self._fact.content) for each in call.tool_calls):
                yield call
                place = {"thread_id": call.thread_id, "seq": call.seq}
                yield from map(rows.read_message, self._session.read(_REQUEST, params | place))

    def _reply(self, turn: Message) -> list[int]:
        if turn.role != "user" and not turn.tool_calls:
            return []
        params = {"namespace": self._scope.namespace, "thread_id": turn.thread_id, "seq": turn.seq}
        following = self._session.read(_FOLLOWING, params)
        # The same user may have gone on before the reply came.
        rest = dropwhile(
            lambda row: row[1] not in REPLY_ROLES and row[2:] == (turn.user_id, turn.sent_from), following
        )
        reply = takewhile(lambda row: row[1] != "user", rest)
        return [
            seq
            for seq, role, user_id, _ in reply
            if role in REPLY_ROLES and (self._member is None or user_id in (None, self._member))
        ]


def _holds(arguments: object, text: str) -> bool:
    if isinstance(arguments, str) and arguments.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    values = (
        arguments.values()
        if isinstance(arguments, dict)
        else arguments
        if isinstance(arguments, list)
        else None
    )
    return arguments == text if values is None else any(_holds(value, text) for value in values)
