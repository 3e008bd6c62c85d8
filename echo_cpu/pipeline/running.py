"""Runs a job without losing words: it is rerolled if it comes out silent, and split if it runs out of window."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..engine.generation import Generation
from ..errors import NoSpeech, option
from ..meter import current_meter
from ..text.chunks import Chunk
from ..text.planning import split_in_two
from ..text.splitting import MIN_COST, speaking_cost
from .job import ChunkJob, rerolled

if TYPE_CHECKING:
    from ..engine.engine import Engine

SILENT_REROLLS = 2
SPLITS = 2  # deep, so a chunk ends in four generations at most


def run(engine: "Engine", job: ChunkJob, splits: int = SPLITS) -> list[Generation]:
    """The job's speech: one generation, or several if it had to be split. None of them is empty."""
    generation = _audible(engine, job)
    if generation.complete or job.pinned or not splits:
        return [generation]
    current_meter().retries += 1
    halves = split_in_two(Chunk(job.text)) if speaking_cost(job.text) >= 2 * MIN_COST else None
    if halves is None:  # so little text that the model must have rambled, and smaller pieces end in noise
        return run(engine, replace(job, seed=rerolled(job.seed, 0, 1)), 0)
    head, tail = halves
    *first, last = run(engine, replace(job, text=head.text), splits - 1)
    rest = run(engine, replace(job, text=tail.text, prefix=None, transcript=None), splits - 1)
    return [*first, replace(last, pause_after=head.pause_after), *rest]


def run_in_blocks(engine: "Engine", job: ChunkJob) -> Iterator[Generation]:
    """One attempt, each block as soon as it has been sampled. Some or all may be empty."""
    for block in engine.generate_blocks(job.prompt, job.speaker, job.settings, job.seed, prefix=job.prefix):
        yield replace(block, text=job.text)


def joined(blocks: list[Generation]) -> Generation:
    return replace(blocks[-1], latents=np.concatenate([block.latents for block in blocks]))


def _audible(engine: "Engine", job: ChunkJob) -> Generation:
    for count in range(1 if job.pinned else 1 + SILENT_REROLLS):
        current_meter().retries += bool(count)
        seed = rerolled(job.seed, count)
        if job.prefix is None and job.settings.block_frames is None:
            generation = engine.generate(job.text, job.speaker, job.settings, seed, raw=job.raw)
        else:
            generation = joined(list(run_in_blocks(engine, replace(job, seed=seed))))
        if len(generation.latents):
            return generation
    raise NoSpeech(f'The model gave only silence for "{job.text}". Reword it, or try another {option("seed")}.')
