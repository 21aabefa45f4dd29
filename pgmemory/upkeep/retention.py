"""A namespace's retention policy, and the sweep that enforces it."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from pgmemory.db.session import Row, Session
from pgmemory.models import checks
from pgmemory.models.message import DOCUMENT_ROLE
from pgmemory.queries.base import fragments
from pgmemory.queries.base.bulk import change_rows
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.facts.chains import Chains
from pgmemory.queries.facts.holding import hold_free
from pgmemory.queries.facts.sources import IS_SOURCE, Said, owners_of, said_in, said_where
from pgmemory.queries.messages.copies import left
from pgmemory.queries.messages.taking_back import Facts
from pgmemory.upkeep.sweeping import COLUMNS, Sweep

MAX_DAYS = 36_500
# A batch holds its threads, so it is small.
BATCH = 200

_HERE = "namespace = %(namespace)s"
_CUTOFF = "statement_timestamp() - {} * interval '24 hours'"
_POLICY = f"""
SELECT retention_days, keeps_facts, {_CUTOFF.format("retention_days")} FROM pgmemory.namespaces
WHERE {_HERE} AND retention_days IS NOT NULL"""
_SET = """
INSERT INTO pgmemory.namespaces (namespace, retention_days, keeps_facts) VALUES (%(namespace)s, %(days)s, %(keeps)s)
ON CONFLICT (namespace) DO UPDATE SET retention_days = excluded.retention_days, keeps_facts = excluded.keeps_facts"""
_NEWEST = f"""SELECT coalesce(max(m.created_at), '0001-01-02 00:00Z') FROM pgmemory.messages m
    WHERE m.{_HERE} AND {fragments.conversation()} AND m.created_at <= {{}}"""
# Two probes of an index. If there is a policy: the time of the newest message that is older than it allows.
NEWEST_OLD = f"""(
    SELECT ({_NEWEST.format(_CUTOFF.format("n.retention_days"))})
    FROM pgmemory.namespaces n WHERE n.{_HERE} AND n.retention_days IS NOT NULL)"""

_OLD = f"""m.{_HERE} AND {fragments.conversation()} AND m.created_at < %(cutoff)s AND m.role <> '{DOCUMENT_ROLE}'
    AND (m.send_to = '{{}}' OR NOT EXISTS (
        SELECT FROM pgmemory.deliveries d WHERE d.{_HERE} AND d.thread_id = m.thread_id AND d.seq = m.seq OFFSET 0))"""
# A thread that goes on, and whose summary a sweep has cost within a day.
_RESTS = f"""EXISTS (
    SELECT FROM pgmemory.learning l
    JOIN pgmemory.summaries s ON s.namespace = l.namespace AND s.thread_id = l.thread_id
    WHERE l.{_HERE} AND l.thread_id = m.thread_id AND l.swept_through <= m.created_at
      AND l.swept_through > %(cutoff)s::timestamptz - interval '24 hours'
      AND (SELECT last.created_at FROM pgmemory.messages last WHERE last.{_HERE} AND last.thread_id = m.thread_id
           ORDER BY last.seq DESC LIMIT 1) >= %(cutoff)s OFFSET 0)"""
_PAGE = f"""
SELECT m.created_at, m.thread_id, m.seq FROM pgmemory.messages m
WHERE {_OLD} AND NOT {_RESTS}
  AND (m.created_at, m.thread_id, m.seq) > (%(time)s::timestamptz, %(thread)s, %(seq)s::bigint)
ORDER BY m.created_at, m.thread_id, m.seq LIMIT (SELECT %(batch)s::int)"""
_LOCK_THREADS = f"""
SELECT t.* FROM unnest(%(threads)b::text[]) k (id), LATERAL (
    SELECT ctid::text, id, id FROM pgmemory.threads WHERE {_HERE} AND id = k.id OFFSET 0 FOR UPDATE SKIP LOCKED) t"""
_LOCK_MESSAGES = f"""
SELECT {COLUMNS} FROM unnest(%(threads)b::text[], %(seqs)b::bigint[]) k (thread_id, seq), LATERAL (
    SELECT ctid, * FROM pgmemory.messages
    WHERE {_HERE} AND thread_id = k.thread_id AND seq = k.seq OFFSET 0 FOR UPDATE SKIP LOCKED) m"""
_NOTE = f"""
UPDATE pgmemory.learning SET swept_through = %(cutoff)s WHERE {_HERE} AND thread_id = ANY(%(threads)b::text[])"""

_IS_EMPTY = f"NOT EXISTS (SELECT FROM pgmemory.messages m WHERE m.{_HERE} AND m.thread_id = t.id OFFSET 0)"
# A visitor's facts go with the thread, so it lasts as long as they do.
_IS_DONE = f"""{_IS_EMPTY}
    AND NOT EXISTS (SELECT FROM pgmemory.facts f WHERE f.{_HERE} AND f.visitor_thread_id = t.id OFFSET 0)"""
_THESE = f"t.{_HERE} AND t.id = ANY(%(threads)b::text[])"
_DELETE_EMPTY = f"DELETE FROM pgmemory.threads t WHERE {_THESE} AND {_IS_DONE}"
_UNTITLE = f"""
UPDATE pgmemory.threads t SET title = NULL, metadata = '{{}}'
WHERE {_THESE} AND (title IS NOT NULL OR metadata <> '{{}}') AND {_IS_EMPTY}"""
_LEFT_EMPTY = f"""
SELECT t.id FROM pgmemory.threads t
WHERE t.{_HERE} AND t.kind = 'conversation' AND t.last_seq > 0 AND t.updated_at < %(cutoff)s AND {_IS_EMPTY}"""
# From a message that was deleted earlier, by a call that kept its facts.
_ORPHANED = f"""a.source_thread_id IS NOT NULL AND NOT starts_with(a.source_thread_id, '{fragments.STORAGE_PREFIX}')
    AND a.created_at < %(cutoff)s AND NOT EXISTS (SELECT FROM pgmemory.messages m WHERE {IS_SOURCE} OFFSET 0)"""
_COUNT = f"SELECT count(*), count(DISTINCT m.thread_id) FROM pgmemory.messages m WHERE {_OLD}"


class Policy(NamedTuple):
    days: int
    keep_facts: bool

    @classmethod
    def of(cls, days: object, keep_facts: object) -> "Policy | None":
        """From a caller's arguments."""
        keeps = checks.flag(keep_facts, "keep_facts")
        return None if days is None else cls(checks.whole_number(days, "days", MAX_DAYS, minimum=1), keeps)

    def __str__(self) -> str:
        facts = "their facts stay" if self.keep_facts else "their facts go with them"
        return f"conversations are kept for {self.days:,} day(s), and {facts}"


