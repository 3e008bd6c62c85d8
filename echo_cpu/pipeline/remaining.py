"""Which chunks of a request the cache lacks, found without the model."""

from collections.abc import Iterator
from contextlib import suppress

from ..engine.generation import Generation, Latents
from ..storage.cache import Cache
from ..text.chunks import Chunk
from ..voices.voice import Voice
from .caching import ModelKeys, generations_in
from .casting import Casting
from .job import ChunkJob
from .reading_state import ReadingState
from .request import Request


class _Missing(Exception):
    """Something that only the model could give."""


def remaining(request: Request, state: ReadingState, model: ModelKeys, cache: Cache) -> Iterator[Chunk]:
    """The jobs are cast as for a reading, with the cache in the model's place."""
    voices: dict[Voice, Latents] = {}

    def encoded(voice: Voice) -> Latents:
        key = model.voice(voice)
        if voice not in voices and key not in voice._latents:
            if not (entry := cache.get("voice", key)):
                raise _Missing
            voices[voice] = entry.arrays[0]
        return voices[voice] if voice in voices else voice._latents[key]

    def recalled(job: ChunkJob) -> list[Generation]:
        if not (generations := generations_in(cache.get("chunk", job.digest))):
            raise _Missing
        return generations

    casting = Casting(model.dit, request, state, encoded, recalled)
    for index, chunk in enumerate(request.plan.chunks):
        with suppress(_Missing):
            if request.caches_chunks and cache.has("chunk", casting.job(index).digest):
                continue
        yield chunk
