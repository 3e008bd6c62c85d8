"""Times cases in turn, round after round, so that a machine's drift falls on all of them alike."""

import functools
import multiprocessing
import os
import statistics
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any

import psutil

from ...engine.engine import Engine
from ...engine.memory import dit_bytes, require_memory
from ...errors import EchoError
from ...kernels.cpu import cpu_flags
from ...kernels.threads import thread_count
from ...voices.voice import Voice
from ...weights.checkpoint import synthetic
from . import theirs
from .conditions import OtherPrograms, describe_conditions
from .ours import Ours
from .report import RANDOM_WEIGHTS
from .workload import Case, Timing

ESTIMATE_ROUNDS = 3


@dataclass(frozen=True)
class Setup:
    model: str
    codec: str | None = None
    precision: str = "auto"
    threads: int | None = None
    compile: bool | None = None
    seed: int = 0
    voice: Voice | None = None
    lora: str | None = None
    lora_scale: float = 1.0

    def open(self, device: str) -> Engine:
        model = synthetic() if self.model == "synthetic" else self.model
        return Engine.open(
            model,
            self.codec,
            device=device,
            precision=self.precision,
            threads=self.threads,
            compile=self.compile,
            lora=self.lora,
            lora_scale=self.lora_scale,
        )


def measure(
    setup: Setup,
    cases: Sequence[Case],
    estimated: Sequence[Case],
    repeats: int,
    quick: bool,
    on_progress: Callable[[str, int, int], None],
) -> dict[str, Any]:
    """The rows, and what else is known about the run. `estimated` are the cases of its `book_estimates`."""
    devices, opened = dict.fromkeys(case.device for case in cases), functools.cache(setup.open)
    engines = {d: opened("gpu").as_hybrid() if d == "hybrid" and "gpu" in devices else opened(d) for d in devices}
    ours = {device: Ours(engine, setup.voice, setup.seed) for device, engine in engines.items()}
    first = next(iter(ours.values()))
    timings: dict[Case, list[Timing]] = {}
    estimates: dict[Case, list[Timing]] = {}
    turns = [(case, timings) for case in cases] * repeats + [(case, estimates) for case in estimated] * ESTIMATE_ROUNDS
    others, stopped = OtherPrograms(), False

    with _upstream_process(setup, first) if any(case.upstream for case in cases) else nullcontext() as call:

        def timed(case: Case, quick: bool) -> Timing:
            if call and case.upstream:
                return call(theirs.run, case)
            with others.watching():
                return ours[case.device].run(case, quick=quick)

        try:
            for i, (case, kept) in enumerate(turns):
                name = f"{case.label} ({case.device}, {case.text} text)"
                is_quick = quick or kept is estimates
                if case not in kept:
                    on_progress(f"Warming up {name}", i, len(turns))
                    if call and case.upstream:
                        call(theirs.warm_up, case)
                    else:
                        ours[case.device].warm_up(case, quick=is_quick)
                on_progress(f"Timing {name}", i, len(turns))
                timing = timed(case, is_quick)
                if not timing.audio_seconds:
                    raise EchoError(f"{case.label} made no speech of the {case.text} text. Try another --seed.")
                kept.setdefault(case, []).append(timing)
        except KeyboardInterrupt:  # a run can take an hour, so what it has measured is kept
            if not timings:
                raise
            stopped = True

    return describe_run(setup, ours, timings) | {
        "estimate": quick,
        "stopped": stopped,
        "book_estimates": [_row(case, repeated) for case, repeated in estimates.items()],
        "conditions": describe_conditions(setup.precision, first.engine.placement.choice, others),
    }


def describe_run(setup: Setup, ours: dict[str, Ours], timings: dict[Case, list[Timing]]) -> dict[str, Any]:
    """`ours` is by device."""
    fallbacks = [line for each in ours.values() for line in each.engine.placement.fallbacks]
    warnings = [line for repeated in timings.values() for timing in repeated for line in timing.warnings]
    return {
        "weights": RANDOM_WEIGHTS if setup.model == "synthetic" else setup.model,
        "lora": setup.lora and {"name": setup.lora, "scale": setup.lora_scale},
        "arithmetic": next(iter(ours.values())).engine.placement.cpu.description,
        "estimate": False,
        "stopped": False,
        "reference_seconds": 0 if setup.voice is None else round(setup.voice.seconds, 1),
        "load_seconds": {device: round(each.load_seconds, 2) for device, each in ours.items()},
        "ended_on": {device: each.engine.placement.device for device, each in ours.items()},
        "warnings": list(dict.fromkeys(fallbacks + warnings)),
        "rows": [_row(case, repeated) for case, repeated in timings.items()],
    }


@contextmanager
def _upstream_process(setup: Setup, ours: Ours) -> Iterator[Callable[..., Any]]:
    # In units of our two-byte blocks: ours, then upstream's whole model in bf16 or fp32, with its codec.
    units = 1.7 + (4.3 if "avx512_bf16" in cpu_flags() else 5.3)
    needed = round(units * dit_bytes(ours.engine.checkpoint))
    require_memory(needed, "Running upstream's code beside ours", "Leave out --against.")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:

        def call(function: Callable[..., Any], *arguments: Any) -> Any:
            try:
                return pool.submit(function, *arguments).result()
            except BrokenProcessPool:
                raise EchoError("Upstream's process died, probably for lack of memory. Leave out --against.") from None

        worker = psutil.Process(call(os.getpid))
        try:
            call(
                theirs.start,
                setup.model,
                setup.codec,
                setup.lora,
                setup.lora_scale,
                thread_count(),
                ours.speaker,
                setup.seed,
            )
            yield call
        finally:  # waiting would take a whole utterance after Ctrl-C, and its compilers may never leave
            with suppress(psutil.Error):
                for process in [*worker.children(recursive=True), worker]:
                    with suppress(psutil.Error):
                        process.kill()


def _row(case: Case, timings: list[Timing]) -> dict[str, Any]:
    """Medians over the repeats."""

    def median(values: Any) -> float:
        return round(statistics.median(values), 4)

    totals, last = [timing.seconds for timing in timings], timings[-1]
    return {
        "preset": case.label,
        "device": case.device,
        "text": case.text,
        "precision": last.precision,
        "drops_silence": last.drops_silence,
        "passes": last.passes,
        "retries": last.retries,
        "audio_seconds": round(last.audio_seconds, 3),
        "total_seconds": median(totals),
        "rtf": median(timing.seconds / timing.audio_seconds for timing in timings),
        "first_audio_seconds": median(timing.first_audio_seconds for timing in timings),
        "stages": {stage: median(timing.stages.get(stage, 0) for timing in timings) for stage in last.stages},
        "peak_memory_gib": round(max(timing.peak_bytes for timing in timings) / 2**30, 2),
        "repeats": [round(total, 4) for total in totals],
        "spread": spread(totals),
    }


def spread(values: Sequence[float]) -> float | None:
    """The range over the median."""
    return round((max(values) - min(values)) / (statistics.median(values) or 1), 3) if values[1:] else None
