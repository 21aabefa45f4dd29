"""For each data set: what `search` finds, what a block of `recall` quotes, and what an unrelated request costs."""

from contextlib import suppress
from statistics import fmean

from benchmarks.recall import changes, unrelated
from benchmarks.recall.conversations import Conversation, DataSets
from benchmarks.recall.measure import ask, load_all, print_header, print_row, recall
from pgmemory import Fact, Hit, InvalidInput, Store
from pgmemory.models.window import estimate_tokens

# Unrelated requests are put to so many of a data set's users.
ASKED_USERS = 5


def run(store: Store, sets: DataSets) -> None:
    load_all(store, sets)
    print_header(
        "Evidence found, %", "Questions", "`search` @10", "`similar` @10", "In a block of `recall`",
        "Tokens for general knowledge", "Tokens for real requests",
    )  # fmt: skip
    blocks = {name: ask(store, conversations, _block) for name, conversations in sets.items()}
    for name, conversations in sets.items():
        searches = () if conversations[0].facts else (Store.search, _similar)
        found = [recall(ask(store, conversations, search)) for search in searches] or ["", ""]
        noise = [
            _tokens(store, conversations[:ASKED_USERS], requests)
            for requests in (unrelated.QUESTIONS, conversations[0].unrelated)
        ]
        print_row(name, len(blocks[name]), *found, recall(blocks[name], 100), *noise)
    if changes.NAME in blocks:
        print(
            f"\nAfter a change of mind, {changes.only_stale(blocks[changes.NAME]):.1f}% of blocks are only stale."
        )


def _similar(store: Store, query: str) -> list[Hit]:
    with suppress(InvalidInput):  # the model cannot read it
        return store.similar(query)
    return []


def _block(store: Store, request: str) -> list[Hit | Fact]:
    found = store.recall(request)
    return [*found.facts, *found.hits]


def _tokens(store: Store, conversations: list[Conversation], requests: list[str]) -> int | str:
    stores = [store.with_namespace(conversation.name) for conversation in conversations]
    sizes = [estimate_tokens(each.recall(request).text) for each in stores for request in requests]
    return round(fmean(sizes)) if sizes else ""
