"""How quickly this machine has been reading, and so how long the rest of a text will take."""

from ..pipeline.caching import ModelKeys
from ..pipeline.reading_state import ReadingState
from ..pipeline.remaining import remaining
from ..pipeline.request import Request
from ..pipeline.stream import Stream
from ..storage.cache import Cache, digest

_ENOUGH_CHUNKS = 2
_WORK = ("text", "sample", "decode", "verify")


class Pace:
    """Kept for one way of reading. It holds the model's keys too, so that an estimate needs no model."""

    def __init__(self, request: Request, way: object, cache: Cache) -> None:
        self._request, self._cache = request, cache
        self._key = digest("pace", way, request.following)
        self._chunks = self._sampled = 0
        self._speech = 0.0  # the seconds that the sampled chunks were expected to last

    def note_chunk(self, stream: Stream, model: ModelKeys) -> None:
        """After each chunk, so that a reading which is stopped or killed leaves its pace too."""
        chunk = self._request.plan.chunks[self._chunks]
        self._chunks += 1
        if stream._was_sampled(chunk):
            self._sampled, self._speech = self._sampled + 1, self._speech + chunk.expected_seconds
            if self._sampled >= _ENOUGH_CHUNKS:
                stats = stream.stats
                work = min(stats.total_seconds, sum(stats.stages.get(stage, 0.0) for stage in _WORK))
                self._cache.put("memo", self._key, facts={"rtf": work / self._speech, "model": model})

    def seconds_left(self, state: ReadingState) -> float | None:
        if not (entry := self._cache.get("memo", self._key)) or "model" not in entry.facts:
            return None
        chunks = remaining(self._request, state, ModelKeys(*entry.facts["model"]), self._cache)
        return float(entry.facts["rtf"] * sum(chunk.expected_seconds for chunk in chunks))
