"""A queue for workers in other processes, who hold a receipt and renew their own leases."""

from datetime import timedelta

from pgmemory.errors import Conflict
from pgmemory.models import checks
from pgmemory.models.message import Message
from pgmemory.queries.base import rows
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.queue.claims import Claim

_READ = "SELECT thread_id, seq FROM pgmemory._read_receipt(%(receipt)s) WHERE consumer = %(consumer)s"
_IN_REACH = """
SELECT FROM pgmemory.messages m JOIN pgmemory.threads t ON t.namespace = m.namespace AND t.id = m.thread_id
WHERE m.namespace = %(namespace)s AND m.thread_id = %(thread_id)s AND m.seq = %(seq)s::bigint AND ({} OR {})"""


class Receipts:
    def __init__(self, scope: Scope, consumer: str) -> None:
        self._scope, self._consumer = scope, consumer

    def claiming(self, thread_id: str | None, **options: object) -> Claim:
        return Claim(
            self._scope, checks.optional_identifier(thread_id, "thread_id"), self._consumer, **options
        )

    @staticmethod
    def take(claim: Claim) -> tuple[str, Message] | None:
        found = claim.lease()
        return None if found is None else (found[0], rows.read_message(found[1:]))

    def ack(self, receipt: str) -> None:
        self._settle("ack(%(namespace)s, %(receipt)s)", receipt)

    def fail(self, receipt: str, error: str | None) -> None:
        self._settle(
            "fail(%(namespace)s, %(receipt)s, %(error)s)", receipt, error=error and checks.storable(error)
        )

    def extend(self, receipt: str, lease: float) -> None:
        seconds = checks.seconds(lease, "lease")
        self._settle(
            "extend(%(namespace)s, %(receipt)s, %(lease)s)", receipt, lease=timedelta(seconds=seconds)
        )

    def _settle(self, call: str, receipt: str, **arguments: object) -> None:
        """A receipt counts only for its own consumer, and for an owner who reaches its message."""
        scope, db = self._scope, self._scope.unrestricted.db
        params = scope.params | arguments | {"receipt": checks.storable(receipt), "consumer": self._consumer}
        in_reach = _IN_REACH.format(scope.owner.rows("m"), scope.owner.rows("t"))
        for thread_id, seq in db.read(_READ, params):
            is_own = db.read(in_reach, params | {"thread_id": thread_id, "seq": seq})
            if is_own and db.write(f"SELECT pgmemory.{call}", params)[0][0]:
                return
        raise Conflict(
            "receipt holds no message of this queue: another worker took it when the lease lapsed, or it was "
            "given back, edited or deleted; drop the work, and claim again"
        )
