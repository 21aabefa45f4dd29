"""Keeping leases for as long as their holders live."""

import threading
import time
from weakref import WeakSet

from pgmemory.db.session import Database, Params
from pgmemory.errors import PgMemoryError, logger

# Leases that fall due within this time of each other are renewed in one pass.
_GRAIN_SECONDS = 0.02
_IDLE_SECONDS = 1
# A renewal may be queued behind a migration, which in turn waits for the holder's own transaction.
_STOP_SECONDS = 5


class Renewal:
    """A statement that is run every so often, until it is stopped or nothing refers to it. It must wait for no lock."""

    def __init__(self, statement: str, params: Params, seconds: float) -> None:
        self.statement, self.params, self.seconds = statement, params, seconds
        self.due = time.monotonic() + seconds
        self.is_stopped = False
        self._at_rest = threading.Event()
        self._at_rest.set()

    def run(self, database: Database) -> None:
        self.due = time.monotonic() + self.seconds
        self._at_rest.clear()
        try:
            if not self.is_stopped:
                database.write(self.statement, self.params)
        except PgMemoryError as error:  # the next try may get through before the lease lapses
            if not self.is_stopped:
                logger.warning("A lease could not be renewed: %s", error)
        finally:
            self._at_rest.set()

    def stop(self) -> None:
        """Waits for a run that is under way: it locks the lease's row, which the holder's next statement would skip."""
        self.is_stopped = True
        self._at_rest.wait(_STOP_SECONDS)


class Renewals:
    """One timer for them all. Its thread ends when there has been none for a moment."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._renewals: WeakSet[Renewal] = WeakSet()
        self._changed = threading.Condition()
        self._is_running = self._was_idle = False
        self._wakes_at = 0.0

    def start(self, statement: str, params: Params, seconds: float) -> Renewal:
        renewal = Renewal(statement, dict(params), seconds)
        with self._changed:
            self._renewals.add(renewal)
            self._was_idle = False
            if not self._is_running:
                threading.Thread(target=self._run, name="pgmemory-leases", daemon=True).start()
                self._is_running = True
            elif renewal.due < self._wakes_at:
                self._changed.notify()
        return renewal

    def close(self) -> None:
        with self._changed:
            self._renewals.clear()
            self._was_idle = True
            self._changed.notify()

    def _run(self) -> None:
        while self._wait():
            self._renew()

    def _wait(self) -> bool:
        with self._changed:
            dues = [each.due for each in self._renewals if not each.is_stopped]
            if not dues and self._was_idle:
                self._is_running = False
                return False
            self._was_idle = not dues
            self._wakes_at = min(dues, default=time.monotonic() + _IDLE_SECONDS)
            self._changed.wait(min(max(self._wakes_at - time.monotonic(), _GRAIN_SECONDS), 3600))
            return True

    def _renew(self) -> None:
        with self._changed:
            due = [each for each in self._renewals if each.due <= time.monotonic()]
        for renewal in due:
            renewal.run(self._database)
