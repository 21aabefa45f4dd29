"""Reading personas of Memora (Uddin et al., 2026; Apache-2.0), which the project does not ship."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.recall.conversations import Conversation, Question
from pgmemory import Message


def read(folder: Path) -> list[Conversation]:
    """One persona's folder, such as data/weekly/content_writer. A session is a thread.

    The evidence is the turns marked `share_memory`, in the sessions that a question's `memory_evidence` names.
    """
    name, threads, shared = f"memora-{folder.name}", {}, {}
    for path in sorted((folder / "conversations").glob("*.json")):
        session = json.loads(path.read_bytes())
        thread_id, turns = f"{name}/{session['session_id']}", session["conversation"]
        threads[thread_id] = [
            Message(
                id=f"{thread_id}/{position}",
                content=turn["message"],
                role="user" if turn["speaker"] == "user_agent" else "assistant",
                created_at=session["date"],
            )
            for position, turn in enumerate(turns)
        ]
        shared[session["session_id"]] = [
            message.id
            for message, turn in zip(threads[thread_id], turns, strict=True)
            if turn["share_memory"]
        ]
    asked = json.loads((folder / f"evaluation_questions_{folder.name}.json").read_bytes())["questions"]
    questions = [
        Question(item["question"], kind, evidence)
        for kind, items in asked.items()
        for item in items
        if (
            evidence := frozenset(
                id_ for number in _sessions(item["memory_evidence"]) for id_ in shared[number]
            )
        )
    ]
    return [Conversation(name, threads, questions)]


def _sessions(value: Any) -> Iterator[int]:
    if isinstance(value, dict):
        yield from value.get("session_history", [])
        if "session_id" in value:
            yield value["session_id"]
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _sessions(item)
