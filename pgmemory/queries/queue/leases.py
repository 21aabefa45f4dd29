"""Leases, by which one worker at a time does a job for an owner. Holding one takes no connection."""

from contextlib import suppress
from contextvars import Context
from datetime import datetime, timedelta
from uuid import uuid4

from pgmemory.db.renewal import Renewal
from pgmemory.db.session import Session
from pgmemory.errors import PgMemoryError
from pgmemory.queries.base.scope import Scope

LEASE_SECONDS = 15.0
# Renewals are frequent, so that a waiting worker can soon tell a live holder from a dead one.
RENEW_SECONDS = 1.0

_END = "statement_timestamp() + %(length)s"
_JOB = "namespace = %(namespace)s AND job = %(job)s AND user_id = %(user_id)s"
_MINE = f"{_JOB} AND lease_id = %(lease)s"
# Citus allows only immutable functions in the condition, so it compares with the new lease's end, not the clock.
_TAKE = f"""
INSERT INTO pgmemory.leases AS l (namespace, job, user_id, lease_id, lease_until)
VALUES (%(namespace)s, %(job)s, %(user_id)s, %(lease)s, {_END})
ON CONFLICT (namespace, job, user_id) DO UPDATE SET lease_id = excluded.lease_id, lease_until = excluded.lease_until
WHERE l.lease_id = excluded.lease_id OR excluded.lease_until - l.lease_until >= %(length)s
RETURNING 1"""
# While its holder's transaction has the row, nobody can take it.
_RENEW = f"""
UPDATE pgmemory.leases SET lease_until = {_END}
WHERE {_MINE} AND EXISTS (SELECT FROM pgmemory.leases WHERE {_MINE} FOR NO KEY UPDATE SKIP LOCKED)"""


class Lease:
    def __init__(self, scope: Scope, job: str, user_id: str | None = None) -> None:
        self._pool = scope.pool
        self._params = {
            "namespace": scope.namespace,
            "job": job,
            "user_id": user_id or "",
            "lease": uuid4(),
            "length": timedelta(seconds=LEASE_SECONDS),
        }
        self._renewal: Renewal | None = None

    def take(self) -> bool:
        """False if another worker holds it."""
        if self._pool.write(_TAKE, self._params):
            self._renewal = self._pool.lanes.renewals.start(_RENEW, self._params, RENEW_SECONDS)
        return self._renewal is not None

    def lapses_at(self) -> datetime | None:
        """When the lease lapses, whichever worker holds it."""
        found = self._pool.read(f"SELECT lease_until FROM pgmemory.leases WHERE {_JOB}", self._params)
        return found[0][0] if found else None

    def hold(self, session: Session) -> bool:
        """Whether it is still this worker's. If so, nobody can take it until the transaction ends."""
        return bool(
            session.read(f"SELECT 1 FROM pgmemory.leases WHERE {_MINE} FOR NO KEY UPDATE", self._params)
        )

    def release(self) -> None:
        if renewal := self._renewal:
            self._renewal = None
            renewal.stop()
            with suppress(PgMemoryError):  # it lapses anyway
                # In a context of its own, since the call that held it may have been cancelled.
                Context().run(self._pool.write, f"DELETE FROM pgmemory.leases WHERE {_MINE}", self._params)