class Due(NamedTuple):
    messages: int
    threads: int
    facts: int


def policy_of(scope: Scope) -> Policy | None:
    return next((Policy(*row[:2]) for row in scope.db.read(_POLICY, scope.params)), None)


def set_policy(scope: Scope, policy: Policy | None) -> None:
    days, keeps = policy or (None, False)
    params = scope.params | {"days": days, "keeps": keeps}
    if policy or policy_of(scope):
        scope.db.transaction(lambda session: session.change(_SET, params), idempotent=True)


def count_due(scope: Scope, policy: Policy) -> Due:
    """The messages that this policy would delete now, their threads, and the facts that have such a source."""

    def work(session: Session) -> Due:
        [(cutoff,)] = session.read(f"SELECT {_CUTOFF.format('%(days)s::int')}", {"days": policy.days})
        params = scope.params | {"cutoff": cutoff}
        said = (
            []
            if policy.keep_facts
            else [*said_in(session, _OLD, params), *said_where(session, _ORPHANED, params)]
        )
        messages, threads = session.read(_COUNT, params)[0]
        return Due(messages, threads, len({each.fact_id for each in said}))

    return scope.db.transaction(work, idempotent=True)


def enforce(scope: Scope, since: datetime | None = None) -> Iterator[int]:
    """Delete what is older than the policy allows. Yields how many messages and facts each batch deleted.

    With `since`, it looks only at the messages from then on.
    """
    if not (found := scope.db.read(_POLICY, scope.params)):
        return
    days, keep_facts, cutoff = found[0]
    params: dict[str, Any] = scope.params | {"cutoff": cutoff, "batch": BATCH}
    sweep, after = Sweep(scope, Facts.KEEP if keep_facts else Facts.DROP), (since or "-infinity", "", 0)
    while page := scope.db.read(_PAGE, params | dict(zip(("time", "thread", "seq"), after, strict=True))):
        if policy_of(scope) != (days, keep_facts):  # as when a slip of the hand has been put right
            return
        yield sweep.batch(partial(_lock, _OLD, params, page), partial(_tidy, params)) or 0
        after = page[-1]
    sweep.finish()
    if since is None:
        orphans = (
            [] if keep_facts else scope.db.transaction(lambda session: said_where(session, _ORPHANED, params))
        )
        for start in range(0, len(orphans), BATCH):
            yield scope.db.transaction(partial(_drop, scope.namespace, orphans[start : start + BATCH]))
        outlasting = scope.db.transaction(
            lambda session: left(session, None, "m.created_at < %(cutoff)s", params)
        )
        keys = [(cutoff, thread_id, seq) for thread_id, seqs in outlasting.items() for seq in seqs]
        for start in range(0, len(keys), BATCH):
            sweep.batch(partial(_lock, "true", params, keys[start : start + BATCH]))
        empty = [thread_id for (thread_id,) in scope.db.read(_LEFT_EMPTY, params)]
        for start in range(0, len(empty), BATCH):
            scope.db.transaction(
                partial(_delete_empty, params, empty[start : start + BATCH]), idempotent=True
            )


def newest_left(scope: Scope, until: datetime) -> datetime:
    """The time of the newest message up to then."""
    params = scope.params | {"until": until}
    newest: datetime = scope.db.transaction(
        lambda session: session.read(_NEWEST.format("%(until)s"), params)
    )[0][0]
    return newest


def _lock(due: str, params: dict[str, Any], page: list[Row], session: Session) -> list[Row]:
    """Those of the page's messages that nobody has, and that are still `due`."""
    free = {
        row[1] for row in session.read(_LOCK_THREADS, params | {"threads": list({row[1] for row in page})})
    }
    keys = [row for row in page if row[1] in free]
    return session.read(
        f"{_LOCK_MESSAGES} WHERE {due}",
        params | {"threads": [k[1] for k in keys], "seqs": [k[2] for k in keys]},
    )


def _tidy(params: dict[str, Any], session: Session, gone: list[Row]) -> None:
    threads = list({row[2] for row in gone})
    session.change(_NOTE, params | {"threads": threads})
    _delete_empty(params, threads, session)


def _delete_empty(params: dict[str, Any], threads: list[str], session: Session) -> None:
    """One that an application's own foreign key holds stays, with no title."""

    def delete(part: list[Row]) -> set[Row]:
        session.change(_DELETE_EMPTY, params | {"threads": [row[1] for row in part]})
        return set()

    locked = session.read(_LOCK_THREADS, params | {"threads": threads})
    change_rows(session, delete, locked)
    session.change(_UNTITLE, params | {"threads": [row[1] for row in locked]})


def _drop(namespace: str, said: list[Said], session: Session) -> int:
    busy = hold_free(session, namespace, owners_of(said))
    return Chains(session, namespace).drop([each for each in said if each.owner not in busy])
