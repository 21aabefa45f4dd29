"""Deleting messages that are due, with what came from them, in short transactions that wait for no writer."""

from collections.abc import Callable, Iterator
from typing import Any

from pgmemory.db.session import Row, Session
from pgmemory.queries.base.bulk import change_rows, in_batches, warn_of_held
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.facts.holding import hold_free
from pgmemory.queries.facts.sources import owners_of, said_in
from pgmemory.queries.messages.taking_back import Facts, take_back
from pgmemory.schema import registry, tables

BATCH = 500

# Rows are found by ctid, and the namespace is in a collation that no index has, so this is never planned as a join.
_HELD = """m.namespace = %(namespace)s COLLATE "POSIX" AND m.ctid = ANY((SELECT %(rows)b::text[]::tid[])::tid[])"""
_KEY = "ROW(m.namespace, m.thread_id, m.seq)::text"
COLUMNS = f"m.ctid::text, {_KEY}, m.thread_id, m.seq, m.id"
_EXPIRED = f"""
SELECT {COLUMNS} FROM pgmemory.messages m
WHERE m.namespace = %(namespace)s AND m.expires_at <= statement_timestamp()
  AND {_KEY} NOT IN (SELECT unnest((SELECT %(left)b::text[])))
LIMIT %(batch)s::int FOR UPDATE SKIP LOCKED"""


def sweep_expired(scope: Scope) -> Iterator[int]:
    """Yields how many messages and facts each batch deleted."""
    sweep = Sweep(scope, Facts.DROP)

    def expired(session: Session) -> list[Row]:
        return session.read(_EXPIRED, scope.params | {"left": [*sweep.busy, *sweep.held], "batch": BATCH})

    while (count := sweep.batch(expired)) is not None:
        yield count
    sweep.finish()
    for entry in registry.TABLES:
        if entry.expiry and entry.table is not tables.messages:
            table, due = entry.table.fullname, f"{entry.expiry} <= statement_timestamp()"
            yield from in_batches(scope, f"DELETE FROM {table}", table, due, BATCH, {})


class Sweep:
    def __init__(self, scope: Scope, facts: Facts) -> None:
        self._scope, self._facts = scope, facts
        # The keys of the messages that were left: a writer has their facts, or they refused, and why.
        self.busy: list[str] = []
        self.held: dict[str, str] = {}

    def batch(
        self, lock: Callable[[Session], list[Row]], then: Callable[[Session, list[Row]], None] | None = None
    ) -> int | None:
        """Delete the messages that `lock` locks and gives, as `COLUMNS`, and count them with their facts.

        None if it gives none. `then` is given those that went, in the same transaction.
        """

        def work(session: Session) -> tuple[int, list[str], dict[str, str]] | None:
            if not (locked := lock(session)):
                return None
            busy, dropped = self._busy(session, locked), []

            def delete(part: list[Row]) -> set[Row]:
                params = self._params(part)
                taken = take_back(session, _HELD, params, self._facts, stay=False)
                statement = f"DELETE FROM pgmemory.messages m WHERE {_HELD} RETURNING thread_id, seq, id"
                deleted = set(session.write(statement, params))
                dropped.append(taken.facts)
                return deleted

            held = change_rows(session, delete, free := [row for row in locked if row[1] not in busy])
            gone = [row for row in free if row[1] not in held]
            if then and gone:
                then(session, gone)
            return len(gone) + sum(dropped), list(busy), held

        if (outcome := self._scope.db.transaction(work, idempotent=True)) is None:
            return None
        self.busy += outcome[1]
        self.held |= outcome[2]
        return outcome[0]

    def finish(self) -> None:
        warn_of_held(self._scope, tables.messages.fullname, "deleted", self.held)

    def _busy(self, session: Session, locked: list[Row]) -> set[str]:
        """Hold the owners of these messages' facts. Gives the keys of the messages whose facts a writer has."""
        said = [] if self._facts is Facts.KEEP else said_in(session, _HELD, self._params(locked))
        owners = hold_free(session, self._scope.namespace, owners_of(said))
        sources = {(each.thread_id, each.message_id) for each in said if each.owner in owners}
        return {key for _, key, thread_id, _, message_id in locked if (thread_id, message_id) in sources}

    def _params(self, locked: list[Row]) -> dict[str, Any]:
        return {"namespace": self._scope.namespace, "rows": [row[0] for row in locked]}
