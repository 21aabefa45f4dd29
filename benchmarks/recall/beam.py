"""Reading chats of BEAM (Tavakoli et al., 2025), which the project does not ship."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from benchmarks.recall.conversations import Conversation, Question
from pgmemory import Message


def read(folder: Path) -> list[Conversation]:
    """One chat's folder, such as chats/100K/1. A batch is a thread, dated by its time anchor."""
    name, threads = f"beam-{folder.name}", {}
    for batch in json.loads((folder / "chat.json").read_bytes()):
        said = [message for turn in batch["turns"] for message in turn]
        time = datetime.strptime(said[0]["time_anchor"], "%B-%d-%Y").replace(tzinfo=UTC)
        threads[f"{name}/{batch['batch_number']}"] = [
            Message(
                id=f"{name}/{message['id']}",
                content=message["content"].split("->->")[0].rstrip(),  # the generator's own marks
                role=message["role"],
                created_at=time,
            )
            for message in said
        ]
    probes = json.loads((folder / "probing_questions" / "probing_questions.json").read_bytes())
    questions = [
        Question(probe["question"], kind.replace("_", " "), evidence)
        for kind, some in probes.items()
        for probe in some
        if (evidence := frozenset(f"{name}/{number}" for number in _numbers(probe.get("source_chat_ids"))))
    ]
    return [Conversation(name, threads, questions)]


def _numbers(value: Any) -> Iterator[int]:
    if isinstance(value, int):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _numbers(item)
