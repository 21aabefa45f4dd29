"""The newest messages of a long thread, which an agent reads before every turn."""

from contextlib import ExitStack
from functools import partial

from benchmarks.speed import peers
from benchmarks.speed.bench import Bench
from benchmarks.speed.contenders.base import Contender
from benchmarks.speed.contenders.floor import Floor
from benchmarks.speed.contenders.pgmemory_store import PgMemory
from benchmarks.speed.data import namespace_name, thread_rows
from benchmarks.speed.results import Bar, Result, faster, number, table
from benchmarks.speed.timing import Sample, interleave

_LAST = 20
_BATCH = 1_000


def _load(bench: Bench, kind: type[Contender], url: str) -> None:
    with kind(url, None) as store:
        for length in bench.scale.histories:
            rows = thread_rows(namespace_name(length), "history", length)
            older, newest = rows[:-_LAST], rows[-_LAST:]
            for start in range(0, len(older), _BATCH):
                store.add_many(older[start : start + _BATCH])
            # One by one, since a store that orders by time has no order within a batch.
            for row in newest:
                store.add(row)


def _read(bench: Bench, contenders: dict[str, Contender], length: int) -> dict[str, Sample]:
    namespace = namespace_name(length)
    samples = interleave(
        contenders,
        lambda store: partial(store.last, namespace, "history"),
        [_LAST] * (2 + bench.scale.reads),
        warm_up=2,
        may_stop=contenders,
    )
    expected = [row.text for row in thread_rows(namespace, "history", length)[-_LAST:]]
    for name, sample in samples.items():
        if any(result != expected for result in sample.results):
            raise RuntimeError(f"{name} did not give the last {_LAST} messages")
    return samples


def last_messages(bench: Bench) -> Result:
    rivals = peers.history_peers(bench)
    with ExitStack() as stack:
        contenders: dict[str, Contender] = {}
        kinds: list[type[Contender]] = [PgMemory, Floor, *rivals]
        for kind in kinds:
            url = bench.databases.kept(f"{kind.key}_history", partial(_load, bench, kind))
            contenders[kind.label] = stack.enter_context(kind(url, None))
        by_length = {f"{length:,}": _read(bench, contenders, length) for length in bench.scale.histories}
    rows = [[name, *(number(samples[name].ms()) for samples in by_length.values())] for name in contenders]
    result = Result(
        title=f"How fast are the last {_LAST} messages read?",
        blocks=[
            "Columns are the thread's length. Every answer is checked. LangGraph's store sorts the thread, "
            "langchain-postgres's `PostgresChatMessageHistory` reads all of it, and mem0 has no such read.",
            table(["p50 ms", *by_length], rows),
        ],
    )
    for length, samples in by_length.items():
        goal, times = f"Last {_LAST} of {length}", {name: sample.ms() for name, sample in samples.items()}
        result.targets += faster(goal, 2.5, times[PgMemory.label], {k.label: times[k.label] for k in rivals})
        result.panels[goal] = [Bar(label=name, ms=ms) for name, ms in times.items()]
    return result
