"""Two agent processes write to one temporary database, a third recalls, and SQL sums it up."""

import multiprocessing
import subprocess
import sys
import tempfile
from collections.abc import Callable

import pgmemory
from pgmemory import Memory, Message


class WritePlan:
    """An action. Its class is enough to say what caused a message."""


class WriteCode:
    """Another."""


def planner(folder: str) -> None:
    with pgmemory.connect(folder) as store:
        project = store.thread("snake", agent_id="planner")
        project.add("Write a cli snake game", role="user")
        for step in ("Draw the board with curses", "End the game when the snake bites its own tail"):
            project.add(step, role="assistant", cause_by=WritePlan, sent_from="planner")


def engineer(folder: str) -> None:
    with pgmemory.connect(folder) as store:
        memory = Memory(store.thread("snake", agent_id="engineer"))
        for report in ("Arrow keys now steer the snake", "High scores are saved to scores.json"):
            memory.add(Message(report, role="assistant", cause_by=WriteCode, sent_from="engineer"))


def reviewer(folder: str) -> None:
    with pgmemory.connect(folder) as store:
        memory = Memory(store.thread("snake"))
        print("\nBy role (user):")
        for message in memory.get_by_role("user"):
            print(f"  {message.content}")
        print("\nBy action (WriteCode):")
        for message in memory.get_by_action(WriteCode):
            print(f"  {message.content}")
        for question in ("When does the game finish?", "Where are the best results kept?"):
            [hit] = store.similar(question, limit=1, role="assistant")
            print(f"\nBy meaning ({question})\n  {hit.message.content}  [distance {hit.distance:.2f}]")


def run(folder: str, *agents: Callable[[str], None]) -> None:
    """Run each agent in a process of its own, all at once."""
    processes = [
        multiprocessing.get_context("spawn").Process(target=agent, args=(folder,)) for agent in agents
    ]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    if any(process.exitcode for process in processes):
        sys.exit("An agent failed.")


def main(folder: str) -> None:
    with pgmemory.connect(folder) as store:
        print("A planner and an engineer write to one thread, each from its own process...", flush=True)
        run(folder, planner, engineer)
        print("A reviewer, in a third process, recalls.", flush=True)
        run(folder, reviewer)

        query = "SELECT agent_id, role, count(*) FROM pgmemory.live_messages GROUP BY 1, 2 ORDER BY 1, 2"
        print(f"\nIn SQL: {query}")
        for row in store.sql(query):
            print(f"  {row['agent_id']:<9} {row['role']:<10} {row['count']}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="pgmemory-demo-") as temporary:
        try:
            main(temporary)
        except pgmemory.PgMemoryError as error:
            sys.exit(f"error: {error}")
        finally:
            stop = [sys.executable, "-m", "pgmemory", "server", "stop", "--url", temporary]
            subprocess.run(stop, stdout=subprocess.DEVNULL, check=True)
    print("\nThe server is stopped, and its folder removed.")
