"""The DiT stage."""

import logging
import random
from collections.abc import Iterable

import torch

from ..latent.space import Space
from ..plan import SPACE_SHARDS
from ..speech.features import FRAME_SECONDS
from ..tensors import DEVICE, Shards
from ..training.loop import Loop
from ..training.optimiser import Optimiser
from ..training.speed import Losses, Speed, Step
from ..work import Work
from .batches import Batches, Speech
from .buckets import BUCKETS, Bucket
from .losses import Student
from .steps import plain_step, rollout_step

log = logging.getLogger(__name__)


def train_dit(work: Work, speed: Speed) -> None:
    if speed.compiling:
        _configure_compiler()
    loop, tokens = Loop(work, "dit", speed), work.sizes.dit_tokens
    student = Student().to(DEVICE)
    weights: dict[str, torch.Tensor] = dict(student.named_parameters())
    loop.resume(weights)
    optimiser = Optimiser(weights, decay=0.03, use_muon=lambda name: "blocks" in name and "adaln" not in name)
    space = Space.load(work.wait_for_tensors("space"))

    def capture(buckets: Iterable[Bucket], shards: int | None) -> list[Step]:
        speech, steps = Speech(space, Shards(work, "utterance", shards)), []
        hours = len(speech.features) * FRAME_SECONDS / 3600
        log.info("Loaded %d prompts, %.1f hours.", len(speech.table), hours)
        for bucket in buckets:
            make = rollout_step if bucket.rollout else plain_step
            steps.append(speed.graphed(make(student, optimiser, Batches(speech, bucket), bucket.rows(tokens))))
        return steps

    if speed.compiling:
        # Compiles while more speech is made; the learning rate is still zero. The compiler tunes its
        # kernels for the first shape that it sees, so the commonest goes first.
        capture([BUCKETS[1], *BUCKETS], SPACE_SHARDS)
    steps = capture(BUCKETS, None)

    def scheduled(fraction: float) -> Losses:
        student.auxiliary.fill_(max(0.2, 1 - 1.5 * fraction))
        return random.choices(steps, [bucket.weight(fraction) for bucket in BUCKETS])[0]()

    loop.run(scheduled, optimiser, weights)


def _configure_compiler() -> None:
    import torch._dynamo.config
    import torch._inductor.config
    import torch.fx.experimental._config

    torch._dynamo.config.recompile_limit = 32
    torch.fx.experimental._config.use_duck_shape = False
    # In torch 2.11 the first of these fails an assertion on dynamic shapes.
    torch._inductor.config.triton.coalesce_tiling_analysis = False
    torch._inductor.config.triton.mix_order_reduction = False
