"""What the measurements share."""

import time
from collections.abc import Callable, Iterator

from echo_cpu.presets import PRESETS

Figures = dict[str, float]
Rounds = Iterator[Figures]
SETTINGS = PRESETS["clone-safe"]


def seconds(**work: Callable[[], object]) -> Figures:
    """The time of each, one after the other."""
    times = {}
    for name, function in work.items():
        start = time.perf_counter()
        function()
        times[name] = time.perf_counter() - start
    return times
