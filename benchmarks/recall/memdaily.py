"""Reading MemDaily, the Chinese data of MemSim, which the project does not ship."""

import json
from pathlib import Path

from benchmarks.recall.conversations import Conversation, Question
from pgmemory import Message


def read(folder: Path) -> list[Conversation]:
    """Every tenth case of the folder messages_and_QAs. Each is one user's thread."""
    return [
        Conversation(
            name := f"memdaily-{path.stem}-{case['tid']}",
            {name: [Message(each["message"], id=f"{name}/{each['mid']}") for each in case["message_list"]]},
            [
                Question(
                    each["question"],
                    path.stem,
                    frozenset(f"{name}/{step}" for step in each["target_step_id"]),
                )
                for each in case["question_list"]
                if each["target_step_id"]
            ],
        )
        for path in sorted(folder.glob("*.json"))
        for case in json.loads(path.read_bytes())
        if case["tid"] % 10 == 0
    ]
