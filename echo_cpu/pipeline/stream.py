"""The one path from a request to samples."""

import logging
import threading
import time
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from ..audio.joining import Joiner
from ..audio.samples import Samples
from ..audio.speed import SpeedChanger
from ..errors import Cancelled
from ..meter import Meter, current_meter
from ..storage.cache import Cache
from ..text.chunks import Chunk
from ..text.frames import estimate_frames
from ..units import SAMPLE_RATE
from .decoding import LatentBlock
from .narration import Narration
from .progress import Progress, Tracker
from .reading_state import ReadingState, first_opening
from .request import Request
from .speech import Stats
from .verifying import Listener

if TYPE_CHECKING:
    from ..engine.engine import Engine

log = logging.getLogger(__name__)


class Spoken(NamedTuple):
    """Where a chunk is in the audio, in seconds."""

    text: str
    start: float
    end: float
    chapter: str | None


class Stream:
    """An iterator of float32 mono samples. Work is done only while it is being read.

    `close`, `progress` and `stats` may be used from any thread. `overlap` samples the next chunk in a thread
    while this one is decoded, which by default happens when a GPU does the sampling.
    """

    sample_rate = SAMPLE_RATE
    _narration_type: type[Narration] = Narration

    def __init__(
        self,
        engine: "Engine",
        request: Request,
        *,
        cache: Cache | None = None,
        state: ReadingState | None = None,
        listener: Listener | None = None,
        overlap: bool | None = None,
    ) -> None:
        self._engine, self._request = engine, request
        costs = [request.settings.frames or estimate_frames(chunk.text) for chunk in request.plan.chunks]
        self._tracker = Tracker(costs, request.on_progress)
        self._meter = Meter(self._tracker.advance, warnings=list(request.warnings))
        cache = (cache or Cache()) if request.caches_chunks else None
        state = state or ReadingState(first_opening(request))
        self._narration = self._narration_type(engine, request, state, cache, listener)
        self._overlap = engine.placement.sampler.is_gpu if overlap is None else overlap
        self.timeline: list[Spoken] = []  # the chunks so far
        self.finished = False  # by reaching the end, failing or being closed
        self._steps = self._at_speed()
        self._running = threading.Lock()
        self._busy = 0.0
        self._first_audio: float | None = None
        self._made = self._given = 0  # samples, before and after the change of speed
        self._logged = 0

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Samples:
        while not self.finished:
            if (samples := self._step()) is not None:
                return samples
        raise StopIteration

    def turn(self) -> Iterator[Samples]:
        """The samples up to the next chunk boundary. Streams share a model fairly by taking turns."""
        while (samples := self._step()) is not None:
            yield samples

    def close(self) -> None:
        """Stop within one sampler step. A thread that is reading sees the stream end."""
        self._meter.cancel.set()
        if self._running.acquire(blocking=False):  # else the reader cleans up
            try:
                self.finished = True
                self._steps.close()
            finally:
                self._running.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def progress(self) -> Progress:
        return self._tracker.latest

    @property
    def stats(self) -> Stats:
        """So far."""
        meter, placement = self._meter, self._engine.placement
        stages, audio = dict(meter.stages), self._given / SAMPLE_RATE
        load = stages.pop("load", 0.0)
        # With overlap, sampling goes on while the caller is busy.
        total = max(self._busy - load, stages.get("sample", 0.0))
        return Stats(
            audio_seconds=audio,
            total_seconds=total,
            rtf=total / audio if audio else 0.0,
            preset=self._request.preset,
            precision=self._engine.mixes.precision(self._request.settings),
            passes=meter.passes,
            stages=stages,
            warnings=list(meter.warnings),
            device=placement.device,
            fallbacks=list(placement.fallbacks),
            retries=meter.retries,
            cut_off=list(meter.cut_off),
            load_seconds=load,
            first_audio_seconds=self._first_audio,
            chunks=len(self._request.plan.chunks),
            reused_chunks=self._narration.reused,
            unverified_chunks=list(verifier.failed) if (verifier := self._narration.verifier) else [],
        )

    def _was_sampled(self, chunk: Chunk) -> bool:
        """Rather than taken from the cache."""
        return chunk.identity in self._narration.sampled

    def _step(self) -> Samples | None:
        """The next samples, or None at a chunk boundary and at the end."""
        samples, ended = None, True
        try:
            with self._running, self._meter.active():
                start = time.perf_counter()
                try:
                    self._log_warnings()
                    if not self._meter.cancel.is_set():
                        samples, ended = next(self._steps), False
                except (StopIteration, Cancelled):
                    pass
                finally:
                    self._busy += time.perf_counter() - start
                    self._log_warnings()
        finally:
            if ended or self._meter.cancel.is_set():
                self.close()
        if samples is not None:
            self._given += len(samples)
            if self._first_audio is None and samples.any():
                self._first_audio = self._busy - self._meter.stages.get("load", 0.0)
        return samples

    def _log_warnings(self) -> None:
        for warning in self._meter.warnings[self._logged :]:
            self._logged += 1
            log.warning(warning)

    def _at_speed(self) -> Generator[Samples | None, None, None]:
        changer = SpeedChanger(self._request.speed)
        with closing(self._joined()) as joined:
            for samples in joined:
                if samples is None:
                    yield None
                    continue
                self._made += len(samples)
                if len(samples := changer.feed(samples)):
                    yield samples
        if len(rest := changer.finish()):
            yield rest

    def _joined(self) -> Generator[Samples | None, None, None]:
        plan, joiner = self._request.plan, Joiner(self._request.loudness)
        is_live = self._request.is_live and not self._narration.verifier
        per_second = SAMPLE_RATE * self._request.speed
        with closing(_ahead(self._blocks()) if self._overlap else self._blocks()) as blocks:
            yield from joiner.pause(plan.pause_before)
            for index, chunk in enumerate(plan.chunks):
                if index:
                    yield None
                start, signal = self._made, list[LatentBlock]()
                while not (signal and signal[-1].ends_chunk):
                    tiles = self._signal(blocks, signal)
                    yield from tiles if self._request.raw else joiner.chunk(tiles, live=is_live)
                    yield from joiner.pause(signal[-1].pause_after)
                self.timeline.append(Spoken(chunk.text, start / per_second, self._made / per_second, chunk.chapter))
                self._tracker.finish("decode", index)
                yield from joiner.pause(chunk.pause_after)
            next(blocks, None)  # let them end, since closing them early counts as cancelling

    def _signal(self, blocks: Iterator[LatentBlock], taken: list[LatentBlock]) -> Iterator[Samples]:
        """Decode blocks up to the end of one signal, noting them in `taken`."""
        state: dict[object, Any] = {}
        while True:
            taken.append(next(blocks))
            yield from self._narration.decode(taken[-1], state)
            if taken[-1].ends_signal:
                return

    def _blocks(self) -> Generator[LatentBlock, None, None]:
        for index in range(len(self._request.plan.chunks)):
            for block in self._narration.blocks(index):
                if block.ends_chunk:
                    self._tracker.finish("sample", index)
                yield block


def _ahead(blocks: Iterator[LatentBlock]) -> Generator[LatentBlock, None, None]:
    """The same blocks, each made in a thread while the caller works on the one before."""
    meter, context = current_meter(), copy_context()

    def following() -> LatentBlock | None:
        return context.run(lambda: next(blocks, None))

    with ThreadPoolExecutor(1, "sampler") as worker:
        try:
            coming = worker.submit(following)
            while (block := coming.result()) is not None:
                coming = worker.submit(following)
                yield block
        except BaseException:
            meter.cancel.set()  # or leaving the pool would wait for a whole chunk
            raise
