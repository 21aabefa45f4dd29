"""What the tables are made of: loading conversations, and asking their questions."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from benchmarks.recall.conversations import Conversation, DataSets, Question
from pgmemory import Fact, Hit, Message, Store
from pgmemory.embedders import OnnxEmbedder

# For each question, what names each thing found: a message's id and its thread's, or a fact's text.
Answers = list[tuple[Question, list[set[str]]]]


class RememberingEmbedder:
    """A model that embeds each message only once, and a query every time."""

    def __init__(self, cache: Path, model: OnnxEmbedder | None = None) -> None:
        self._model = model or OnnxEmbedder()
        self.name = self._model.name
        self.split = self._model.split
        self.rare_words = self._model.rare_words
        self._cache = sqlite3.connect(cache, check_same_thread=False)
        self._cache.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")

    def embed_query(self, text: str) -> Any:
        return self._model.embed([text])[0]

    def embed(self, texts: Sequence[str]) -> list[Any]:
        new = [text for text in dict.fromkeys(texts) if self._saved(text) is None]
        with self._cache:
            for text, vector in zip(new, self._model.embed(new) if new else [], strict=True):
                data = b"" if vector is None else np.asarray(vector, np.float32).tobytes()
                self._cache.execute("INSERT INTO vectors VALUES (?, ?)", (self._key(text), data))
        return [np.frombuffer(data, np.float32) if data else None for data in map(self._saved, texts)]

    def _saved(self, text: str) -> bytes | None:
        row = self._cache.execute("SELECT vector FROM vectors WHERE key = ?", (self._key(text),)).fetchone()
        return bytes(row[0]) if row else None

    def _key(self, text: str) -> bytes:
        return hashlib.sha256(f"{self.name}\0{text}".encode()).digest()


def load(store: Store, threads: Mapping[str, list[Message]]) -> None:
    for thread_id, messages in threads.items():
        store.thread(thread_id).add_many(messages)


def load_all(store: Store, sets: DataSets) -> None:
    """Each conversation in a namespace of its name."""
    for conversations in sets.values():
        for conversation in conversations:
            load(own := store.with_namespace(conversation.name), conversation.threads)
            for fact in conversation.facts:
                own.facts.remember(fact)
    store.maintain(all_namespaces=True)


def ask(
    store: Store, conversations: list[Conversation], search: Callable[[Store, str], Sequence[Hit | Fact]]
) -> Answers:
    return [
        (question, list(map(_names, search(store.with_namespace(conversation.name), question.text))))
        for conversation in conversations
        for question in conversation.questions
    ]


def _names(found: Hit | Fact) -> set[str]:
    return {found.content} if isinstance(found, Fact) else {found.message.id, str(found.message.thread_id)}


def recall(answers: Iterable[tuple[Question, list[set[str]]]], k: int = 10) -> float:
    """The mean share of a question's evidence that is among the first `k` things found for it, in percent."""
    return 100 * fmean(
        len(asked.evidence & set().union(*found[:k])) / len(asked.evidence) for asked, found in answers
    )


def print_row(*cells: object) -> None:
    print(
        "|",
        " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print_row("---", *["--:"] * (len(titles) - 1))
