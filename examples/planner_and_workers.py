"""A planner and a pool of workers, each in its own process, with one database between them. It needs no LLM.

    python examples/planner_and_workers.py

The planner addresses its tasks to "booker", and whichever worker is free claims the next. One worker is worker.js, once
`npm install` has been run in this folder. It uses $PGMEMORY_URL or the embedded server, in a namespace of its own
that it erases at the end.
"""

import os
import subprocess
import sys
import time
import uuid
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
    commands = [[sys.executable, __file__, namespace, f"python-{number}"] for number in (1, 2)]
    if (HERE / "node_modules").exists():
        commands.append(["node", str(HERE / "worker.js"), namespace])
    with pgmemory.connect(namespace=namespace, embedder=None) as store:
        env = os.environ | {"PGMEMORY_URL": store.url}
        workers = [subprocess.Popen(command, env=env, stdout=subprocess.PIPE) for command in commands]
        try:
            for process in workers:
                process.stdout.readline()
            planner(store)
        finally:
            for process in workers:
                process.kill()
                process.communicate()
            store.erase(whole_namespace=True)


if __name__ == "__main__":
    if len(sys.argv) == 3:
        with pgmemory.connect(namespace=sys.argv[1], embedder=None) as shared:
            worker(shared, sys.argv[2])
    else:
        main()
