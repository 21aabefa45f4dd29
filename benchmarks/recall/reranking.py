"""What a cross-encoder adds to recall, at several shares."""

from functools import cache, partial
from pathlib import Path

import numpy as np
import onnxruntime

from benchmarks.recall.conversations import DataSets
from benchmarks.recall.measure import ask, load_all, print_header, print_row, recall
from pgmemory import SearchWeights, Store
from pgmemory.embedders.tokenizer import Tokenizer


def run(store: Store, sets: DataSets, folder: Path) -> None:
    """`folder` holds a BERT cross-encoder's model.onnx and tokenizer.json."""
    load_all(store, sets)
    session = onnxruntime.InferenceSession(str(folder / "model.onnx"))
    tokenizer = Tokenizer(folder / "tokenizer.json")

    @cache
    def cross_encoder(query: str, text: str) -> float:
        first = tokenizer.opening + tokenizer.ids(query)[:100] + tokenizer.closing
        second = tokenizer.ids(text)[:400] + tokenizer.closing
        kinds = [0] * len(first) + [1] * len(second)
        feed = {"input_ids": first + second, "attention_mask": [1] * len(kinds), "token_type_ids": kinds}
        return float(session.run(None, {name: np.array([ids]) for name, ids in feed.items()})[0].item())

    print_header("The reranker's share", *(f"{name} @{k}" for name in sets for k in (1, 5, 10)))
    for share in sorted({0, SearchWeights().rerank, 0.6, 1}):
        search = partial(Store.search, weights=SearchWeights(rerank=share), reranker=cross_encoder)
        answers = [ask(store, conversations, search) for conversations in sets.values()]
        print_row(str(share), *(recall(each, k) for each in answers for k in (1, 5, 10)))
