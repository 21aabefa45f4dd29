"""Contenders take turns, so that a busy moment of the machine falls on all of them."""

import gc
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from time import perf_counter
from typing import Any, TypeVar

import numpy as np

from benchmarks.speed.contenders.base import Contender

T = TypeVar("T")
_PATIENCE_SECONDS = 2.0


@dataclass
class Sample:
    """One contender's calls, in the order of their inputs."""

    seconds: list[float] = field(default_factory=list)
    results: list[Any] = field(default_factory=list)

    def ms(self, percentile: float = 50) -> float:
        return float(np.percentile(self.seconds, percentile)) * 1000


def interleave(
    contenders: Mapping[str, Contender],
    call: Callable[[Contender], Callable[[T], object]],
    inputs: Sequence[T],
    *,
    turn: int = 10,
    warm_up: int = 10,
    may_stop: Collection[str] = (),
) -> dict[str, Sample]:
    """Give every contender the same inputs, `turn` at a time; the first `warm_up` are not counted.

    One in `may_stop` leaves early, once it has had 5 calls and 2 seconds.
    """
    samples = {name: Sample() for name in contenders}
    for name, contender in contenders.items():
        deadline = perf_counter() + _PATIENCE_SECONDS
        for item in inputs[:warm_up]:
            if name not in may_stop or perf_counter() < deadline:
                call(contender)(item)
    # Otherwise some contender's turn would pay for a collection that walks the benchmark's own data.
    gc.collect()
    gc.freeze()
    names, random = list(contenders), Random(0)
    for start in range(warm_up, len(inputs), turn):
        random.shuffle(names)
        for name in names:
            sample, contender = samples[name], contenders[name]
            for item in inputs[start : start + turn]:
                if name in may_stop and len(sample.seconds) >= 5 and sum(sample.seconds) > _PATIENCE_SECONDS:
                    break
                seconds, result = contender.timed(call(contender), item)
                sample.seconds.append(seconds)
                sample.results.append(result)
    gc.unfreeze()
    return samples
