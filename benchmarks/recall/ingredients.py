"""Recall of the whole search, of its parts alone, and of the whole without each part."""

from functools import partial

from benchmarks.recall.conversations import DataSets
from benchmarks.recall.measure import ask, load_all, print_header, print_row, recall
from pgmemory import SearchWeights, Store

NO_NEIGHBOURS = {"next": 0, "answer": 0, "previous": 0, "two_away": 0}
NO_ROLES = {"assistant": 1, "about_assistant": 1}
PLAIN = {
    **NO_NEIGHBOURS,
    **NO_ROLES,
    "thread": 0,
    "sender": 1,
    "date": 1,
    "question": 1,
    "short": 1,
    "same_thread": 1,
}
VARIANTS: dict[str, dict[str, int]] = {
    "`search`": {},
    "BM25 alone": {**PLAIN, "vector": 0},
    "Vectors and BM25, nothing else": PLAIN,
    "Without vectors (as with `embedder=None`)": {"vector": 0},
    "Without BM25": {"keyword": 0},
    "Without the weights for the assistant": NO_ROLES,
    "Without neighbouring turns": NO_NEIGHBOURS,
    "Without the thread's best": {"thread": 0},
    "Without the sender boost": {"sender": 1},
    "Without the date boost": {"date": 1},
    "Without the question discount": {"question": 1},
    "Without the discount for short messages": {"short": 1},
    "Without the discount within a thread": {"same_thread": 1},
}


def run(store: Store, sets: DataSets) -> None:
    sets = {name: conversations for name, conversations in sets.items() if not conversations[0].facts}
    load_all(store, sets)
    print_header("Evidence recall@10, %", *sets)
    for title, changes in VARIANTS.items():
        search = partial(Store.search, weights=SearchWeights(**changes))
        print_row(title, *(recall(ask(store, conversations, search)) for conversations in sets.values()))
