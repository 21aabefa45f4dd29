"""PgStore beside LangGraph's PostgresStore, through the same interface, with many tenants."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from statistics import mean, median

import numpy as np

import pgmemory
from benchmarks.speed.agent import time_ms
from benchmarks.speed.bench import Bench
from benchmarks.speed.data import TOP, Row
from benchmarks.speed.databases import execute
from benchmarks.speed.results import Result, Target, number, table
from pgmemory.repositories import Change

_TENANT_SIZE = 1000


def as_a_store(bench: Bench) -> Result:
    title = "How does it do as LangGraph's store?"
    if not bench.peers:
        return Result(title=title, blocks=["It needs the peers."])
    from benchmarks.speed.contenders.langgraph_store import LangGraph
    from pgmemory.integrations.langgraph import PgStore

    tenants: dict[str, list[Row]] = defaultdict(list)
    for row in bench.synthetic.rows:
        tenants[row.namespace].append(row)
    kept = [rows for rows in tenants.values() if len(rows) <= _TENANT_SIZE]
    small = next(rows for rows in kept if len(rows) == _TENANT_SIZE)
    asked = [row for rows in tenants.values() if len(rows) > _TENANT_SIZE for row in rows][
        : bench.scale.queries
    ]
    with (
        bench.databases.scratch("items") as ours_url,
        bench.databases.scratch("store") as theirs_url,
        pgmemory.connect(ours_url, embedder=bench.lookup) as store,
        LangGraph(theirs_url, bench.lookup) as peer,
    ):
        peer.drop_index()
        peer.load([row for rows in kept for row in rows])
        peer.build_index()
        for rows in kept:
            store.items.apply(
                Change((row.namespace,), str(n), {"text": row.text}, [row.text]) for n, row in enumerate(rows)
            )
        for url in (ours_url, theirs_url):
            execute(url, "VACUUM ANALYZE")
        stores, tenant = (PgStore(store, fields=["text"]), peer.store), (small[0].namespace,)
        matrix = np.array([row.vector for row in small])

        def recall(each: PgStore, row: Row) -> float:
            true = {small[at].text for at in np.argsort(-matrix @ row.vector)[:TOP]}
            return (
                len(true & {item.value["text"] for item in each.search(tenant, query=row.text, limit=TOP)})
                / TOP
            )

        found = [mean(recall(each, row) for row in asked) for each in stores]
        calls: dict[str, Callable[[PgStore, Row], object]] = {
            "put": lambda each, row: each.put(("new",), row.text, {"text": row.text}),
            "get": lambda each, row: each.get(("new",), row.text),
            "search": lambda each, row: each.search(tenant, query=row.text, limit=TOP),
        }
        times = {}
        for name, call in calls.items():
            pairs = [[time_ms(partial(call, each, row)) for each in stores] for row in asked]
            times[name] = list(map(median, zip(*pairs[10:], strict=True)))
    rows = [[f"`{name}`, p50 ms", *map(number, pair)] for name, pair in times.items()]
    rows.append(["Of the true top 10", *(f"{share:.0%}" for share in found)])
    about = (
        f"{sum(map(len, kept)):,} items of {len(kept)} tenants. Searches are in one that has {_TENANT_SIZE:,}. "
        "Both have their default settings, and take turns."
    )
    targets = [Target(goal="PgStore finds the true top 10", measured=f"{found[0]:.1%}", met=found[0] >= 0.99)]
    for name, (ours, theirs) in times.items():
        targets.append(
            Target(goal=f"PgStore's {name}: no slower", measured=f"{theirs / ours:.2f}x", met=ours <= theirs)
        )
    return Result(title=title, blocks=[about, table(["", "PgStore", "PostgresStore"], rows)], targets=targets)
