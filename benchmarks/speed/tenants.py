"""What one tenant's flood or lock costs another, through `pgmemory serve`."""

import http.client
import json
import multiprocessing
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import cycle, islice
from multiprocessing.synchronize import Event
from statistics import quantiles
from time import sleep

import psycopg

import pgmemory
from benchmarks.speed import texts
from benchmarks.speed.agent import fill, time_ms
from benchmarks.speed.bench import Bench
from benchmarks.speed.results import Result, Target, number, table
from pgmemory.repositories.keys import ApiKeys

CLIENTS = 64

Request = tuple[str, str, object]
_FACT: Request = ("POST", "/v1/facts", {"content": "Is away", "key": "place"})
_LOADS: dict[str, Request] = {
    "Searches": ("POST", "/v1/search", {"query": "Where did we stay in the spring?"}),
    "Appends": ("POST", "/v1/threads/flood/messages", {"messages": [{"content": "One more message"}]}),
    "Lists its threads": ("GET", "/v1/threads?limit=10", None),
    "Writes a fact that it holds locked": _FACT,
}


def _send(connection: http.client.HTTPConnection, key: str, request: Request) -> int:
    method, path, body = request
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
    connection.request(method, path, None if body is None else json.dumps(body), headers)
    response = connection.getresponse()
    response.read()
    return response.status


def _flood(address: str, key: str, request: Request, begun: Event, stopped: Event) -> None:
    def client(_: int) -> None:
        with closing(http.client.HTTPConnection(address)) as connection:
            while not stopped.is_set():
                _send(connection, key, request)

    with ThreadPoolExecutor(CLIENTS) as pool:
        running = pool.map(client, range(CLIENTS))
        begun.set()
        list(running)


@contextmanager
def _flooding(address: str, key: str, request: Request, holder: psycopg.Connection) -> Iterator[None]:
    context = multiprocessing.get_context("spawn")
    begun, stopped = context.Event(), context.Event()
    (process := context.Process(target=_flood, args=(address, key, request, begun, stopped))).start()
    try:
        begun.wait(60)
        sleep(1)
        yield
    finally:
        stopped.set()
        holder.rollback()
        process.join()


def beside_a_flood(bench: Bench) -> Result:
    with ExitStack() as stack:
        url = stack.enter_context(bench.databases.scratch("tenants"))
        store = stack.enter_context(pgmemory.connect(url))
        keys = {}
        for name in ("quiet", "loud"):
            fill(store.with_namespace(name).for_user("ana"))
            keys[name] = ApiKeys(store).create(name, "ana", read_only=False, name=None)
        command = [sys.executable, "-m", "pgmemory", "serve", "--port", "0", "--url", url]
        process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        stack.callback(process.terminate)
        address = process.stdout.readline().strip().removeprefix("http://")
        connection = stack.enter_context(closing(http.client.HTTPConnection(address)))
        holder = stack.enter_context(psycopg.connect(url))

        def ask(request: Request) -> None:
            assert _send(connection, keys["quiet"], request) == 200

        def p95s() -> list[float]:
            """Of a recall and of an append, in turns. The first ten warm up."""
            times = [
                [
                    time_ms(partial(ask, ("POST", "/v1/recall", {"query": query}))),
                    time_ms(
                        partial(ask, ("POST", "/v1/threads/t/messages", {"messages": [{"content": "Noted"}]}))
                    ),
                ]
                for query in islice(cycle(texts.questions()), 10 + 2 * bench.scale.queries)
            ]
            return [quantiles(each[10:], n=20)[-1] for each in zip(*times, strict=True)]

        quiet = p95s()
        rows, worst = [["Nothing", *map(number, quiet), ""]], 0.0
        for name, request in _LOADS.items():
            if request is _FACT:
                store.with_namespace("loud").for_user("ana").using(holder).facts.remember(
                    "Is home", key="place"
                )
            with _flooding(address, keys["loud"], request, holder):
                loaded = p95s()
            ratio = max(slow / quick for slow, quick in zip(loaded, quiet, strict=True))
            rows.append([name, *map(number, loaded), f"{ratio:.1f}x"])
            worst = max(worst, ratio)
    return Result(
        title="Does one tenant's flood slow another?",
        blocks=[
            f"One tenant's 95th percentile over HTTP, while another has {CLIENTS} clients that never pause. "
            "Each has 1,000 messages, and the model is the default one.",
            table(["The other tenant", "`recall`, ms", "An append, ms", "The larger ratio"], rows),
        ],
        targets=[
            Target(goal="Beside a flood or a lock: within 3x", measured=f"{worst:.1f}x", met=worst <= 3)
        ],
    )
