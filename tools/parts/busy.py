"""What other programs cost: a short generation and its decoding, beside none, one and two that never rest."""

import subprocess
import sys
from dataclasses import replace

from echo_cpu.bench.speed.workload import TEXTS
from echo_cpu.engine.engine import Engine
from echo_cpu.kernels.threads import thread_count
from echo_cpu.weights.checkpoint import synthetic

from .common import SETTINGS, Rounds, seconds


def busy() -> Rounds:
    """Run it on as many cores as it has threads, for example under `taskset`, or the other programs go elsewhere."""
    engine, settings = Engine.open(synthetic()), replace(SETTINGS, steps=4, frames=192)

    def job() -> None:
        engine.model.first_passes.clear()
        list(engine.decode(engine.generate(TEXTS["short"][0], None, settings, 0).latents[:96], settings))

    def beside(count: int) -> float:
        others = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
        try:
            return seconds(job=job)["job"]
        finally:
            for other in others:
                other.kill()
                other.wait()

    job()
    while True:
        alone, one, two = map(beside, range(3))
        yield {
            "A short job (s)": alone,
            "Beside one busy program (times as long)": one / alone,
            "Its fair share of the cores would take (times as long)": 1 + 1 / thread_count(),
            "Beside two busy programs (times as long)": two / alone,
        }
