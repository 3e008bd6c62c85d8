"""Times this project's engine."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise

import torch
from torch import Tensor

from ...engine import Engine
from ...engine.ending import CLEARANCE, Ending
from ...engine.sampling import guidance, schedule
from ...meter import Meter
from ...text.frames import estimate_frames
from ...units import FRAME_RATE
from .workload import TEXTS, Case, Timing

PROBE_FRAMES = 192
PROBE_DECODED_FRAMES = 32


class AssumedEnding(Ending):
    """Random weights never fall silent, so speech is taken to end where the published model's did."""

    def __init__(self, frames: int) -> None:
        self.frames = frames

    def end(self, latents: Tensor) -> int:
        return min(self.frames, len(latents))

    def foreseen_end(self, predicted: Tensor) -> int:
        return self.frames


class Ours:
    def __init__(self, engine: Engine, speaker: Tensor | None, seed: int) -> None:
        self.engine, self.speaker, self.seed = engine, speaker, seed
        self.is_random = engine.checkpoint.name == "synthetic"
        self.load_seconds = 0.0

    def warm_up(self, case: Case) -> None:
        """Load and compile what the case needs, and run a little of it."""
        meter, text = Meter(), TEXTS[case.text]
        settings = case.settings
        if self.engine.placement.device == "cpu":  # a GPU picks its kernels per shape, and has time to spare
            settings = replace(settings, steps=2, frames=16)
        with self._arranged(case):
            self.engine.prepare(case.settings, meter)
            self.load_seconds += meter.stages.get("load", 0)
            self.engine.generate(text.words, self.speaker, settings, self.seed, meter)
            list(self.engine.decode(self._latents(20), settings, meter))

    def run(self, case: Case) -> Timing:
        meter = Meter()
        with self._arranged(case):
            take = self.engine.generate(TEXTS[case.text].words, self.speaker, case.settings, self.seed, meter)
            tiles = self.engine.decode(take.latents, case.settings, meter)
            next(tiles, None)
            first_audio = sum(_work(meter).values())
            for _ in tiles:
                pass
        if not take.complete:
            meter.warn(f"The {case.text} text ran out of its window, so its audio is cut short.")
        precision, seconds = self.engine.precision(case.settings), len(take.latents) / FRAME_RATE
        return Timing(_work(meter), seconds, meter.passes, precision, first_audio, meter.retries, 0, meter.warnings)

    def estimate(self, case: Case) -> Timing:
        """Scale up one short pass and a few decoded frames, by their operation counts."""
        text, settings, meter = TEXTS[case.text], case.settings, Meter()
        probe = replace(settings, steps=1, cfg_min_t=0, cfg_max_t=0, frames=PROBE_FRAMES, drop_silence=False)
        with self._arranged(case):
            self.engine.generate(text.words, self.speaker, probe, self.seed, meter)
            list(self.engine.decode(self._latents(PROBE_DECODED_FRAMES), settings, meter))

        size, stages = self.engine.checkpoint.dit_size, _work(meter)
        context = len(text.words) + (0 if self.speaker is None else len(self.speaker) // size.patch)
        times, guide = schedule(settings), guidance(settings, self.speaker is not None)
        frames = settings.frames or estimate_frames(text.words, settings.frames_per_byte)
        speech, flops = min(text.frames, frames - CLEARANCE), 0
        for t, t_next in pairwise(times):
            # A GPU takes about as long for a short pass as for a long one, and stacks its branches for free.
            on_cpu = (1 + len(guide.terms_at(t))) * size.pass_flops(frames, context)
            flops += on_cpu if case.device == "cpu" else size.pass_flops(PROBE_FRAMES, context)
            if settings.drop_silence:
                frames = AssumedEnding(speech).frames_worth_keeping(torch.empty(frames), t_next, 0)
        before_audio = stages["decode"] / 2
        stages["sample"] *= flops / size.pass_flops(PROBE_FRAMES, context)
        stages["decode"] *= speech / PROBE_DECODED_FRAMES
        first_audio = stages["text"] + stages["sample"] + before_audio
        return Timing(stages, speech / FRAME_RATE, guide.passes(times), self.engine.precision(settings), first_audio)

    def _latents(self, frames: int) -> Tensor:
        return torch.zeros(frames, self.engine.checkpoint.dit_size.latent)

    @contextmanager
    def _arranged(self, case: Case) -> Iterator[None]:
        if self.is_random:
            self.engine.ending = AssumedEnding(TEXTS[case.text].frames)
        compiler = self.engine.placement.compiler
        before = compiler.enabled
        if case.compile:
            compiler.enable()
        elif case.compile is not None:
            compiler.enabled = False
        try:
            yield
        finally:
            compiler.enabled = before


def _work(meter: Meter) -> dict[str, float]:
    return {stage: seconds for stage, seconds in meter.stages.items() if stage != "load"}
