"""Turns each chunk into a job, which settles its voice and its seed.

Without a reference, the opening of the text is spoken first, and its speech is the voice of all the rest.
"""

from collections.abc import Callable

import numpy as np

from ..engine.generation import Generation, Latents
from ..voices.voice import Voice
from .job import ChunkJob, rerolled
from .reading_state import ReadingState
from .request import Request

OPENING_FRAMES = 256  # 12 s are enough for a voice, and every further second costs attention in each pass


class Casting:
    def __init__(
        self,
        model: str,
        request: Request,
        state: ReadingState,
        encode: Callable[[Voice], Latents],
        run: Callable[[ChunkJob], list[Generation]],
    ) -> None:
        """`model` is an engine's `dit_identity`."""
        self._model, self._request, self._state = model, request, state
        self._encode, self._run = encode, run
        self._opening: dict[ChunkJob, list[Generation]] = {}

    def job(self, index: int, attempt: int = 0) -> ChunkJob:
        """A reroll of the opening is spoken in the voice of its first take, like any other chunk."""
        request, opening, chunk = self._request, self._state.opening, self._request.plan.chunks[index]
        text, redone = chunk.text, self._state.times_redone(chunk)
        if chunk.role is None and text in opening and not attempt and not redone:
            return self._after(opening[: opening.index(text)], text, request.seed)
        seed = rerolled(request.seed, redone, attempt, 0)
        if (voice := request.voice if chunk.role is None else request.voices[chunk.role]) is None:
            return self._after(opening, text, seed)
        continued = request.continuation if index == 0 else None
        return ChunkJob(
            text,
            self._model,
            request.cloning,
            seed,
            speaker=self._encode(voice),
            prefix=self._encode(continued.recording) if continued else None,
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
            return ChunkJob(text, self._model, settings, seed, speaker, raw=request.raw, pinned=request.pinned)

        for earlier in opening:
            heard += [generation.latents for generation in self.speech(job(earlier, request.seed))]
        return job(text, seed)
