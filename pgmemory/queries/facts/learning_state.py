"""A thread's summary, and how far it has been learned. The caller of each change holds the thread's row."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pgmemory.db.session import Database, Session
from pgmemory.models.results import Summary
from pgmemory.queries.base.scope import Scope

_THREAD = "namespace = %(namespace)s AND id = %(thread_id)s"
_OF_THREAD = "namespace = %(namespace)s AND thread_id = %(thread_id)s"
NO_FAILURE = "attempts = 0, retry_at = NULL, is_parked = false, error = NULL"

_STATE = """
SELECT t.created_at, t.user_id, t.space_id, t.is_visitor, t.application_id, t.learn_from,
       coalesce(l.learned_through, 0), coalesce(l.edited, '{}'), coalesce(l.is_rebuilding, false),
       s.content, s.through_seq, l.error
FROM pgmemory.threads t
LEFT JOIN pgmemory.learning l ON l.namespace = t.namespace AND l.thread_id = t.id
LEFT JOIN pgmemory.summaries s ON s.namespace = t.namespace AND s.thread_id = t.id
WHERE t.namespace = %(namespace)s AND t.id = %(thread_id)s"""

_ADVANCE = f"""
INSERT INTO pgmemory.learning AS l (namespace, thread_id, learned_through, edited, is_rebuilding)
VALUES (%(namespace)s, %(thread_id)s, %(learned)s::bigint, %(edited)s::bigint[], %(rebuilding)s)
ON CONFLICT (namespace, thread_id) DO UPDATE
SET learned_through = excluded.learned_through, edited = excluded.edited, is_rebuilding = excluded.is_rebuilding,
    {NO_FAILURE}"""
_MOVE = f"""
UPDATE pgmemory.threads SET learn_from = CASE WHEN last_seq > %(through)s::bigint THEN %(through)s::bigint + 1 END
WHERE {_THREAD}"""
_SUMMARISE = """
INSERT INTO pgmemory.summaries AS s (namespace, thread_id, content, from_seq, through_seq)
VALUES (%(namespace)s, %(thread_id)s, %(content)s, %(first)s::bigint, %(last)s::bigint)
ON CONFLICT (namespace, thread_id) DO UPDATE
SET content = excluded.content, from_seq = least(s.from_seq, excluded.from_seq),
    through_seq = greatest(s.through_seq, excluded.through_seq), updated_at = excluded.updated_at"""

_COUNT_FAILURE = """
INSERT INTO pgmemory.learning AS l (namespace, thread_id, attempts) VALUES (%(namespace)s, %(thread_id)s, 1)
ON CONFLICT (namespace, thread_id) DO UPDATE SET attempts = l.attempts + 1 RETURNING attempts"""
_FAIL = f"""
UPDATE pgmemory.learning SET error = %(error)s, is_parked = %(parked)s,
    retry_at = statement_timestamp() + make_interval(secs => %(seconds)s)
WHERE {_OF_THREAD}"""
# A message that arrives this long after a batch was parked gives the batch another try, in case an outage parked it.
PARKED_SECONDS = 3600

_DROP_SUMMARY = (
    f"DELETE FROM pgmemory.summaries WHERE {_OF_THREAD} AND through_seq >= %(seq)s::bigint RETURNING from_seq"
)
_TAKE_BACK = f"""
UPDATE pgmemory.learning SET is_rebuilding = is_rebuilding OR %(dropped)s, {NO_FAILURE},
    edited = CASE WHEN %(edited)s AND %(seq)s::bigint <= learned_through THEN edited || %(seq)s::bigint ELSE edited END
WHERE {_OF_THREAD} RETURNING %(seq)s::bigint = ANY(edited)"""
_REWIND = f"UPDATE pgmemory.threads SET learn_from = least(learn_from, %(seq)s::bigint) WHERE {_THREAD}"


@dataclass(frozen=True)
class State:
    """What a batch depends on besides its messages. If any of it changes during a model call, the batch is stale."""

    created_at: datetime
    user_id: str | None
    space_id: str | None
    is_visitor: bool
    application_id: str | None
    learn_from: int | None
    learned_through: int
    edited: Sequence[int]
    is_rebuilding: bool
    summary: str | None
    summary_through: int | None
    error: str | None

    def is_new(self, seq: int) -> bool:
        """Whether the present text of the message at `seq` is still to be learned."""
        return seq > self.learned_through or seq in self.edited


class Progress:
    """One thread's rows in `learning` and `summaries`."""

    def __init__(self, namespace: str, thread_id: str) -> None:
        self._params: dict[str, Any] = {"namespace": namespace, "thread_id": thread_id}

    def read(self, db: Database) -> State | None:
        return next((State(*row) for row in db.read(_STATE, self._params)), None)

    def lock(self, session: Session) -> State | None:
        session.read(f"SELECT 1 FROM pgmemory.threads WHERE {_THREAD} FOR NO KEY UPDATE", self._params)
        return self.read(session)

    def advance(self, session: Session, state: State, through: int) -> None:
        params = self._params | {
            "through": through,
            "learned": max(state.learned_through, through),
            "edited": [seq for seq in state.edited if seq > through],
            "rebuilding": state.is_rebuilding and through < state.learned_through,
        }
        session.change(_ADVANCE, params)
        session.change(_MOVE, params)

    def summarise(self, session: Session, content: str, first: int | None, last: int | None) -> None:
        session.change(_SUMMARISE, self._params | {"content": content, "first": first, "last": last})

    def fail(self, session: Session, error: str, max_attempts: int, retry_after: float) -> None:
        [(attempts,)] = session.write(_COUNT_FAILURE, self._params)
        parked = attempts >= max_attempts
        seconds = PARKED_SECONDS if parked else min(retry_after * 2 ** min(attempts - 1, 30), PARKED_SECONDS)
        session.change(_FAIL, self._params | {"error": error, "parked": parked, "seconds": float(seconds)})

    def take_back(
        self, session: Session, seq: int, *, edited: bool = False, again_from: int | None = None
    ) -> None:
        """The message at `seq` is gone or changed. A summary that covered it is rebuilt, and a new text is learned."""
        params = self._params | {"seq": seq, "edited": edited}
        again = [first for (first,) in session.write(_DROP_SUMMARY, params)]
        again += [again_from] if again_from else []
        if session.write(_TAKE_BACK, params | {"dropped": bool(again)}) == [(True,)]:
            again.append(seq)
        if again:
            session.change(_REWIND, params | {"seq": min(again)})

    def end(self, session: Session) -> None:
        """Drop the summary of a thread that has been cleared, and forget its failures."""
        session.change(_DROP_SUMMARY, self._params | {"seq": 0})
        session.change(_TAKE_BACK, self._params | {"seq": 0, "edited": False, "dropped": False})


def read_summary(scope: Scope, thread_id: str) -> Summary | None:
    statement = f"""
        SELECT s.content, s.through_seq FROM (SELECT {scope.owner.thread} AS is_own OFFSET 0) checked
        LEFT JOIN (SELECT * FROM pgmemory.summaries WHERE {_OF_THREAD}) s ON true WHERE is_own"""
    found = scope.db.read(statement, scope.params | {"thread_id": thread_id})
    return Summary(*found[0]) if found and found[0][0] is not None else None


def retry_failed(scope: Scope) -> int:
    statement = f"UPDATE pgmemory.learning SET {NO_FAILURE} WHERE namespace = %(namespace)s AND attempts > 0"
    return scope.db.transaction(lambda session: session.change(statement, scope.params))
