"""How long the upgrade of a large store of the last release holds up other sessions."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from threading import Event
from time import perf_counter

import psycopg

import pgmemory
from benchmarks.speed.bench import Bench
from benchmarks.speed.databases import execute, warmed
from benchmarks.speed.results import Result, Target, number, table

_RUNS = 3
_THREAD_LENGTH = 20
# Without triggers, SQL loads a million in a minute. The upgrade reads no vector, so they are narrow.
_LOAD = (
    "SET session_replication_role = replica",
    """INSERT INTO pgmemory.threads (namespace, id, user_id, last_seq)
       SELECT 'default', 't' || n, 'u' || n / 10, {length} FROM generate_series(1, {threads}) n""",
    """INSERT INTO pgmemory.messages (namespace, thread_id, seq, id, role, content, user_id, lexemes)
       SELECT namespace, id, seq, id || '-' || seq, 'user', repeat(md5(id || seq), 5), user_id, 'note'
       FROM pgmemory.threads, generate_series(1, {length}) seq ORDER BY id, seq""",
    """INSERT INTO pgmemory.embeddings (namespace, thread_id, seq, model, dimensions, chunk, embedding, signature)
       SELECT namespace, thread_id, seq, 'words', 2, 0, '[1,0]', 0::bit(768) FROM pgmemory.messages""",
    """INSERT INTO pgmemory.facts (namespace, id, user_id, key, content, lexemes)
       SELECT namespace, md5(id), user_id, id, content, lexemes FROM pgmemory.messages WHERE seq <= 2""",
    """INSERT INTO pgmemory.assertions (namespace, fact_id, id, said_at)
       SELECT namespace, id, id, valid_from FROM pgmemory.facts""",
    """INSERT INTO pgmemory.contexts (namespace, user_id, name, version, value)
       SELECT namespace, user_id, id, 1, '1' FROM pgmemory.threads WHERE id LIKE '%0'""",
    """INSERT INTO pgmemory.deliveries (namespace, thread_id, seq, consumer)
       SELECT namespace, thread_id, seq, 'worker' FROM pgmemory.messages WHERE seq <= 2 AND thread_id LIKE '%0'""",
)
_PROBES = {
    "A reader of messages": "SELECT FROM pgmemory.messages WHERE namespace = 'default' AND thread_id = 't1'",
    "A reader of facts": "SELECT FROM pgmemory.facts WHERE namespace = 'default' AND id = ''",
    "A writer": "UPDATE pgmemory.threads SET title = 'a' WHERE namespace = 'default' AND id = 't1'",
}


def _load(size: int, url: str) -> None:
    alembic = [sys.executable, "-m", "alembic", "upgrade", "0002"]
    subprocess.run(alembic, cwd=Path(__file__).parents[2], env=os.environ | {"PGMEMORY_URL": url}, check=True)
    execute(url, *(each.format(length=_THREAD_LENGTH, threads=size // _THREAD_LENGTH) for each in _LOAD))


def _longest_wait(url: str, done: Event, statement: str) -> float:
    longest = 0.0
    with psycopg.connect(url, autocommit=True, prepare_threshold=None) as connection:
        while not done.wait(0.02):
            start = perf_counter()
            connection.execute(statement.encode())
            longest = max(longest, perf_counter() - start)
    return longest


def _upgrade(url: str) -> dict[str, float]:
    done = Event()
    with ThreadPoolExecutor(len(_PROBES)) as pool:
        waits = pool.map(partial(_longest_wait, url, done), _PROBES.values())
        start = perf_counter()
        try:
            pgmemory.connect(url, embedder=None).close()
        finally:
            done.set()
        return {"The whole upgrade": perf_counter() - start} | dict(zip(_PROBES, waits, strict=True))


def blocking(bench: Bench) -> Result:
    size = bench.scale.growth[-1]
    bench.databases.kept("released", partial(_load, size))
    runs = []
    for _ in range(_RUNS):
        with bench.databases.scratch("upgraded", copy_of="released") as url:
            runs.append(_upgrade(warmed(url)))
    longest = {name: max(run[name] for run in runs) for name in runs[0]}
    blocked = max(longest[name] for name in _PROBES)
    return Result(
        title="How long does an upgrade block?",
        blocks=[
            f"A store of version 0.2 has {size:,} messages with vectors in {size // _THREAD_LENGTH:,} threads, "
            f"{size // 10:,} facts and {size // 100:,} queued tasks. "
            f"Other sessions repeat a short statement. The worst of {_RUNS} runs.",
            table(["", "Longest time, s"], [[name, number(seconds)] for name, seconds in longest.items()]),
        ],
        targets=[
            Target(goal="An upgrade blocks for under 1 s", measured=f"{blocked:.2f} s", met=blocked < 1)
        ],
    )
