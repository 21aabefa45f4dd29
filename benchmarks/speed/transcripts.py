"""What a turn through the LangGraph middleware reads, in a short thread and in a long one."""

from itertools import count
from statistics import median
from time import perf_counter

import psycopg

import pgmemory
from benchmarks.speed.bench import Bench
from benchmarks.speed.results import Result, Target, number, table
from pgmemory.integrations.runs import Block, Runs

_SIZES, _TURNS, _WITHIN = (60, 6_000), 9, 2
# This transaction's own reads of pgmemory's tables and indexes, from the cache or not.
_PAGES = """
SELECT sum(pg_stat_get_xact_blocks_fetched(oid))::int FROM pg_class WHERE relnamespace = 'pgmemory'::regnamespace"""


class _NoRecall(Runs):
    def recall(self, *arguments: object) -> Block:  # type: ignore[override]
        return Block("", [])


def cost_of_a_turn(url: str, size: int, turns: int = _TURNS) -> tuple[float, float]:
    """The median pages and milliseconds, apart from the recall. The client sends the whole conversation."""
    from langchain.agents import create_agent
    from langchain_core.language_models import GenericFakeChatModel

    from pgmemory.integrations.langgraph import PgMemoryMiddleware

    model = GenericFakeChatModel(messages=(f"Noted, that is item {n} on the list" for n in count(size)))
    messages: list[object] = [
        ("user", f"Please add item {n} to my list") if n % 2 == 0 else ("ai", f"Item {n} is on the list")
        for n in range(size - 1)
    ]
    costs = []
    with (
        pgmemory.connect(url, namespace=f"turn-{size}", embedder=None) as store,
        psycopg.connect(url) as connection,
    ):
        memory = PgMemoryMiddleware(store.using(connection), user_id="ana")
        memory._runs.__class__ = _NoRecall
        agent = create_agent(model, middleware=[memory])
        for turn in range(turns + 1):
            [(before,)], start = connection.execute(_PAGES), perf_counter()
            messages = agent.invoke({"messages": messages}, {"configurable": {"thread_id": "t"}})["messages"]
            took, [(after,)] = perf_counter() - start, connection.execute(_PAGES)
            connection.commit()
            costs.append((after - before, took * 1000))
            messages.append(("user", f"And one more thing, number {turn}"))
    pages, times = zip(*costs[1:], strict=True)  # the first stored the history
    return median(pages), median(times)


def by_length(bench: Bench) -> Result:
    costs = {}
    for size in _SIZES:
        with bench.databases.scratch("transcripts") as url:
            costs[size] = cost_of_a_turn(url, size)
    growth = costs[_SIZES[1]][0] / costs[_SIZES[0]][0]
    return Result(
        title="A turn through LangGraph's middleware",
        blocks=[
            "A request and its reply, with no recall and no vectors. Pages are those of tables and indexes, cached or "
            "not. The time includes LangGraph's own, which grows with its state.",
            table(
                ["Messages so far", "Pages read", "ms"],
                [[f"{size:,}", *map(number, costs[size])] for size in _SIZES],
            ),
        ],
        targets=[
            Target(
                goal=f"A turn's pages at {_SIZES[1]:,} messages: within {_WITHIN}x of those at {_SIZES[0]}",
                measured=f"{growth:.2f}x",
                met=growth <= _WITHIN,
            )
        ],
    )
