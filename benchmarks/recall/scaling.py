"""What ten times the messages costs in time, and what the shortcuts at that size cost in recall."""

import random
import time
from itertools import islice
from statistics import median, quantiles

from benchmarks.recall.conversations import Conversation, DataSets, Question
from benchmarks.recall.filler import filler
from benchmarks.recall.measure import load, print_header, print_row, recall
from pgmemory import Message, Store

SIZES = (5_000, 50_000)


def run(store: Store, sets: DataSets) -> None:
    conversations = [conversation for each in sets.values() for conversation in each]
    questions = [question for conversation in conversations for question in conversation.questions]
    stores = {size: store.with_namespace(f"{size} messages") for size in SIZES}
    for size, scoped in stores.items():
        load(scoped, padded(conversations, size))

    # Before maintain(), there are no word statistics and no vector index: every row is scored.
    every_row = _ask(stores, questions)
    for scoped in stores.values():
        scoped.maintain()
    maintained = _ask(stores, questions)

    print_header("Messages", "p50 ms", "p95 ms", "Recall@10", "Every row: p50 ms", "Every row: recall@10")
    for size, scoped in stores.items():
        (times, found), (full_times, full_found) = maintained[size], every_row[size]
        print_row(
            f"{scoped.count():,}",
            median(times),
            quantiles(times, n=20)[-1],
            _recall(questions, found),
            median(full_times),
            _recall(questions, full_found),
        )
    small, large = (median(maintained[size][0]) for size in SIZES)
    print(f"\nThe larger namespace costs {large / small:.2f} times the p50 of the smaller.")


def padded(conversations: list[Conversation], size: int) -> dict[str, list[Message]]:
    """Every real thread, then copies of their senders and times with made-up text, up to `size` messages."""
    threads = {name: messages for each in conversations for name, messages in each.threads.items()}
    real = list(threads.values())
    texts = filler(message.content for messages in real for message in messages)
    rng = random.Random(0)
    missing = size - sum(map(len, real))
    while missing > 0:
        threads[f"filler/{len(threads)}"] = made = [
            Message(content=next(texts), role=like.role, sent_from=like.sent_from, created_at=like.created_at)
            for like in islice(rng.choice(real), missing)
        ]
        missing -= len(made)
    return threads


def _recall(questions: list[Question], found: list[list[str]]) -> float:
    return recall(
        (question, [{each} for each in ids]) for question, ids in zip(questions, found, strict=True)
    )


def _ask(
    stores: dict[int, Store], questions: list[Question]
) -> dict[int, tuple[list[float], list[list[str]]]]:
    """Milliseconds and ids for each question. The sizes take turns, so that a busy machine slows both."""
    results: dict[int, tuple[list[float], list[list[str]]]] = {size: ([], []) for size in stores}
    for question in questions:
        for size, store in stores.items():
            start = time.perf_counter()
            hits = store.search(question.text)
            results[size][0].append(1000 * (time.perf_counter() - start))
            results[size][1].append([hit.message.id for hit in hits])
    return results
