"""A search through `pgmemory serve`, beside the same call in Python."""

import http.client
import json
import subprocess
import sys
from contextlib import ExitStack, closing
from functools import partial
from itertools import cycle, islice
from statistics import median

import pgmemory
from benchmarks.speed import texts
from benchmarks.speed.agent import fill, time_ms
from benchmarks.speed.bench import Bench
from benchmarks.speed.results import Result, Target, number, table
from pgmemory.repositories.keys import ApiKeys

_WARM_UP = 15


def over_http(bench: Bench) -> Result:
    with ExitStack() as stack:
        url = stack.enter_context(bench.databases.scratch("http"))
        store = stack.enter_context(pgmemory.connect(url))
        fill(ana := store.for_user("ana"))
        key = ApiKeys(store).create(store.namespace, "ana", read_only=True, name=None)
        command = [sys.executable, "-m", "pgmemory", "serve", "--port", "0", "--url", url]
        process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        stack.callback(process.terminate)
        address = process.stdout.readline().strip().removeprefix("http://")
        connection = stack.enter_context(closing(http.client.HTTPConnection(address)))
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}

        def post(route: str, query: str) -> object:
            connection.request("POST", f"/v1/{route}", json.dumps({"query": query}), headers)
            return json.load(connection.getresponse())["hits"]

        ratios, rows = {}, []
        for name, call in (("search", ana.search), ("recall", ana.recall)):
            asked = list(islice(cycle(texts.questions()), _WARM_UP + bench.scale.queries))
            # Not in turns: each process's model keeps its threads spinning for a while after a call.
            direct, served = (
                median([time_ms(partial(way, query)) for query in asked][_WARM_UP:])
                for way in (call, partial(post, name))
            )
            ratios[name] = served / direct
            rows.append([f"`{name}`", number(direct), number(served), f"{ratios[name]:.2f}x"])
    about = "One user's 1,000 messages, with the default model, over one kept connection on loopback."
    ratio = ratios["search"]
    return Result(
        title="Over HTTP",
        blocks=[about, table(["Median ms", "In Python", "Over HTTP", "Ratio"], rows)],
        targets=[Target(goal="A search over HTTP: within 1.5x", measured=f"{ratio:.2f}x", met=ratio <= 1.5)],
    )
