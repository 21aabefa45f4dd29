"""The background loop: what an idle round costs, and what deferring to it saves a writer."""

from contextlib import ExitStack
from functools import partial
from statistics import median

import pgmemory
from benchmarks.speed import texts
from benchmarks.speed.agent import time_ms
from benchmarks.speed.bench import Bench
from benchmarks.speed.databases import execute
from benchmarks.speed.results import Result, Target, number, table
from pgmemory.learning import Learned
from pgmemory.testing import WordEmbedder

_THREAD_LENGTH = 100
# As a loop that has caught up leaves them. SQL loads a million in a minute.
_LOAD = (
    """INSERT INTO pgmemory.threads (namespace, id, user_id, last_seq, embedded_with, embedded_through, learn_from)
       SELECT 'default', n, n % 1000, {length}, 'words 2', {length}, NULL FROM generate_series(1, {threads}) n""",
    """INSERT INTO pgmemory.messages (namespace, thread_id, seq, id, role, content, user_id)
       SELECT namespace, id, seq, id || '-' || seq, 'user', 'note', user_id
       FROM pgmemory.threads, generate_series(1, {length}) seq""",
    """INSERT INTO pgmemory.embeddings (namespace, thread_id, seq, model, dimensions, chunk, embedding, signature)
       SELECT namespace, thread_id, seq, 'words', 2, 0, '[1,0]', 0::bit(768) FROM pgmemory.messages""",
    "VACUUM ANALYZE",
)


def _idle(bench: Bench, stack: ExitStack) -> list[float]:
    rounds = []
    for size in bench.scale.idle:
        url = stack.enter_context(bench.databases.scratch(f"idle{size}"))
        store = stack.enter_context(pgmemory.connect(url, embedder=WordEmbedder(dimensions=2)))
        for statement in _LOAD:
            execute(url, statement.format(length=_THREAD_LENGTH, threads=size // _THREAD_LENGTH))
        rounds.append(pgmemory.Maintainer(store, lambda batch: Learned()).round)
    times = [[time_ms(each) for each in rounds] for _ in range(bench.scale.queries)]
    return list(map(median, zip(*times[10:], strict=True)))


def _adds(bench: Bench, stack: ExitStack) -> list[float]:
    url = stack.enter_context(bench.databases.scratch("deferred"))
    threads = [
        stack.enter_context(pgmemory.connect(url, defer_embedding=deferred)).thread()
        for deferred in (False, True)
    ]
    said = texts.talk(bench.scale.appends)
    times = [
        [time_ms(partial(thread.add, text)) for thread in threads for text in said[at : at + 10]]
        for at in range(0, len(said), 10)
    ]
    return [median(ms for turn in times[1:] for ms in turn[side : side + 10]) for side in (0, 10)]


def loop(bench: Bench) -> Result:
    with ExitStack() as stack:
        (waiting, deferred), (small, large) = _adds(bench, stack), _idle(bench, stack)
    few, many = bench.scale.idle
    rows = [
        [f"An idle round, at {few:,} messages", number(small)],
        [f"An idle round, at {many:,} messages", number(large)],
        ["`add`, with the default model", number(waiting)],
        ["`add`, with `defer_embedding=True`", number(deferred)],
    ]
    growth, saving = large / small, waiting / deferred
    return Result(
        title="The background loop",
        blocks=[
            "A `Maintainer` with a learner, and nothing to do. Each pair takes turns.",
            table(["", "p50 ms"], rows),
        ],
        targets=[
            Target(
                goal=f"An idle round at {many // few}x the rows: within 1.5x",
                measured=f"{growth:.2f}x",
                met=growth <= 1.5,
            ),
            Target(goal="A deferred add: 5x", measured=f"{saving:.1f}x", met=saving >= 5),
        ],
    )
