"""Reading PrefEval (CC BY-NC 4.0), which the project does not ship."""

import json
import re
from datetime import UTC, datetime, timedelta
from itertools import zip_longest
from pathlib import Path
from typing import Any

from benchmarks.recall import changes
from benchmarks.recall.conversations import Conversation, DataSets, Question
from pgmemory import Message

FILLER_TURNS, FILLER_CHARACTERS = 300, 400
BEGIN = datetime(2025, 1, 1, tzinfo=UTC)


def read(folder: Path) -> DataSets:
    """The folder benchmark_dataset. A user has one case of each topic that is there, among unrelated chats."""
    files = sorted((folder / "implicit_preference" / "persona-driven").glob("*.json"))
    filler, requests = _inter_turns(folder)
    sets: DataSets = {"PrefEval, stated": [], "PrefEval, in passing": [], "PrefEval, as a fact": []}
    for number, dealt in enumerate(zip_longest(*(json.loads(path.read_bytes()) for path in files))):
        cases = {f"case {topic}": case for topic, case in enumerate(dealt) if case}
        stated = {
            name: [Message(case["preference"], id=name, created_at=BEGIN)] for name, case in cases.items()
        }
        passing = {name: _turns(name, case) for name, case in cases.items()}
        for (title, users), threads, evidence in zip(
            sets.items(),
            (stated, passing, {}),
            (list(cases), [_telling(passing[name], case) for name, case in cases.items()], None),
            strict=True,
        ):
            facts = [] if threads else [case["preference"] for case in cases.values()]
            questions = [
                Question(case["question"], "preference", frozenset([found]))
                for case, found in zip(cases.values(), evidence or facts, strict=True)
            ]
            users.append(
                Conversation(
                    f"{title} {number}",
                    threads | filler,
                    questions,
                    facts,
                    requests if title.endswith("stated") else [],
                )
            )
    return sets | {changes.NAME: changes.conversations(filler)}


def _inter_turns(folder: Path) -> tuple[dict[str, list[Message]], list[str]]:
    """Real people's chats: the first turns as threads, and the requests of the chats that are left."""
    threads, requests, left = {}, [], FILLER_TURNS
    for number, chat in enumerate(json.loads((folder / "filtered_inter_turns.json").read_bytes())):
        turns = [(turn["role"], turn["content"][:FILLER_CHARACTERS]) for turn in chat["conversation"]]
        if left > 0:
            time = BEGIN + timedelta(days=2 * number + 1)
            threads[f"chat {number}"] = [
                Message(text, role=role, created_at=time) for role, text in turns[:left]
            ]
        else:
            requests += [text for role, text in turns if role == "user"]
        left -= len(turns)
    return threads, requests


def _turns(name: str, case: dict[str, Any]) -> list[Message]:
    return [
        Message(text, id=f"{name}/{number}/{role}", role=role, created_at=BEGIN)
        for number, exchange in case["conversation"].items()
        for role, text in exchange.items()
        if role in ("user", "assistant") and text
    ]


def _telling(turns: list[Message], case: dict[str, Any]) -> str:
    """The user's turn that shares most words with the preference."""
    wanted = _words(case["preference"])
    return max(
        (turn for turn in turns if turn.role == "user"), key=lambda turn: len(wanted & _words(turn.content))
    ).id


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
