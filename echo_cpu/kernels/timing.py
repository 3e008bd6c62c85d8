"""Brief timings that settle what a CPU's flags leave in doubt, kept on disk."""

import hashlib
import json
import time
from collections.abc import Sequence
from contextlib import suppress

import torch

from ..storage.files import cache_dir, replacing
from .cpu import cpu_flags, cpu_name
from .interface import Arithmetic

FORMAT_VERSION = 1


def measure_rates(candidates: Sequence[Arithmetic], rows: int = 192, size: int = 2048, rounds: int = 7) -> list[float]:
    """FLOP/s of each on one square product: the best of several interleaved rounds."""
    generator = torch.Generator().manual_seed(0)
    x, weight = torch.randn(rows, size, generator=generator), torch.randn(size, size, generator=generator)
    best = [float("inf")] * len(candidates)
    layers = [ops.linear(weight.bfloat16()) for ops in candidates]
    for _ in range(rounds):
        for i, layer in enumerate(layers):
            start = time.perf_counter()
            layer(x)
            best[i] = min(best[i], time.perf_counter() - start)
    return [2 * rows * size * size / seconds for seconds in best]


def cached_rates(*candidates: Arithmetic) -> list[float]:
    """`measure_rates`, once per machine, so that the choice and hence the audio stay the same."""
    key = [
        FORMAT_VERSION,
        cpu_name(),
        sorted(cpu_flags()),
        torch.__version__,
        [c.description for c in candidates],
    ]
    path = cache_dir() / "timings" / f"{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16]}.json"
    with suppress(OSError, ValueError, LookupError, TypeError):
        stored = json.loads(path.read_bytes())
        return [float(stored[ops.description]) for ops in candidates]
    rates = measure_rates(candidates)
    with suppress(OSError):  # a read-only cache only means measuring again
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as scratch:
            scratch.write_text(json.dumps({c.description: rate for c, rate in zip(candidates, rates, strict=True)}))
    return rates
