"""Paired differences with 95% intervals, from resampling prompts.

Words of one prompt fail together, and so do its seeds. The prompt is therefore the unit of evidence.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

LEAST_PROMPTS = 5
_RESAMPLES = 4000
_Z = 1.96

Tally = tuple[float, float]  # one prompt's sum, and what it is a sum over: errors and words, or likeness and clips


@dataclass(frozen=True)
class Difference:
    value: float
    low: float | None  # None with too few prompts for an interval
    high: float | None


def pooled(tallies: Sequence[Tally]) -> float | None:
    count = sum(count for _, count in tallies)
    return sum(total for total, _ in tallies) / count if count else None


def paired_difference(ours: Sequence[Tally], theirs: Sequence[Tally]) -> Difference | None:
    """Our pooled figure less theirs. Both list the same prompts, with the same counts."""
    if not ours:
        return None
    gaps, counts = np.subtract(ours, theirs)[:, 0], np.array(ours)[:, 1]
    value, size = float(gaps.sum() / counts.sum()), len(ours)
    if size < LEAST_PROMPTS:
        return Difference(value, None, None)
    picks = np.random.default_rng(0).integers(size, size=(_RESAMPLES, size))
    bounds = np.quantile(gaps[picks].sum(1) / counts[picks].sum(1), [0.025, 0.975])
    low, high = value + (bounds - value) * _widening(size)
    return Difference(value, float(low), float(high))


def _widening(size: int) -> float:
    """Percentile intervals are too narrow for small samples by about this: Student's t over z, and Bessel's factor."""
    freedom = size - 1
    t_over_z = 1 + (_Z**2 + 1) / (4 * freedom) + (5 * _Z**4 + 16 * _Z**2 + 3) / (96 * freedom**2)
    return t_over_z * math.sqrt(size / freedom)
