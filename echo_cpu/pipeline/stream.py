"""The one path from a request to samples."""

import logging
import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import NamedTuple, Self

from ..audio.joining import Joiner
from ..audio.samples import Samples
from ..audio.speed import SpeedChanger
from ..engine import Engine
from ..errors import Cancelled
from ..meter import Meter
from ..model.codec_layers import State
from ..storage.cache import Cache
from ..text.frames import estimate_frames
from ..units import SAMPLE_RATE
from .narration import LatentBlock, Listener, Narration
from .progress import Progress, Tracker
from .reading_state import ReadingState, first_state
from .request import Request
from .speech import Stats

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

    def __init__(
        self,
        engine: Engine,
        request: Request,
        *,
        on_progress: Callable[[Progress], None] | None = None,
        cache: Cache | None = None,
        choices: ReadingState | None = None,
        listener: Listener | None = None,
        overlap: bool | None = None,
    ) -> None:
        self._engine, self._request = engine, request
        costs = [request.settings.frames or estimate_frames(chunk.text) for chunk in request.plan.chunks]
        self._tracker = Tracker(costs, on_progress)
        self._meter = Meter(self._tracker.advance, warnings=list(request.warnings))
        self._narration = Narration(engine, request, self._meter, choices or first_state(request), cache, listener)
        self._overlap = engine.placement.device == "hybrid" if overlap is None else overlap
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
            precision=self._engine.precision(self._request.settings),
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
            unverified_chunks=list(self._narration.unverified),
        )

    def _step(self) -> Samples | None:
        """The next samples, or None at a chunk boundary and at the end."""
        samples, ended = None, True
        try:
            with self._running:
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
        plan, joiner = self._request.plan, Joiner()
        per_second = SAMPLE_RATE * self._request.speed
        with closing(_ahead(self._pieces(), self._meter) if self._overlap else self._pieces()) as pieces:
            yield from joiner.pause(plan.pause_before)
            for index, chunk in enumerate(plan.chunks):
                if index:
                    yield None
                start, signal = self._made, list[LatentBlock]()
                while not (signal and signal[-1].ends_chunk):
                    tiles = self._signal(pieces, signal)
                    yield from tiles if self._request.raw else joiner.chunk(tiles)
                    yield from joiner.pause(signal[-1].pause_after)
                self.timeline.append(Spoken(chunk.text, start / per_second, self._made / per_second, chunk.chapter))
                self._tracker.finish("decode", index)
                yield from joiner.pause(chunk.pause_after)
            next(pieces, None)  # let them end, since closing them early counts as cancelling

    def _signal(self, pieces: Iterator[LatentBlock], taken: list[LatentBlock]) -> Iterator[Samples]:
        """Decode pieces up to the end of one signal, noting them in `taken`."""
        state: State = {}
        while True:
            taken.append(next(pieces))
            yield from self._narration.decode(taken[-1], state, self._meter)
            if taken[-1].ends_signal:
                return

    def _pieces(self) -> Generator[LatentBlock, None, None]:
        for index in range(len(self._request.plan.chunks)):
            for piece in self._narration.pieces(index):
                if piece.ends_chunk:
                    self._tracker.finish("sample", index)
                yield piece


def _ahead(pieces: Iterator[LatentBlock], meter: Meter) -> Generator[LatentBlock, None, None]:
    """The same pieces, each made in a thread while the caller works on the one before."""
    with ThreadPoolExecutor(1, "sampler") as worker:
        try:
            coming = worker.submit(next, pieces, None)
            while (piece := coming.result()) is not None:
                coming = worker.submit(next, pieces, None)
                yield piece
        except BaseException:
            meter.cancel.set()  # or leaving the pool would wait for a whole chunk
            raise
