"""One trainer's turn on the device: its share of the time, its learning rate and its checkpoints."""

import json
import logging
import platform
import random
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict

import torch
from filelock import FileLock
from safetensors.torch import load_file
from torch import Tensor

from ..plan import SHARES
from ..tensors import CUDA, save
from ..work import Work
from .optimiser import Optimiser
from .speed import Losses, Speed

log = logging.getLogger(__name__)

PEAK_RATE, WARM_UP_STEPS, HOLD = 2e-3, 200, 0.3
SAVES = 14


def learning_rate(step: int, fraction: float) -> float:
    """Warms up, holds, then falls linearly to zero."""
    return PEAK_RATE * min((step + 1) / WARM_UP_STEPS, 1, (1 - fraction) / (1 - HOLD))


def allowance(work: Work, trainer: str, seconds_left: float) -> float:
    """Seconds for this trainer, such that the unfinished ones get their shares too."""
    owed = {name: share * (1 - work.progress(name).fraction) for name, share in SHARES.items()}
    return seconds_left * owed[trainer] / sum(owed.values())


class Loop:
    """Resuming restores the weights and the place in the schedule. The optimiser warms up afresh."""

    def __init__(self, work: Work, name: str, speed: Speed) -> None:
        self.work, self.name, self.progress = work, name, work.progress(name)
        self.progress.method = speed.method
        self.progress.hardware = torch.cuda.get_device_name() if CUDA else f"{platform.machine()} CPU"
        seed = 100 * self.progress.steps + list(SHARES).index(name)  # so that no batch comes twice
        torch.manual_seed(seed)
        random.seed(seed)

    def resume(self, weights: dict[str, Tensor]) -> None:
        if self.progress.steps:
            log.info("Resuming after step %d.", self.progress.steps)
            saved = load_file(self.work.tensors(self.name))
            for name, weight in weights.items():
                weight.data.copy_(saved[name])

    def run(self, step: Callable[[float], Losses], optimiser: Optimiser, weights: dict[str, Tensor]) -> None:
        """Calls `step` with the fraction of training that is done, until that is all of it."""
        log.info("Ready (%s).", self.progress.method)
        # Processes only slice a GPU's time between them. Taking turns costs nothing, and keeps the
        # steps evenly spread over each schedule.
        with FileLock(self.work.folder / "turn.lock"):
            progress, limits, start = self.progress, self.work.limits, time.time()
            seconds = allowance(self.work, self.name, limits.training_end - start)
            if seconds <= 0:
                log.warning("No time is left to train in.")
                return
            log.info("Training for up to %.0f s.", seconds)
            first, earlier_seconds, n = progress.fraction, progress.seconds, 0
            sums: Losses = {}
            counts: Counter[str] = Counter()
            while progress.fraction < 1:
                optimiser.lr.fill_(learning_rate(n, progress.fraction))
                for name, value in step(progress.fraction).items():
                    sums[name] = sums.get(name, 0) + value.nan_to_num()
                    counts[name] += 1
                n += 1
                if CUDA and n % 10 == 0:
                    torch.cuda.synchronize()  # or the clock would time the queueing of steps
                elapsed, before = time.time() - start, progress.fraction
                progress.steps += 1
                progress.seconds = round(earlier_seconds + elapsed, 1)
                by_steps = progress.steps / limits.steps if limits.steps else 0
                progress.fraction = min(max(first + (1 - first) * elapsed / seconds, by_steps), 1)
                if int(progress.fraction * SAVES) > int(before * SAVES):
                    progress.losses = {name: round(float(sums[name]) / counts[name], 5) for name in sums}
                    sums.clear()
                    counts.clear()
                    self._save(weights)

    def _save(self, weights: dict[str, Tensor]) -> None:
        progress = self.progress
        save(weights, self.work.tensors(self.name), {"progress": json.dumps(asdict(progress))})
        losses = " ".join(f"{name} {value:.4f}" for name, value in sorted(progress.losses.items()))
        log.info("%3.0f%% step %d %s", 100 * progress.fraction, progress.steps, losses)
