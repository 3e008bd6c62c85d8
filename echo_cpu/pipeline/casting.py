"""Turns each chunk into a job, which settles its voice and its seed.

Without a reference, the opening of the text is spoken first, and its speech is the voice of all the rest.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from ..engine.generation import Generation, Latents
from ..storage.cache import Cache
from .caching import encoded
from .job import ChunkJob, rerolled
from .reading_state import ReadingState
from .request import Request

if TYPE_CHECKING:
    from ..engine.engine import Engine

OPENING_FRAMES = 256  # 12 s are enough for a voice, and every further second costs attention in each pass


class Casting:
    def __init__(
        self,
        engine: "Engine",
        request: Request,
        state: ReadingState,
        voice_cache: Cache | None,
        run: Callable[[ChunkJob], list[Generation]],
    ) -> None:
        self._engine, self._request, self._state = engine, request, state
        self._voice_cache, self._run = voice_cache, run
        self._opening: dict[ChunkJob, list[Generation]] = {}

    def job(self, index: int, attempt: int = 0) -> ChunkJob:
        """A reroll of the opening is spoken in the voice of its first take, like any other chunk."""
        request, opening = self._request, self._state.opening
        text = request.plan.chunks[index].text
        redone = self._state.times_redone(text)
        if text in opening and not attempt and not redone:
            return self._after(opening[: opening.index(text)], text, request.seed)
        seed = rerolled(request.seed, redone, attempt, 0)
        if request.voice is None:
            return self._after(opening, text, seed)
        continued = request.continuation if index == 0 else None
        return ChunkJob(
            text,
            self._engine.dit_identity,
            request.settings,
            seed,
            speaker=encoded(request.voice, self._engine, self._voice_cache),
            prefix=encoded(continued.recording, self._engine, self._voice_cache) if continued else None,
            transcript=continued.transcript if continued else None,
            raw=request.raw,
            pinned=request.pinned,
        )

    def speech(self, job: ChunkJob) -> list[Generation]:
        """Run a job, unless it is a part of the opening that has been spoken already."""
        return self._opening.get(job) or self.remember(job, self._run(job))

    def remember(self, job: ChunkJob, speech: list[Generation]) -> list[Generation]:
        if job.text in self._state.opening:
            self._opening[job] = speech
        return speech

    def _after(self, opening: tuple[str, ...], text: str, seed: int) -> ChunkJob:
        """In the voice that the texts of `opening` came out in."""
        request, heard = self._request, list[Latents]()

        def job(text: str, seed: int) -> ChunkJob:
            speaker = np.concatenate(heard)[:OPENING_FRAMES] if heard else None
            settings = request.following if heard else request.settings
            model = self._engine.dit_identity
            return ChunkJob(text, model, settings, seed, speaker, raw=request.raw, pinned=request.pinned)

        for earlier in opening:
            heard += [generation.latents for generation in self.speech(job(earlier, request.seed))]
        return job(text, seed)
