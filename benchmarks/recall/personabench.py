"""Reading a community of PersonaBench (CC BY-NC-SA 4.0), which the project does not ship."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from benchmarks.recall.conversations import Conversation, Question
from pgmemory import Message


def read(folder: Path) -> list[Conversation]:
    """A community's folder, with no noise. A session is a thread, and any of its turns counts as that session."""
    threads: dict[str, dict[str, list[Message]]] = {}
    for path in sorted((folder / "private_data" / "noise_0.0").glob("*_all.json")):
        for person in json.loads(path.read_bytes()):
            for session in (each for data in person["Data"] for each in data.get("Conversations", [data])):
                threads.setdefault(person["Name"], {})[session["segment_id"]] = list(
                    _turns(session, person["Name"])
                )
    asked = json.loads((folder / "eval_info" / "qa_gt_context_all_noise_0.0.json").read_bytes())
    questions = [
        Question(
            item["question"],
            "personal",
            frozenset(each for some in item["segment_id"].values() for each in some),
        )
        for item in asked
    ]
    return [
        Conversation(f"{folder.name} {name}", own, [each for each in questions if each.evidence & own.keys()])
        for name, own in threads.items()
    ]


def _turns(session: dict[str, Any], person: str) -> Iterator[Message]:
    time = datetime.strptime(session["time"], "%Y/%b/%d/%I:%M %p").replace(tzinfo=UTC)
    for turn in session.get("conversation") or session.get("user_ai_interaction") or ():
        role = "user" if turn["role"] in (person, "user") else "assistant"
        yield Message(turn["content"], role=role, created_at=time)
    for item in session.get("purchase_history", ()):
        yield Message(f"{item['title']}: {item['description']}", created_at=time)
