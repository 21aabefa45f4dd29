"""Running a learner over the threads that are behind: several owners at once, and each owner's threads in order."""

import asyncio
import heapq
import threading
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from datetime import datetime
from queue import Empty, SimpleQueue
from typing import TypedDict, cast
from weakref import WeakValueDictionary

from pgmemory.db import cancel
from pgmemory.db.session import Session
from pgmemory.errors import InvalidInput, PgMemoryError, logger
from pgmemory.learning.batching import Step, batch_for, next_step
from pgmemory.learning.calling import Call
from pgmemory.learning.outages import Outages, causes, trouble_in
from pgmemory.learning.writing import Changes, Stale, checked, commit, require_current
from pgmemory.models import checks, json_values
from pgmemory.models.learning import Batch, Learned, Learner, LearnerError
from pgmemory.models.message import Message
from pgmemory.queries import spending
from pgmemory.queries.base.scope import Scope
from pgmemory.queries.facts.learning_state import Progress
from pgmemory.queries.indexing.namespaces import NamespaceQueries
from pgmemory.queries.queue import leases
from pgmemory.queries.queue.leases import Lease

# A thread is left for later when this many answers in a row have gone stale.
_STALE_TRIES = 3
# The loop does not wait for a pause in a thread that is this many messages behind.
_ENOUGH_MESSAGES = 20
_ERROR_LENGTH = 500
# The seconds that a call to a learner may take.
TIMEOUT = 300.0
# After an unclear failure, the owner's later turns wait for so many tries. Then they show whether the model is down.
_HOLDS_OWNER = 5
# A call that catches up waits for a Retry-After of up to these seconds, and so many times in a row.
_PATIENCE, _WAITS = 120, 3

_NEXT_TURN = """coalesce((
    SELECT m.created_at FROM pgmemory.messages m
    WHERE m.namespace = %(namespace)s AND m.thread_id = t.id AND m.seq >= t.learn_from AND m.role = 'user'
    ORDER BY m.seq LIMIT (SELECT 1)), t.updated_at)"""
_BEHIND = f"""
SELECT t.id, t.user_id, t.space_id, {_NEXT_TURN}, coalesce(extract(epoch FROM l.retry_at)::float8, 0),
       coalesce(t.updated_at <= statement_timestamp() - make_interval(secs => %(pause)s), true)
           OR t.last_seq - t.learn_from + 1 >= {_ENOUGH_MESSAGES},
       NOT tried.is_ready
FROM pgmemory.threads t
LEFT JOIN pgmemory.learning l ON l.namespace = t.namespace AND l.thread_id = t.id, LATERAL (
    SELECT %(pause)s::float8 IS NULL
        OR coalesce(l.retry_at <= CASE WHEN l.is_parked THEN t.updated_at ELSE statement_timestamp() END, true)
) tried (is_ready)
WHERE t.namespace = %(namespace)s AND t.kind = 'conversation' AND t.learn_from IS NOT NULL
  AND (tried.is_ready OR l.postponed > 0)"""
_WHEN_NEXT = (
    f"SELECT {_NEXT_TURN} FROM pgmemory.threads t WHERE t.namespace = %(namespace)s AND t.id = %(thread_id)s"
)


class LearnCounts(TypedDict):
    """What `learn()` did. `busy` counts the threads that it left to another learner, or that kept changing."""

    batches: int
    messages: int
    facts: int
    ended: int
    summaries: int
    failed: int
    busy: int


@dataclass(frozen=True, kw_only=True)
class Policy:
    workers: int = 4
    max_attempts: int = 5
    retry_after: float = 1.0
    # How long a thread must have been quiet. None is for a call that catches up now, and tries failed batches too.
    pause: float | None = None
    since: datetime | None = None
    timeout: float = TIMEOUT
    # Where an async learner runs, if its caller has a loop.
    loop: asyncio.AbstractEventLoop | None = None


