"""A thread's summary, and how far it has been learned. The caller of each change holds the thread's row."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pgmemory.db.session import Database, Session
from pgmemory.models.results import Summary
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.facts.holding import FactOwner, as_arrays

# A summary's through_seq and its text.
_Version = tuple[int, str]

_THREAD = "namespace = %(namespace)s AND id = %(thread_id)s"
_OF_THREAD = "namespace = %(namespace)s AND thread_id = %(thread_id)s"
_NO_FAILURE = "attempts = 0, postponed = 0, retry_at = NULL, is_parked = false, error = NULL"

_STATE = """
SELECT t.created_at, t.user_id, t.space_id, t.is_visitor, t.application_id, t.learn_from,
       coalesce(l.learned_through, 0), coalesce(l.edited, '{}'), coalesce(l.is_rebuilding, false),
       s.content, s.through_seq, CASE WHEN l.attempts > 0 THEN l.error END, t.timezone
FROM pgmemory.threads t
LEFT JOIN pgmemory.learning l ON l.namespace = t.namespace AND l.thread_id = t.id
LEFT JOIN pgmemory.summaries s ON s.namespace = t.namespace AND s.thread_id = t.id
WHERE t.namespace = %(namespace)s AND t.id = %(thread_id)s"""

_ADVANCE = f"""
INSERT INTO pgmemory.learning AS l (namespace, thread_id, learned_through, edited, is_rebuilding)
VALUES (%(namespace)s, %(thread_id)s, %(learned)s::bigint, %(edited)s::bigint[], %(rebuilding)s)
ON CONFLICT (namespace, thread_id) DO UPDATE
SET learned_through = excluded.learned_through, edited = excluded.edited, is_rebuilding = excluded.is_rebuilding,
    {_NO_FAILURE}"""
_MOVE = f"""
UPDATE pgmemory.threads SET learn_from = CASE WHEN last_seq > %(through)s::bigint THEN %(through)s::bigint + 1 END
WHERE {_THREAD}"""
_SUMMARY = f"SELECT from_seq, earlier::text, through_seq, content FROM pgmemory.summaries WHERE {_OF_THREAD}"
_SUMMARISE = """
INSERT INTO pgmemory.summaries AS s (namespace, thread_id, content, from_seq, through_seq, earlier)
VALUES (%(namespace)s, %(thread_id)s, %(content)s, %(first)s::bigint, %(last)s::bigint, %(earlier)s::jsonb)
ON CONFLICT (namespace, thread_id) DO UPDATE
SET content = excluded.content, from_seq = least(s.from_seq, excluded.from_seq), through_seq = excluded.through_seq,
    earlier = excluded.earlier, updated_at = excluded.updated_at"""
_DROP_SUMMARY = f"DELETE FROM pgmemory.summaries WHERE {_OF_THREAD}"
_EARLIER_SUMMARIES = 6

_COUNT_FAILURE = """
INSERT INTO pgmemory.learning AS l (namespace, thread_id, attempts) VALUES (%(namespace)s, %(thread_id)s, 1)
ON CONFLICT (namespace, thread_id) DO UPDATE SET attempts = l.attempts + 1, postponed = 0 RETURNING attempts"""
_COUNT_WAIT = """
INSERT INTO pgmemory.learning AS l (namespace, thread_id, postponed) VALUES (%(namespace)s, %(thread_id)s, 1)
ON CONFLICT (namespace, thread_id) DO UPDATE SET postponed = l.postponed + 1 RETURNING postponed"""
_FAIL = f"""
UPDATE pgmemory.learning SET error = %(error)s, is_parked = %(parked)s,
    retry_at = statement_timestamp() + make_interval(secs => %(seconds)s)
