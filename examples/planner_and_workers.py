"""A planner and a pool of workers, each in its own process, with one database between them. It needs no LLM.

    python examples/planner_and_workers.py

The planner addresses its tasks to "booker", and whichever worker is free claims the next. Where Node and the extra
`serve` are installed, one worker is worker.js, which goes over HTTP. It uses $PGMEMORY_URL or the embedded server, in a
namespace of its own that it erases at the end.
"""

import os
import shutil
import subprocess
import sys
import time
import uuid
from importlib.util import find_spec
from pathlib import Path

import psycopg

import pgmemory
from pgmemory import BaseContext, Store

HERE = Path(__file__).parent
TASKS = [
    "Book the flight out",
    "Book a hotel in New York",
    "Book the flight home",
    "Ask for a late checkout",
    "Hire a car",
    "Reserve a table",
]


class Plan(BaseContext):
    goal: str
    to_do: list[str]
    done: list[str]


def planner(store: Store) -> None:
    plan = Plan(goal="A trip to New York", to_do=list(TASKS), done=[])
    saved = store.contexts.save("plan", plan, agent_id="planner")
    board = store.thread("board")
    for task in TASKS:
        board.add(task, role="assistant", cause_by="Assign", sent_from="planner", send_to="booker")

    for report in board.follow("planner", timeout=120):
        print(f"{report.sent_from} -> planner: {report.content}")
        plan.to_do.remove(report.metadata["task"])
        plan.done.append(f"{report.metadata['task']} ({report.sent_from})")
        saved = store.contexts.save("plan", plan, agent_id="planner", expected_version=saved.version)
        if not plan.to_do:
            print(f"\nThe plan, at version {saved.version}:\n{plan}")
            return
    sys.exit(f"Nobody reported on: {', '.join(plan.to_do)}")


def worker(store: Store, name: str) -> None:
    with psycopg.connect(store.url, autocommit=True) as connection:
        print("ready", flush=True)
        while True:
            # The report and the acknowledgement commit together, so each task is reported exactly once.
            with connection.transaction(), store.using(connection).claim("booker", wait=10) as task:
                if task is not None:
                    time.sleep(1)  # the work
                    store.using(connection).thread(task.thread_id).add(
                        f"Done: {task.content}",
                        role="assistant",
                        sent_from=name,
                        send_to="planner",
                        metadata={"task": task.content},
                    )


def main() -> None:
    namespace = f"team-example-{uuid.uuid4().hex}"
    with pgmemory.connect(namespace=namespace, embedder=None) as store:
        env = os.environ | {"PGMEMORY_URL": store.url, "PGMEMORY_NAMESPACE": namespace}
        processes = []

        def start(*command: str) -> str:
            """It gives the first line that the process prints."""
            processes.append(subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True))
            return processes[-1].stdout.readline().strip()

        try:
            for number in (1, 2):
                start(sys.executable, __file__, namespace, f"python-{number}")
            if shutil.which("node") and find_spec("uvicorn"):
                cli = (sys.executable, "-m", "pgmemory")
                env["PGMEMORY_KEY"] = start(*cli, "keys", "create", "--shared")
                env["PGMEMORY_SERVICE"] = start(*cli, "serve", "--port", "0", "--embedder", "none")
                start("node", str(HERE / "worker.js"))
            planner(store)
        finally:
            for process in reversed(processes):
                process.kill()
                process.communicate()
            store.erase(whole_namespace=True)


if __name__ == "__main__":
    if len(sys.argv) == 3:
        with pgmemory.connect(namespace=sys.argv[1], embedder=None) as shared:
            worker(shared, sys.argv[2])
    else:
        main()
