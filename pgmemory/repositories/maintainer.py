"""The background loop."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

from pgmemory.db.cancel import Cancellation, Cancelled
from pgmemory.errors import InvalidInput, PgMemoryError, logger
from pgmemory.learning.runner import TIMEOUT, Policy, Runner
from pgmemory.models import checks
from pgmemory.models.learning import Learner
from pgmemory.repositories.store import AsyncStore, Store
from pgmemory.upkeep.maintenance import Maintained
from pgmemory.upkeep.rounds import Rounds

# How long `stop` waits for a round to roll back.
_STOP_SECONDS = 5
# An error that lasts is logged once in this time.
_QUIET_SECONDS = 60


class Maintainer:
    """Does what `maintain()` does on a thread, as it falls due, and with a learner also learns.

    It outlasts outages, and any number can run at once. Use it in a `with` block, or call `start` and `stop`.

    Args:
        learner: As for `store.learn`.
        every: The seconds between rounds.
        pause: A thread is learned once it has been quiet for this many seconds, or is 20 messages behind.
        max_attempts: A batch that has failed this often is parked. A model's outage or rate limit does not count.
        retry_after: A failed batch is tried again after these seconds, doubling.
        workers: How many calls to the learner run at once, each for another owner.
        timeout: The seconds that one of them may take.
        on_round: Called with the counts of each round.

    Examples:
        >>> with pgmemory.Maintainer(store, every=1):
        ...     _ = store.thread().add("Deleted in about a minute", ttl=60)
    """

    def __init__(
        self,
        store: Store | AsyncStore,
        learner: Learner | None = None,
        *,
        every: float = 1,
        all_namespaces: bool = False,
        pause: float = 5,
        max_attempts: int = 5,
        retry_after: float = 1,
        workers: int = 4,
        timeout: float = TIMEOUT,
        on_round: Callable[[dict[str, int]], None] | None = None,
    ) -> None:
        store = store.sync if isinstance(store, AsyncStore) else store
        if not isinstance(store, Store):
            raise InvalidInput(
                f"a Maintainer takes a store from pgmemory.connect(), not a {type(store).__name__}"
            )
        store._scope.owner.require_operator("a Maintainer")
        store._scope.require_own_transactions("a Maintainer")
        self._every, self._learner, self._on_round = checks.seconds(every, "every"), learner, on_round
        self._policy = Policy(
            workers=checks.positive(workers, "workers"),
            max_attempts=checks.positive(max_attempts, "max_attempts"),
            retry_after=checks.seconds(retry_after, "retry_after", allow_zero=True),
            timeout=checks.seconds(timeout, "timeout"),
            pause=checks.seconds(pause, "pause", allow_zero=True),
        )
        self._scope, self._pid = store._scope.unqueued, os.getpid()
        self._rounds = Rounds(self._scope, self._warn, all_namespaces=all_namespaces)
        self._runner = None if learner is None else Runner(learner, self._policy)
        self._logged: dict[str, float] = {}
        self._running: tuple[threading.Thread, Cancellation] | None = None

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *error: object) -> None:
        self.stop()

    def start(self) -> Self:
        """Run the rounds on a thread, until `stop`."""
        self._leave_parents_work()
        if self._running is None:
            cancellation = Cancellation()
            thread = threading.Thread(
                target=self._loop, args=[cancellation], name="pgmemory-maintainer", daemon=True
            )
            self._running = thread, cancellation
            thread.start()
        return self

    def stop(self) -> None:
        """Roll back what is under way, and give up its leases. A batch that was not committed is learned later."""
        self._leave_parents_work()
        if self._running is not None:
            (thread, cancellation), self._running = self._running, None
            deadline = time.monotonic() + _STOP_SECONDS
            while thread.is_alive() and time.monotonic() < deadline:
                cancellation.cancel()
                thread.join(0.05)
        if self._runner is not None and self._learner is not None:
            self._runner.stop()
            self._runner = Runner(self._learner, self._policy)

    def round(self) -> dict[str, int]:
        """One round, now. It starts the learner on what is due, and counts what that has finished since the last."""
        self._leave_parents_work()
        learned: dict[str, Any] = {}
        if runner := self._runner:
            runner.submit_each(self._scope, self._rounds.namespaces())
        done = self._rounds.run()
        if runner:
            learned = dict(runner.collect(wait=False))
        return {name: done[name] for name in Maintained.__annotations__} | learned

    def _leave_parents_work(self) -> None:
        """A forked child has none of the threads, and the leases are the parent's to give up."""
        if self._pid != os.getpid():
            self._pid, self._running = os.getpid(), None
            self._runner = None if self._learner is None else Runner(self._learner, self._policy)

    def _loop(self, cancellation: Cancellation) -> None:
        with suppress(Cancelled):
            while True:
                try:
                    done = cancellation.run(self.round)
                    if self._on_round:
                        self._on_round(done)
                except PgMemoryError as error:
                    self._warn(error)
                except (
                    Exception,
                    SystemExit,
                    KeyboardInterrupt,
                ):  # a learner's: signals go to the main thread
                    logger.exception("A round of the Maintainer failed.")
                cancellation.requested.wait(self._every)

    def _warn(self, error: PgMemoryError) -> None:
        now = time.monotonic()
        self._logged = {text: when for text, when in self._logged.items() if now - when < _QUIET_SECONDS}
        if self._logged.setdefault(str(error), now) == now:
            logger.warning("%s (trying again in %g s)", error, self._every)
