"""Reading a LoCoMo file (Maharana et al., 2024; CC BY-NC 4.0), which the project does not ship."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from benchmarks.recall.conversations import Conversation, Question
from pgmemory import Message

CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}  # 5 has no true answer.


def read(path: Path) -> list[Conversation]:
    """A thread for each sitting, a message for each turn: text, speaker and time, but no image caption."""
    return [_conversation(sample) for sample in json.loads(path.read_text(encoding="utf-8"))]


def _conversation(sample: dict[str, Any]) -> Conversation:
    name, source = sample["sample_id"], sample["conversation"]
    threads = {}
    for sitting, turns in source.items():
        if not isinstance(turns, list):
            continue
        time = datetime.strptime(source[f"{sitting}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        threads[f"{name}/{sitting}"] = [
            Message(
                id=f"{name}/{turn['dia_id']}",
                content=turn["text"],
                role="user" if turn["speaker"] == source["speaker_a"] else "assistant",
                sent_from=turn["speaker"],
                created_at=time,
            )
            for turn in turns
        ]
    ids = {message.id for messages in threads.values() for message in messages}
    questions = []
    for item in sample["qa"]:
        # A few labels join several turns in one string, or name a turn that does not exist.
        evidence = ids & {f"{name}/{turn}" for turn in re.findall(r"D\d+:\d+", " ".join(item["evidence"]))}
        if evidence and item["category"] in CATEGORIES:
            questions.append(Question(item["question"], CATEGORIES[item["category"]], frozenset(evidence)))
    return Conversation(name, threads, questions)
