"""The command: `python -m benchmarks.speed [WORKLOAD ...]`."""

import argparse
import os
import platform
import tempfile
from collections.abc import Callable, Iterable
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter

from benchmarks.speed import (
    agent,
    growth,
    items,
    large,
    queue,
    reading,
    real,
    report,
    searching,
    service,
    tenants,
    transcripts,
    upgrade,
    upkeep,
    writing,
)
from benchmarks.speed.bench import FULL, QUICK, Bench
from benchmarks.speed.contenders.pgmemory_store import PgMemory
from benchmarks.speed.databases import execute, server
from benchmarks.speed.results import Result

WORKLOADS: dict[str, Callable[[Bench], Result]] = {
    "real": real.searches,
    "search": searching.by_size,
    "alone": searching.one_tenant,
    "filtered": searching.filtered,
    "large": large.one_namespace,
    "large-real": large.real_namespace,
    "append": writing.appends,
    "batch": writing.batches,
    "last": reading.last_messages,
    "long-thread": writing.long_thread,
    "first-load": writing.first_load,
    "writers": writing.writers,
    "turn": agent.turns,
    "transcript": transcripts.by_length,
    "facts": agent.many_facts,
    "loop": upkeep.loop,
    "queue": queue.claims,
    "langgraph": items.as_a_store,
    "http": service.over_http,
    "tenants": tenants.beside_a_flood,
    "upgrade": upgrade.blocking,
    "million": growth.tenfold,
}
# Those that the manual shows, in its order.
_PUBLISHED = (
    "real search alone large large-real append batch last turn queue langgraph tenants million upgrade"
)
_PEERS = ("langgraph-checkpoint-postgres", "langchain-postgres", "mem0ai", "openai-agents")
_PAGE = Path(__file__).parents[2] / "docs" / "benchmarks" / "speed.md"


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.speed",
        description="Measure pgmemory beside other stores. See docs/benchmarks/speed.md.",
    )
    add = parser.add_argument
    add(
        "workloads",
        nargs="*",
        metavar="WORKLOAD",
        help=f"{', '.join(WORKLOADS)}; by default, all but million",
    )
    add("--million", action="store_true", help="also run million")
    add("--quick", action="store_true", help="a tenth of the data or less, to try the benchmark out")
    add("--no-peers", action="store_true", help="only pgmemory and the floor")
    add(
        "--folder",
        type=Path,
        help="keep the server, its loaded databases and the results here, for next time",
    )
    add(
        "--talk",
        type=Path,
        help='for real: a JSON file, {"messages": [...], "questions": [...]}, of your own talk',
    )
    add("--reload", action="store_true", help="load pgmemory's kept databases again, after a change to it")
    add(
        "--publish", action="store_true", help="put the folder's latest results into docs/benchmarks/speed.md"
    )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.workloads if name not in WORKLOADS]:
        parser.error(f"no workload is called {unknown[0]!r}; choose from {', '.join(WORKLOADS)}")
    if arguments.publish and (arguments.quick or arguments.no_peers):
        parser.error("--publish takes the figures of a full run: leave out --quick and --no-peers")
    if not arguments.no_peers and not find_spec("mem0"):
        parser.error("the peers are not installed: use `make bench`, or add --no-peers")
    return arguments


def _conditions(bench: Bench) -> str:
    ((postgres, pgvector, fsync),) = execute(
        bench.databases.server_url,
        "SELECT current_setting('server_version'), default_version, current_setting('fsync') "
        "FROM pg_available_extensions WHERE name = 'vector'",
    )
    packages = ", ".join(f"{name} {version(name)}" for name in ("psycopg", *(_PEERS if bench.peers else ())))
    return (
        f"Measured on {platform.system()} {platform.machine()} with {os.cpu_count()} cores, shared by "
        f"client and server: PostgreSQL {postgres}, pgvector {pgvector}, fsync {fsync}, "
        f"Python {platform.python_version()}, {packages}."
    )


def _run(bench: Bench, names: list[str], saved: Path) -> list[Result]:
    results = []
    for name in names:
        execute(bench.databases.server_url, "CHECKPOINT")
        start = perf_counter()
        result = WORKLOADS[name](bench)
        result.conditions, result.load = _conditions(bench), os.getloadavg()[0]
        (saved / f"{name}.json").write_text(result.model_dump_json(indent=1), encoding="utf-8")
        print(report.in_full(result), end="\n\n")
        print(f"({perf_counter() - start:.0f} s, load average {result.load:.1f})\n", flush=True)
        results.append(result)
    return results


def _saved(folder: Path, names: Iterable[str]) -> list[Result]:
    files = [folder / f"{name}.json" for name in names]
    return [Result.model_validate_json(file.read_bytes()) for file in files if file.exists()]


def main() -> None:
    arguments = _arguments()
    names = arguments.workloads or [name for name in WORKLOADS if name != "million"]
    names = list(dict.fromkeys(names + ["million"] * arguments.million))
    scale = QUICK if arguments.quick else FULL
    with tempfile.TemporaryDirectory(prefix="pgmemory-bench-") as temporary:
        # Run as root, the server has another user id, which must be able to enter.
        Path(temporary).chmod(0o711)
        folder = arguments.folder or Path(temporary)
        saved = folder / f"results-{scale.name}{'-alone' * arguments.no_peers}"
        with server(folder / "server") as url:
            saved.mkdir(exist_ok=True)
            bench = Bench(url, scale, folder, peers=not arguments.no_peers, talk=arguments.talk)
            for name in bench.databases.names():
                if name.startswith("scratch_") or (arguments.reload and name.startswith(PgMemory.key)):
                    bench.databases.drop(name)
            print(report.targets(_run(bench, names, saved)))
        latest = _saved(saved, WORKLOADS)
        (saved / "results.md").write_text(report.markdown(latest), encoding="utf-8")
        if find_spec("matplotlib"):
            report.draw(latest, saved / "chart.png")
        if arguments.publish:
            report.publish(_saved(saved, _PUBLISHED.split()), _PAGE)


if __name__ == "__main__":
    main()
