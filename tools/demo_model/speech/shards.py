"""The speech stage: writes the shards that are missing, on several cores."""

import functools
import logging
import multiprocessing
import os
import random
import time
from pathlib import Path

import numpy as np

from ..plan import ENCODER_SHARDS, SPACE_SHARDS
from ..work import Kind, Work, read_json, replacing, write_json
from .corpus import Corpus
from .examples import recording, utterance
from .flite import VOICES, Flite
from .prompts import random_prompt

log = logging.getLogger(__name__)

PATIENCE = 90  # seconds for a shard, which takes about 7. A worker that crashes never answers.


def voice_of(seed: int) -> int:
    return seed % len(VOICES)


def make_speech(work: Work) -> None:
    started, sizes, deadline = time.time(), work.sizes, work.limits.speech_end
    jobs: list[tuple[Kind, int]] = [("utterance", seed) for seed in range(sizes.shards)]
    recordings: list[tuple[Kind, int]] = [("recording", seed) for seed in range(sizes.recordings)]
    jobs[SPACE_SHARDS:SPACE_SHARDS] = recordings  # in the order in which stages need them
    missing = [job for job in jobs if not work.shard(*job).exists()]
    essential = set(jobs[: ENCODER_SHARDS + len(recordings)])
    if hasattr(os, "nice"):
        os.nice(10)  # the trainers are compiling, and the GPU waits for them
    with multiprocessing.Pool(max((os.cpu_count() or 1) - 2, 2)) as pool:
        results = [(job, pool.apply_async(write_shard, (work, *job))) for job in missing]
        for job, result in results:
            if time.time() > deadline and job not in essential:
                log.warning("Out of time: training will use the shards made so far.")
                break
            try:
                result.get(PATIENCE)
            except (IndexError, ValueError, multiprocessing.TimeoutError):
                log.exception("Leaving out %s shard %d, on one of whose prompts flite went wrong.", *job)
    made = sum(work.shard(*job).exists() for job in jobs)
    log.info("%d of %d shards are ready.", made, len(jobs))
    write_json(work.speech_record, {"shards": made, "seconds": round(time.time() - started, 1)})


def write_shard(work: Work, kind: Kind, seed: int) -> None:
    """One voice's examples, joined end to end."""
    flite, corpus, rng = Flite(work.library), _corpus(work.corpus), random.Random(f"{kind}{seed}")
    make = utterance if kind == "utterance" else recording
    count = work.sizes.prompts if kind == "utterance" else work.sizes.recorded_prompts
    made = (make(flite, random_prompt(corpus, rng), voice_of(seed)) for _ in range(count))
    examples = [example for example in made if example]
    columns = {key: np.concatenate([example[key] for example in examples]) for key in examples[0]}
    with replacing(work.shard(kind, seed)) as partial:
        np.savez(partial, allow_pickle=False, **columns)


@functools.cache
def _corpus(path: Path) -> Corpus:
    return Corpus(**read_json(path))