class Runner:
    """Its workers are daemon threads, so that a learner that hangs does not keep the process alive."""

    def __init__(self, learner: Learner, policy: Policy) -> None:
        if not callable(learner):
            raise InvalidInput(
                "a learner must be a function from a Batch to a Learned, such as an LLMLearner"
            )
        self._learner, self._policy = learner, policy
        self._lock = threading.Lock()
        # By namespace and owner: the threads that wait. An owner is here until its worker has done them all.
        self._owners: dict[tuple[str, object], tuple[Scope, list[tuple[datetime, str]]]] = {}
        # By namespace: the owners that no worker has. The namespaces take turns, in this order.
        self._unstarted: dict[str, deque[tuple[str, object]]] = {}
        self._workers = 0
        self._leases: set[Lease] = set()
        self._calls: set[Call] = set()
        self._outages = Outages(policy.retry_after)
        self._turns: WeakValueDictionary[object, threading.Lock] = WeakValueDictionary()
        self._stopped = threading.Event()
        self._results: SimpleQueue[Counter[str] | BaseException | None] = SimpleQueue()

    def submit_each(self, scope: Scope, namespaces: list[str]) -> None:
        """`submit`, for those that have a thread to learn."""
        behind = NamespaceQueries(scope).in_each(
            namespaces, f"{_BEHIND} LIMIT 1", {"pause": self._policy.pause}
        )
        for name, *_ in behind:
            self.submit(replace(scope, namespace=name))

    def submit(self, scope: Scope) -> None:
        """Start on each owner who has a thread that is due, and is not under way. Their other threads go along."""
        if self._outages.pause or scope.namespace in self._unstarted:
            return  # a large backlog is not read again in every round
        waiting: dict[tuple[str, object], list[tuple[datetime, str]]] = {}
        due, held, failed_at = set(), set(), dict[tuple[str, object], float]()
        for thread_id, user_id, space_id, when, retry_at, is_due, is_postponed in scope.db.read(
            f"{_BEHIND} AND {scope.owner.rows('t')}", scope.params | {"pause": self._policy.pause}
        ):
            owner: tuple[str, object] = (
                scope.namespace,
                (user_id, space_id) if user_id or space_id else thread_id,
            )
            waiting.setdefault(owner, []).append((when, thread_id))
            due |= {owner} if is_due else set()
            held |= {owner} if is_postponed else set()  # with all of its threads, to keep their order
            failed_at[owner] = max(failed_at.get(owner, 0), retry_at)
        with self._lock:
            # Those that have failed come last, so that a batch that the model always turns away starves no other.
            for owner in sorted(
                due - held - self._owners.keys(), key=lambda each: (failed_at[each], min(waiting[each]))
            ):
                self._owners[owner] = scope.unrestricted, sorted(waiting[owner])
                self._unstarted.setdefault(scope.namespace, deque()).append(owner)
            for _ in range(
                min(self._policy.workers - self._workers, sum(map(len, self._unstarted.values())))
            ):
                self._workers += 1
                threading.Thread(target=self._work, name="pgmemory-learner", daemon=True).start()

    def collect(self, *, wait: bool, report: Callable[[int], None] | None = None) -> LearnCounts:
        """What has been done since the last call. It raises what a worker met, unless that was the learner's fault."""
        total = Counter[str]()
        while (wait and self._workers) or not self._results.empty():
            cancel.checkpoint()
            with suppress(Empty):
                if isinstance(result := self._results.get(timeout=0.1), BaseException):
                    raise result
                total.update(result)
                if report:
                    report(total["messages"])
        return cast(LearnCounts, {name: total[name] for name in LearnCounts.__annotations__})

    def stop(self) -> None:
        """Calls that are under way are given up: without its lease, a batch cannot commit."""
        self._stopped.set()
        with self._lock:
            held, calls = list(self._leases), list(self._calls)
        for call in calls:
            call.give_up(Stale())
        for lease in held:
            lease.release()

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._unstarted or self._stopped.is_set():
                    self._workers -= 1
                    self._results.put(None)  # which wakes `collect`
                    return
                name = next(iter(self._unstarted))
                owners = self._unstarted.pop(name)
                scope, threads = self._owners[owner := owners.popleft()]
                if owners:
                    self._unstarted[name] = owners
            gave_way = False
            try:
                gave_way = self._learn_in_order(scope, threads)
            except BaseException as error:
                self._results.put(error)
            finally:
                with self._lock:
                    if gave_way:
                        self._unstarted[name] = deque([owner, *self._unstarted.pop(name, ())])
                    else:
                        del self._owners[owner]

    def _learn_in_order(self, scope: Scope, threads: list[tuple[datetime, str]]) -> bool:
        """As they were said, across the owner's threads: a correction can only end a fact that has been learned.

        True if it stopped after a batch, to give another namespace its turn.
        """
        stale = Counter[str]()
        while threads and self._may_call(len(threads)):
            _, thread_id = heapq.heappop(threads)
            step = next_step(scope, thread_id, self._policy.since, threads[0][0] if threads else None)
            if step is None:
                continue
            again = {thread_id}
            try:
                done = (
                    self._learn(scope, step) if step.turns else commit(scope, step, None, [], [], Changes())
                )
                if done["busy"]:  # another learner has this owner, and takes their threads in order
                    self._results.put(Counter(busy=1 + len(threads)))
                    return False
                # What has come since waits for its pause.
                again = set() if step.is_last or done["failed"] else again
                again |= step.threads_that_ended - {each for _, each in threads} if done["batches"] else set()
                del stale[thread_id]
            except Stale:
                stale[thread_id] += 1
                done = Counter(busy=int(stale[thread_id] == _STALE_TRIES))
                again = set() if done["busy"] else again
            except _Outage as outage:
                # Only a call that catches up waits here. The owner's later turns wait in any case, to keep their order.
                if self._policy.pause is not None or not outage.has_asked_to_wait:
                    self._results.put(Counter(failed=1 + len(threads) * (self._policy.pause is None)))
                    return False
                done = Counter()
            self._results.put(done)
            for each in again:
                for (when,) in scope.db.read(_WHEN_NEXT, scope.params | {"thread_id": each}):
                    heapq.heappush(threads, (when, each))
            if threads and (done["batches"] or done["failed"]) and {*self._unstarted} - {scope.namespace}:
                return True
        return False

    def _may_call(self, waiting: int) -> bool:
        """The loop comes back after an outage. A call that catches up waits a while, and then counts what is left."""
        if self._policy.pause is not None:
            return not (self._outages.pause or self._stopped.is_set())
        while True:
            pause, waits = self._outages.pause, self._outages.waits
            if pause > _PATIENCE or waits > _WAITS:
                self._results.put(Counter(failed=waiting))
                return False
            if self._stopped.wait(pause) or not pause:
                return not self._stopped.is_set()

    def _learn(self, scope: Scope, step: Step) -> Counter[str]:
        """Workers that need one lease take turns here, so that whoever holds it in the database is another learner."""
        with self._lock:
            turn = self._turns.setdefault((scope.namespace, step.job, step.user_id), threading.Lock())
        if not turn.acquire(blocking=self._policy.pause is None):
            return Counter(busy=1)
        try:
            return self._learn_under_lease(scope, step)
        finally:
            turn.release()

    def _learn_under_lease(self, scope: Scope, step: Step) -> Counter[str]:
        lease = Lease(scope, step.job, step.user_id)
        if not self._take(lease):
            return Counter(busy=1)
        try:
            # The lease's last holder may have done this very step.
            if (
                self._stopped.is_set()
                or Progress(scope.namespace, step.thread_id).read(scope.db) != step.state
            ):
                raise Stale
            batch, earlier = batch_for(scope, step)
            shown = [*earlier, *step.turns]
            try:
                changes = checked(self._ask(scope, batch), step, batch)
                done = commit(scope, step, lease, shown, batch.facts, changes)
            except (LearnerError, InvalidInput) as error:
                self._fail(scope, step, lease, shown, batch, error)
                return Counter(failed=1)
            return done + Counter(batches=1, messages=len(step.turns) if batch.needs_facts else 0)
        finally:
            lease.release()
            with self._lock:
                self._leases.discard(lease)

    def _take(self, lease: Lease) -> bool:
        """A call that catches up waits for a dead holder's lease to lapse. A live holder is left to it."""
        first = None
        while not lease.take():
            if self._policy.pause is not None:
                return False
            lapses_at = lease.lapses_at()
            if (first and lapses_at and lapses_at != first) or self._stopped.wait(leases.RENEW_SECONDS / 20):
                return False
            first = lapses_at
        with self._lock:
            self._leases.add(lease)
        return True

    def _ask(self, scope: Scope, batch: Batch) -> object:
        spent, call = Learned(), Call(self._learner, deepcopy(batch), self._policy.loop)
        with self._lock:
            self._calls.add(call)
        try:
            if self._stopped.is_set():
                call.give_up(Stale())
            answer = call.result(self._policy.timeout)
            self._outages.answered((scope.namespace, batch.thread_id))
            spent = answer if isinstance(answer, Learned) else spent
            return answer
        except LearnerError as error:
            spent = error.spent
            raise
        except Stale:
            raise
        except (Exception, asyncio.CancelledError) as error:
            first = next(each for each in causes(error) if not isinstance(each, BaseExceptionGroup))
            raise LearnerError(f"{type(first).__name__}: {first}") from error
        finally:
            with self._lock:
                self._calls.discard(call)
            cost = Message(model=spent.model, usage=spent.usage)
            params = {
                "thread_id": batch.thread_id,
                "user_id": batch.user_id,
                "model": cost.model or "",
                "usage": json_values.dump_jsonb(cost.usage),
            }
            with suppress(PgMemoryError):  # the commit that follows reports an outage
                spending.note_learning(scope.db, scope.params | params)

    def _fail(
        self, scope: Scope, step: Step, lease: Lease, shown: list[Message], batch: Batch, error: Exception
    ) -> None:
        """Note why. Raises _Outage if the owner's later turns have to wait for this batch."""
        text = checks.storable(" ".join(str(error)[: 2 * _ERROR_LENGTH].split()))[:_ERROR_LENGTH]
        policy, progress = self._policy, Progress(scope.namespace, step.thread_id)
        trouble = trouble_in(error) if isinstance(error, LearnerError) else None
        wait = trouble and self._outages.wait_for((scope.namespace, step.thread_id), trouble)

        def work(session: Session) -> int:
            require_current(session, scope, step, lease, shown, batch.facts)  # an error can quote them
            if wait is not None:
                return progress.postpone(session, text, wait)
            progress.fail(session, text, policy.max_attempts, policy.retry_after)
            return 0

        try:
            postponed = scope.db.transaction(work)
        finally:
            if trouble and wait is not None and (policy.pause is not None or trouble.asked is not None):
                self._outages.hold_off(trouble, wait)
        logger.warning(
            "Learning from thread %r in namespace %r %s; `pgmemory doctor` and the view learning_backlog say why.",
            step.thread_id,
            scope.namespace,
            "failed" if wait is None else "waits for the model",
        )
        if trouble and postponed and (trouble.is_outage or postponed <= _HOLDS_OWNER):
            raise _Outage(has_asked_to_wait=trouble.asked is not None)


class _Outage(Exception):
    def __init__(self, *, has_asked_to_wait: bool) -> None:
        self.has_asked_to_wait = has_asked_to_wait
