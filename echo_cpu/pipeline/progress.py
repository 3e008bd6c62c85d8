"""How far a stream has come, and how long the rest will take."""

import time
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

# Of a chunk's time. Only the smoothness of the estimate depends on them.
_SHARES = {"sample": 0.8, "decode": 0.2}


class Progress(NamedTuple):
    fraction: float  # of the whole text; it never falls
    seconds_left: float | None  # None until some work has been timed
    stage: str  # load, voice, sample or decode
    chunk: int  # the one that is being spoken, from 1
    chunks: int


class Tracker:
    """Sampling and decoding are followed apart, because one may run a chunk ahead of the other."""

    def __init__(self, costs: Sequence[int], on_progress: Callable[[Progress], None] | None) -> None:
        total = sum(costs)
        self._starts = [done / total for done in accumulate(costs, initial=0)]
        self._on_progress = on_progress
        self._index = dict.fromkeys(_SHARES, 0)
        self._reached = dict.fromkeys(_SHARES, 0.0)
        self._computed = 0.0  # the part of the fraction that was worked for, not found in the cache
        self._began: float | None = None
        self.latest = Progress(0.0, None, "load", 1, len(costs))

    def advance(self, stage: str, done: int, total: int) -> None:
        """Generation a `Meter`'s report on the current chunk."""
        if stage in _SHARES:
            self._began = self._began or time.perf_counter()
            start, end = self._starts[self._index[stage] : self._index[stage] + 2]
            self._computed += self._reach(stage, start + (end - start) * done / max(total, 1))
        self._publish(stage)

    def finish(self, stage: str, index: int) -> None:
        self._reach(stage, self._starts[index + 1])
        self._index[stage] = min(index + 1, self.latest.chunks - 1)
        self._publish(stage)

    def _reach(self, stage: str, place: float) -> float:
        gain = max(0.0, place - self._reached[stage])  # a retry goes over old ground
        self._reached[stage] = max(place, self._reached[stage])
        return gain * _SHARES[stage]

    def _publish(self, stage: str) -> None:
        fraction = sum(self._reached[name] * share for name, share in _SHARES.items())
        left = None
        if self._began and self._computed:
            left = (time.perf_counter() - self._began) * (1 - fraction) / self._computed
        self.latest = Progress(fraction, left, stage, self._index["decode"] + 1, self.latest.chunks)
        if self._on_progress:
            self._on_progress(self.latest)