WHERE {_OF_THREAD}"""
# A message that arrives this long after a batch was parked gives the batch another try.
PARKED_SECONDS = 3600

_REBUILD = f"UPDATE pgmemory.learning SET is_rebuilding = true WHERE {_OF_THREAD}"
_LEARN_AGAIN = f"""
UPDATE pgmemory.learning SET edited = edited || %(seq)s::bigint, {_NO_FAILURE}
WHERE {_OF_THREAD} AND %(seq)s::bigint <= learned_through"""
_REWIND = f"UPDATE pgmemory.threads SET learn_from = least(learn_from, %(seq)s::bigint) WHERE {_THREAD}"

# Whoever holds a row is about to rewrite its error.
_FORGET_ERRORS = f"""
UPDATE pgmemory.learning SET {_NO_FAILURE} WHERE namespace = %(namespace)s AND thread_id = ANY(ARRAY(
    SELECT l.thread_id FROM pgmemory.learning l WHERE l.namespace = %(namespace)s AND l.error IS NOT NULL AND {{}}
    FOR NO KEY UPDATE SKIP LOCKED))"""
# The thread is one of these owners', or a guest's turns in it are still to be learned.
_FOR_OWNERS = """EXISTS (
    SELECT FROM pgmemory.threads t,
        unnest(%(users)b::text[], %(spaces)b::text[], %(visits)b::text[]) AS owners (user_id, space_id, visit)
    WHERE t.namespace = %(namespace)s AND t.id = l.thread_id AND (
        (t.user_id, t.space_id, CASE WHEN t.is_visitor THEN t.id END)
            IS NOT DISTINCT FROM (owners.user_id, owners.space_id, owners.visit)
        OR t.space_id IS NULL AND owners.user_id IN (
            SELECT m.user_id FROM pgmemory.messages m
            WHERE m.namespace = %(namespace)s AND m.thread_id = t.id AND m.seq >= t.learn_from
            ORDER BY m.seq LIMIT 100))
    OFFSET 0)"""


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
    timezone: str | None = field(compare=False)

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

    def summarise(self, session: Session, content: str, first: int, last: int) -> None:
        _, versions = self._summaries(session)
        last = max([last, *(through for through, _ in versions)])
        self._store(
            session, first, _thinned([*(each for each in versions if each[0] < last), (last, content)])
        )

    def fail(self, session: Session, error: str, max_attempts: int, retry_after: float) -> None:
        """The batch itself is at fault, so it counts as an attempt."""
        [(attempts,)] = session.write(_COUNT_FAILURE, self._params)
        parked = attempts >= max_attempts
        seconds = PARKED_SECONDS if parked else min(retry_after * 2 ** min(attempts - 1, 30), PARKED_SECONDS)
        session.change(_FAIL, self._params | {"error": error, "parked": parked, "seconds": float(seconds)})

    def postpone(self, session: Session, error: str, seconds: float) -> int:
        """Gives how often in a row that has happened."""
        [(times,)] = session.write(_COUNT_WAIT, self._params)
        session.change(_FAIL, self._params | {"error": error, "parked": False, "seconds": float(seconds)})
        return int(times)

    def unsummarise(self, session: Session, seq: int) -> None:
        """Go back to the last summary that ends before this message, if any. A learner makes the rest again."""
        first, versions = self._summaries(session)
        kept = [each for each in versions if each[0] < seq]
        if kept == versions:
            return
        if kept:
            self._store(session, first, kept)
        else:
            session.change(_DROP_SUMMARY, self._params)
        self.summarise_again(session, kept[-1][0] + 1 if kept else first)

    def summarise_again(self, session: Session, seq: int) -> None:
        if session.change(_REBUILD, self._params):
            session.change(_REWIND, self._params | {"seq": seq})

    def learn_again(self, session: Session, seq: int) -> None:
        """Have facts taken from this message once more."""
        if session.change(_LEARN_AGAIN, self._params | {"seq": seq}):
            session.change(_REWIND, self._params | {"seq": seq})

    def _summaries(self, session: Session) -> tuple[int, list[_Version]]:
        """The first message that the summary covers, and its versions, oldest first."""
        for first, earlier, *latest in session.read(_SUMMARY, self._params):
            return first, [(through, content) for through, content in [*json.loads(earlier), latest]]
        return 0, []

    def _store(self, session: Session, first: int, versions: list[_Version]) -> None:
        *earlier, (last, content) = versions
        values = {"content": content, "first": first, "last": last, "earlier": json.dumps(earlier)}
        session.change(_SUMMARISE, self._params | values)


def _thinned(versions: list[_Version]) -> list[_Version]:
    """Fewer, the older they are, so that going back a few turns or many costs a learner about as many again."""
    if len(versions) <= _EARLIER_SUMMARIES + 1:
        return versions
    ends = [0, *(through for through, _ in versions)]
    spared = min(
        range(len(versions) - 2), key=lambda at: (ends[at + 2] - ends[at]) / (ends[-1] - ends[at + 2])
    )
    return versions[:spared] + versions[spared + 1 :]


def forget_errors(session: Session, namespace: str, owners: Collection[FactOwner]) -> None:
    """After facts of these owners have gone: a learner's error can quote a fact that it was shown."""
    if owners:
        session.change(_FORGET_ERRORS.format(_FOR_OWNERS), as_arrays(namespace, list(owners)))


def forget_errors_in(session: Session, namespace: str, thread_ids: list[str]) -> None:
    """Likewise, after messages of these threads have gone."""
    statement = _FORGET_ERRORS.format("l.thread_id = ANY(%(threads)b::text[])")
    session.change(statement, {"namespace": namespace, "threads": thread_ids})


def read_summary(scope: Scope, thread_id: str) -> Summary | None:
    statement = f"""
        SELECT s.content, s.through_seq FROM (SELECT {scope.owner.thread} AS is_own OFFSET 0) checked
        LEFT JOIN (SELECT * FROM pgmemory.summaries WHERE {_OF_THREAD}) s ON true WHERE is_own"""
    found = scope.db.read(statement, scope.params | {"thread_id": thread_id})
    return Summary(*found[0]) if found and found[0][0] is not None else None


def retry_failed(scope: Scope) -> int:
    statement = (
        f"UPDATE pgmemory.learning SET {_NO_FAILURE} WHERE namespace = %(namespace)s AND error IS NOT NULL"
    )
    return scope.db.transaction(lambda session: session.change(statement, scope.params))
