"""How far a stream has come, and how long the rest will take."""

import time
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

# Of a chunk's time. Only the smoothness of the estimate depends on them.
_SHARES = {"sample": 0.8, "decode": 0.2}


class _Fields(NamedTuple):
    fraction: float
    seconds_left: float | None
    stage: str
    chunk: int
    chunks: int


class Progress(_Fields):
    """How far a text has come.

    Attributes:
        fraction: Of the whole text, from 0 to 1. It never falls.
        seconds_left: An estimate, or None until some work has been timed.
        stage: `load`, `calibrate`, `voice`, `sample` or `decode`. On a cluster without workers it is `wait`.
        chunk: The one that is being spoken, counted from 1.
        chunks: How many there are.
        stage_fraction: Of this stage's present task. It is not among the five items that a `Progress` unpacks to.
        workers: How many are ready, on a cluster, and otherwise None. It is not among those items either.
    """

    stage_fraction: float = 0.0
    workers: int | None = None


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
        """Take a `Meter`'s report on the current chunk."""
        if stage in _SHARES:
            self._began = self._began or time.perf_counter()
            start, end = self._starts[self._index[stage] : self._index[stage] + 2]
            self._computed += self._reach(stage, start + (end - start) * done / max(total, 1))
        self._publish(stage, done / max(total, 1))

    def finish(self, stage: str, index: int) -> None:
        self._reach(stage, self._starts[index + 1])
        self._index[stage] = min(index + 1, self.latest.chunks - 1)
        self._publish(stage, 1.0)

    def _reach(self, stage: str, place: float) -> float:
        gain = max(0.0, place - self._reached[stage])  # a retry goes over old ground
        self._reached[stage] = max(place, self._reached[stage])
        return gain * _SHARES[stage]

    def _publish(self, stage: str, stage_fraction: float) -> None:
        fraction = sum(self._reached[name] * share for name, share in _SHARES.items())
        left = None
        if self._began and self._computed:
            left = (time.perf_counter() - self._began) * (1 - fraction) / self._computed
        self.latest = Progress(fraction, left, stage, self._index["decode"] + 1, self.latest.chunks)
        self.latest.stage_fraction = stage_fraction
        if self._on_progress:
            self._on_progress(self.latest)
