"""What a cross-encoder adds to recall, at several shares."""

from functools import cache, partial
from pathlib import Path

import numpy as np
import onnxruntime
import tokenizers

from benchmarks.recall.conversations import DataSets
from benchmarks.recall.measure import ask, load_all, print_header, print_row, recall
from pgmemory import SearchWeights, Store


def run(store: Store, sets: DataSets, folder: Path) -> None:
    """`folder` holds model.onnx and tokenizer.json."""
    load_all(store, sets)
    session = onnxruntime.InferenceSession(str(folder / "model.onnx"))
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_truncation(512)

    @cache
    def cross_encoder(query: str, text: str) -> float:
        pair = tokenizer.encode(query, text)
        feed = {"input_ids": pair.ids, "attention_mask": pair.attention_mask, "token_type_ids": pair.type_ids}
        return float(session.run(None, {name: np.array([ids]) for name, ids in feed.items()})[0].item())

    print_header("The reranker's share", *(f"{name} @{k}" for name in sets for k in (1, 5, 10)))
    for share in sorted({0, SearchWeights().rerank, 0.6, 1}):
        search = partial(Store.search, weights=SearchWeights(rerank=share), reranker=cross_encoder)
        answers = [ask(store, conversations, search) for conversations in sets.values()]
        print_row(str(share), *(recall(each, k) for each in answers for k in (1, 5, 10)))
