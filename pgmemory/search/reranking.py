"""Blending a caller's reranker, such as a cross-encoder, into the best hits."""

import inspect
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, SupportsFloat, cast

from pgmemory.errors import InvalidInput
from pgmemory.models.results import Hit

Reranker = Callable[[list[tuple[str, str]]], Iterable[SupportsFloat]] | Callable[[str, str], SupportsFloat]
"""Scores (query, text) pairs, higher for a better match: a list of them at once, or one pair a call."""

RERANKED = 30


def rerank(query: str, hits: Sequence[Hit], reranker: Reranker, share: float) -> list[Hit]:
    """`hits` with the first 30 reordered. Their new scores stay within the range of their old ones."""
    best = hits[:RERANKED]
    if not best:
        return []
    verdicts = _ask(reranker, [(query, hit.passage) for hit in best])
    # The reranker sees neither who spoke nor when.
    boosted = [
        score * (hit.why.boost if hit.why else 1) for score, hit in zip(_scaled(verdicts), best, strict=True)
    ]
    low, span = best[-1].score, best[0].score - best[-1].score or 1.0
    blended = [
        replace(
            hit,
            score=low + span * (share * theirs + (1 - share) * ours),
            why=hit.why and replace(hit.why, rerank=verdict),
        )
        for hit, verdict, theirs, ours in zip(
            best, verdicts, _scaled(boosted), _scaled([hit.score for hit in best]), strict=True
        )
    ]
    return [*sorted(blended, key=lambda hit: -hit.score), *hits[RERANKED:]]


def _ask(reranker: Reranker, pairs: list[tuple[str, str]]) -> list[float]:
    call = cast(Callable[..., Any], reranker)
    answer = [call(*pair) for pair in pairs] if _takes_one_pair(call) else call(pairs)
    try:
        scores = [float(score) for score in answer]
    except (TypeError, ValueError):
        scores = []
    if len(scores) != len(pairs) or not all(map(math.isfinite, scores)):
        raise InvalidInput(
            f"The reranker must give one finite number for each of its {len(pairs)} (query, text) pairs, "
            "as CrossEncoder.predict does."
        )
    return scores


def _takes_one_pair(call: Callable[..., Any]) -> bool:
    try:
        inspect.signature(call).bind([])
    except TypeError:
        return True
    except ValueError:  # Compiled code may have no signature.
        pass
    return False


def _scaled(scores: list[float]) -> list[float]:
    low, high = min(scores), max(scores)
    return [(score - low) / (high - low) if high > low else 0.0 for score in scores]
