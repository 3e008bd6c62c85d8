"""The pipeline's stream, with each job's speech taken from the cluster."""

from collections.abc import Generator, Iterator
from dataclasses import replace

from ..engine.generation import Generation
from ..meter import current_meter
from ..pipeline.decoding import LatentBlock
from ..pipeline.job import ChunkJob
from ..pipeline.narration import Narration
from ..pipeline.reading_state import ReadingState
from ..pipeline.request import Request
from ..pipeline.speech import Stats
from ..pipeline.stream import Stream
from ..pipeline.verifying import Listener
from ..storage.cache import Cache
from .leading_engine import LeadingEngine
from .lookahead import Lookahead


class ClusterNarration(Narration):
    def __init__(
        self,
        engine: LeadingEngine,
        request: Request,
        state: ReadingState,
        cache: Cache | None,
        listener: Listener | None,
    ) -> None:
        super().__init__(engine, request, state, cache, listener)
        self._ahead = Lookahead(engine, map(self._casting.job, range(len(request.plan.chunks))), cache)

    def blocks(self, index: int) -> Iterator[LatentBlock]:
        self._ahead.next_chunk()
        reused, blocks = self.reused, list(super().blocks(index))
        if self.reused == reused:  # so that the chunk counts as work in the estimate of the time left
            current_meter().advance("sample", 1, 1)
            current_meter().advance("decode", 1, 1)
        yield from blocks

    def _recall_or_run(self, job: ChunkJob) -> list[Generation]:
        generations, is_new = self._ahead.speech(job)
        if is_new:
            self._sampled.add(job.digest)
        return generations

    def _live(self, job: ChunkJob) -> Generator[LatentBlock, None, list[Generation]]:
        """Workers send whole chunks, so the usual way is always taken."""
        yield from ()
        return []


class ClusterStream(Stream):
    _engine: LeadingEngine
    _narration_type = ClusterNarration

    @property
    def stats(self) -> Stats:
        stats, orders = super().stats, self._engine.orders
        precision = "+".join(sorted(orders.precisions)) or stats.precision
        return replace(stats, device="cluster", precision=precision, warnings=stats.warnings + orders.roster.warnings)
