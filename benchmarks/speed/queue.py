"""The queue: how a pool shares work, and what a claim costs beside hand-written SKIP LOCKED."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median
from time import sleep

import psycopg

import pgmemory
from benchmarks.speed.agent import time_ms
from benchmarks.speed.bench import Bench
from benchmarks.speed.results import Result, Target, number, table
from pgmemory import Message, Store

_TASKS = 12
_JOBS = """
CREATE TABLE jobs (id bigserial PRIMARY KEY, consumer text, body text, attempts int DEFAULT 0, until timestamptz);
CREATE INDEX ON jobs (consumer, id)"""
_TAKE = """
UPDATE jobs SET attempts = attempts + 1, until = now() + interval '15 s' WHERE id = (
    SELECT id FROM jobs WHERE consumer = 'worker' AND (until IS NULL OR until < now())
    ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED)
RETURNING id, body"""
# Messages that were queued and acknowledged, in bulk. Autovacuum would then do as the last statement does.
_FINISH = (
    "INSERT INTO pgmemory.threads (namespace, id, last_seq) VALUES ('default', 'done', {0})",
    """INSERT INTO pgmemory.messages (namespace, thread_id, seq, id, role, content, send_to)
       SELECT 'default', 'done', n, n, 'user', '', '{{worker}}' FROM generate_series(1, {0}) n""",
    """INSERT INTO pgmemory.acknowledgements (namespace, thread_id, seq, consumer)
       SELECT 'default', 'done', n, 'worker' FROM generate_series(1, {0}) n""",
    """INSERT INTO pgmemory.deliveries (namespace, thread_id, seq, consumer)
       SELECT 'default', 'done', n, 'worker' FROM generate_series(1, {0}) n""",
    "DELETE FROM pgmemory.deliveries",
    "VACUUM ANALYZE pgmemory.deliveries, pgmemory.acknowledgements, pgmemory.messages",
)


def _send(store: Store, count: int) -> None:
    store.thread().add_many(Message("A task", send_to="worker") for _ in range(count))


def _work(store: Store, seconds: float = 0) -> bool:
    with store.claim("worker") as task:
        if task and seconds:
            sleep(seconds)
    return task is not None


def _pool_ms(store: Store, workers: int, seconds: float) -> float:
    def drain(_: int) -> None:
        while _work(store, seconds):
            pass

    _send(store, _TASKS)
    with ThreadPoolExecutor(workers) as pool:
        return time_ms(lambda: list(pool.map(drain, range(workers))))


def _pair_ms(store: Store, db: psycopg.Connection, count: int) -> list[float]:
    """Ours, and by hand. They take turns."""

    def by_hand() -> None:
        [(job, _)] = db.execute(_TAKE).fetchall()
        db.execute("DELETE FROM jobs WHERE id = %s", [job])

    _send(store, count)
    db.execute(
        "INSERT INTO jobs (consumer, body) SELECT 'worker', 'A task' FROM generate_series(1, %s)", [count]
    )
    db.execute("ANALYZE jobs")
    times: list[list[float]] = [[], []]
    for _ in range(count // 10):
        for side, call in zip(times, (partial(_work, store), by_hand), strict=True):
            side += [time_ms(call) for _ in range(10)]
    return [median(side[20:]) for side in times]


def claims(bench: Bench) -> Result:
    scale = bench.scale
    with (
        bench.databases.scratch("queue") as url,
        pgmemory.connect(url, embedder=None) as store,
        psycopg.connect(url, autocommit=True) as db,
    ):
        one, three = (_pool_ms(store, workers, scale.task_seconds) for workers in (1, 3))
        db.execute(_JOBS)
        ours, theirs = _pair_ms(store, db, 3 * scale.appends)
        for statement in _FINISH:
            db.execute(statement.format(scale.finished))
        db.execute("CHECKPOINT")
        later, theirs_later = _pair_ms(store, db, 3 * scale.appends)
    cost, growth = ours / theirs, later / theirs_later / (ours / theirs)
    rows = [
        [f"{_TASKS} tasks of {scale.task_seconds:g} s, one worker", number(one), ""],
        ["The same, three workers", number(three), ""],
        ["A claim and its acknowledgement", number(ours), number(theirs)],
        [
            f"The same, after {scale.finished:,} finished messages and a vacuum",
            number(later),
            number(theirs_later),
        ],
    ]
    return Result(
        title="What does the queue cost?",
        blocks=[
            "By hand is two statements with `SKIP LOCKED` on a bare table of jobs, which stays small.",
            table(["ms", "pgmemory", "By hand"], rows),
        ],
        targets=[
            Target(
                goal="Three workers: a third of the time",
                measured=f"{three / one:.2f}",
                met=three / one <= 0.37,
            ),
            Target(goal="A claim: within 1.8x of by hand", measured=f"{cost:.2f}x", met=cost <= 1.8),
            Target(
                goal="A claim after many finished: within 1.2x", measured=f"{growth:.2f}x", met=growth <= 1.2
            ),
        ],
    )
