"""A planner and two workers, each in its own process, with one database between them. It needs no LLM.

    python examples/planner_and_workers.py

Work goes through inboxes: messages in one thread, addressed with `send_to`. The plan is a versioned context
that both workers change. It uses $PGMEMORY_URL or the embedded server, in a namespace of its own that it
erases at the end.
"""

import subprocess
import sys
import uuid

import pgmemory
from pgmemory import BaseContext, Conflict, Store

TASKS = {
    "Book the flight out": "flights",
    "Book a hotel in New York": "hotels",
    "Book the flight home": "flights",
    "Ask for a late checkout": "hotels",
}
WORKERS = sorted(set(TASKS.values()))
IDLE_SECONDS = 120


class Plan(BaseContext):
    goal: str
    to_do: list[str]
    done: list[str]


def planner(store: Store) -> None:
    store.contexts.save("plan", Plan(goal="A trip to New York", to_do=list(TASKS), done=[]))
    board = store.thread("board")
    for task, name in TASKS.items():
        board.add(task, role="assistant", cause_by="Assign", sent_from="planner", send_to=name)

    waiting = set(TASKS)
    for report in board.follow("planner", timeout=IDLE_SECONDS):
        print(f"{report.sent_from} -> planner: {report.content}")
        waiting.discard(report.metadata["task"])
        if not waiting:
            break
    board.add("Thank you", role="assistant", cause_by="Dismiss", sent_from="planner")  # to everyone
    if waiting:
        sys.exit(f"Nobody reported on: {', '.join(sorted(waiting))}")

    plan = store.contexts.load("plan", Plan)
    print(f"\nThe plan, at version {plan.version}:\n{plan.value}")


def worker(store: Store, name: str) -> None:
    board = store.thread("board")
    for message in board.follow(name, timeout=IDLE_SECONDS):
        if message.cause_by == "Dismiss":
            return
        tick_off(store, message.content, name)
        # A worker that dies here gets the task again. With this id, it still reports only once.
        board.add(
            f"Done: {message.content}",
            id=f"report-{message.id}",
            role="assistant",
            cause_by="Report",
            sent_from=name,
            send_to="planner",
            metadata={"task": message.content},
        )


def tick_off(store: Store, task: str, name: str) -> None:
    while True:
        saved = store.contexts.load("plan", Plan)
        plan = saved.value
        if task not in plan.to_do:
            return
        plan.to_do.remove(task)
        plan.done.append(f"{task} ({name})")
        try:
            store.contexts.save("plan", plan, expected_version=saved.version)
        except Conflict:
            continue  # the other worker saved first: start from its version


def main() -> None:
    namespace = f"team-example-{uuid.uuid4().hex}"
    with pgmemory.connect(namespace=namespace, embedder=None) as store:
        workers = [subprocess.Popen([sys.executable, __file__, namespace, name]) for name in WORKERS]
        try:
            planner(store)
            for process in workers:
                process.wait()
        finally:
            for process in workers:
                process.kill()
                process.wait()
            store.erase(whole_namespace=True)


if __name__ == "__main__":
    if len(sys.argv) == 3:
        with pgmemory.connect(namespace=sys.argv[1], embedder=None) as shared:
            worker(shared, sys.argv[2])
    else:
        main()
