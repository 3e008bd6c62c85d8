"""A whole text as a series of latent blocks: each chunk's job is recalled or run, and checked on request."""

from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from ..engine.generation import Generation
from ..errors import option
from ..meter import current_meter
from ..storage.cache import Cache
from .caching import ChunkCache, encoded
from .casting import Casting
from .decoding import BlockDecoder, LatentBlock
from .job import ChunkJob
from .reading_state import ReadingState
from .request import Request
from .running import joined, run, run_in_blocks
from .verifying import VERIFY_REROLLS, Attempt, Listener, Verifier

if TYPE_CHECKING:
    from ..engine.engine import Engine


class Narration:
    def __init__(
        self, engine: "Engine", request: Request, state: ReadingState, cache: Cache | None, listener: Listener | None
    ) -> None:
        self._engine, self._request, self._chunks = engine, request, ChunkCache(engine, cache)
        voice_cache = cache or (Cache() if request.caches_voice else None)
        self._casting = Casting(
            engine.dit_identity, request, state, lambda voice: encoded(voice, engine, voice_cache), self._recall_or_run
        )
        self.decode = BlockDecoder(engine, request, cache)
        self.verifier = Verifier(listener, self.decode, cache) if listener else None
        self.reused = 0  # chunks
        self.sampled: set[str] = set()  # the identities of the chunks that this run has had to sample
        self._sampled: set[str] = set()  # the digests of their jobs
        self._tried: list[str] = []  # and of the present chunk's

    def blocks(self, index: int) -> Iterator[LatentBlock]:
        """Those of one chunk, at least one."""
        request, text = self._request, self._request.plan.chunks[index].text
        if self.verifier:
            attempts = (self._attempt(index, n) for n in range(1 if request.pinned else 1 + VERIFY_REROLLS))
            generations, blocks = self.verifier.best(request.numbers[index], text, attempts)
        elif request.is_live and (generations := (yield from self._live(self._job(index, 0)))):
            blocks = [LatentBlock(generations[0].latents[:0])]  # only to end the chunk
        else:
            generations, blocks = self._attempt(index, 0)
        if self._sampled.isdisjoint(self._tried):
            self.reused += 1
        else:
            self.sampled.add(request.plan.chunks[index].identity)
        self._tried.clear()
        self._warn_of_losses(generations)
        yield from blocks

    def _job(self, index: int, attempt: int) -> ChunkJob:
        job = self._casting.job(index, attempt)
        self._tried.append(job.digest)
        return job

    def _attempt(self, index: int, attempt: int) -> Attempt:
        job = self._job(index, attempt)
        generations = self._casting.speech(job)
        blocks = [LatentBlock(each.latents, ends_chunk=False, pause_after=each.pause_after) for each in generations]
        blocks[0] = replace(blocks[0], prefix=job.prefix)
        blocks[-1] = replace(blocks[-1], ends_chunk=True)
        return generations, blocks

    def _recall_or_run(self, job: ChunkJob) -> list[Generation]:
        if not (generations := self._chunks.get(job)):
            self._prepare(job)
            self._chunks.put(job, generations := run(self._engine, job))
        return generations

    def _live(self, job: ChunkJob) -> Generator[LatentBlock, None, list[Generation]]:
        """Hand on each block as it is sampled. If nothing was said, nothing is returned and the usual way is taken."""
        if not (kept := self._chunks.get(job, in_blocks=True)):
            self._prepare(job)
        blocks: list[Generation] = []
        for block in kept or run_in_blocks(self._engine, job):
            if len(block.latents):
                is_first = not any(len(earlier.latents) for earlier in blocks)
                yield LatentBlock(block.latents, job.prefix if is_first else None, ends_signal=False, ends_chunk=False)
            blocks.append(block)
        if not len((whole := joined(blocks)).latents):
            return []
        if not kept:
            self._chunks.put(job, blocks, in_blocks=True)
        return self._casting.remember(job, [whole])

    def _prepare(self, job: ChunkJob) -> None:
        """Not sooner, so that a text which is all in the cache loads no weights."""
        if not self._sampled:
            request, meter = self._request, current_meter()
            meter.advance("load", 0, 1)
            with meter.stage("load"):
                self._engine.expect((chunk.text for chunk in request.plan.chunks), request.following)
                self._engine.prepare(request.settings)
        self._sampled.add(job.digest)

    def _warn_of_losses(self, generations: list[Generation]) -> None:
        meter, frames = current_meter(), option("frames")
        advice = f"Reword it, or try another {option('seed')}."
        if self._request.pinned:
            advice = f"Give less text or more {frames} (640 at most), or leave out {frames} and {option('raw')}."
        for lost in (generation.text for generation in generations if not generation.complete):
            meter.cut_off.append(lost)
            meter.warn(f'Speech was cut off before its end, so words may be missing from "{lost}". {advice}')
