"""Orders the chunks that a reading is coming to, and puts each result into the cache when it arrives."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from ..engine.generation import Generation
from ..meter import current_meter
from ..pipeline.caching import ChunkCache, SoundCache
from ..pipeline.job import ChunkJob
from ..storage.cache import Cache, digest
from .leading_engine import LeadingEngine
from .orders import Order
from .tasks import Decode, Done, Speak

# Chunks for each worker. A worker that is eight times slower than the rest then holds nobody up, with its two jobs.
AHEAD = 16


@dataclass(eq=False)
class _Coming:
    key: str  # the job's digest
    generations: list[Generation]  # empty until they have been made
    is_new: bool  # rather than from the cache
    order: Order | None = None
    sounds: dict[str, bytes] = field(default_factory=dict)  # those that the cache does not hold
    uncounted: Done | None = None


class Lookahead:
    def __init__(self, engine: LeadingEngine, jobs: Iterator[ChunkJob], cache: Cache | None) -> None:
        """`jobs` has one for each chunk. It may call `speech` itself, for the opening that gives the rest a voice."""
        self._engine, self._orders, self._jobs = engine, engine.orders, jobs
        self._cache, self._chunks = cache, ChunkCache(engine, cache)
        self._window: deque[_Coming] = deque()  # from the present chunk on
        self._opening: list[_Coming] = []
        self._is_casting = False

    def next_chunk(self) -> None:
        """Call it at the start of each chunk."""
        if self._window:
            self._window.popleft()
        self._fill()
        self._orders.advance()
        self._engine.sounds = dict(self._window[0].sounds)

    def speech(self, job: ChunkJob) -> tuple[list[Generation], bool]:
        """The job's generations, and whether they had to be sampled. Their sound is then at hand too."""
        coming = self._coming(job)
        if self._is_casting:
            self._opening.append(coming)
        if coming.order:
            self._orders.wait(coming.order, "sample" if coming.is_new else "decode", self._fill)
        self._engine.sounds |= coming.sounds
        if done := coming.uncounted:
            meter, coming.uncounted = current_meter(), None
            meter.passes += done.passes
            meter.retries += done.retries
            for warning in done.warnings:
                meter.warn(f"On the worker {done.worker}: {warning}")
        return coming.generations, coming.is_new

    def _fill(self) -> None:
        if self._is_casting:
            return
        self._is_casting = True
        try:
            while len(self._window) < AHEAD * max(1, len(self._orders.roster.ready)):
                if (job := next(self._jobs, None)) is None:
                    return
                self._window.append(self._coming(job))
        finally:
            self._is_casting = False

    def _coming(self, job: ChunkJob) -> _Coming:
        key = job.digest
        if known := next((each for each in (*self._window, *self._opening) if each.key == key), None):
            return known
        sounds = SoundCache(self._engine, job.settings, self._cache) if self._cache else None
        generations = self._chunks.get(job)
        coming = _Coming(key, generations, is_new=not generations)
        if not (generations and sounds and all(sounds.has(each.latents) for each in generations)):
            task = Decode(generations, job.settings) if generations else Speak(job)
            coming.order = self._orders.place(task, partial(self._keep, job, coming, sounds))
        return coming

    def _keep(self, job: ChunkJob, coming: _Coming, sounds: SoundCache | None, done: Done) -> None:
        coming.generations, flacs = done.value
        coming.uncounted = replace(done, value=None)
        if coming.is_new:
            self._chunks.put(job, coming.generations)
        for generation, flac in zip(coming.generations, flacs, strict=True):
            if sounds:
                sounds.put(generation.latents, flac)
            if not (sounds and sounds.has(generation.latents)):
                coming.sounds[digest(generation.latents)] = flac
