"""What decides a text's sound beside its request: whose voice it takes, and which chunks were redone."""

from dataclasses import dataclass, field

from ..storage.cache import digest
from ..text.chunks import Chunk
from .request import Request

_ENOUGH_SECONDS = 3.0  # to take a voice from
_SEARCHED = 8  # chunks


@dataclass(frozen=True)
class ReadingState:
    opening: tuple[str, ...] = ()  # without a reference: the texts whose speech is the reference for the rest
    redone: dict[str, int] = field(default_factory=dict)  # how often, by the digest of a chunk's identity

    def times_redone(self, chunk: Chunk) -> int:
        return self.redone.get(digest(chunk.identity), 0)


def first_opening(request: Request) -> tuple[str, ...]:
    """The opening of a text that has not been read before."""
    chunks = [chunk for chunk in request.whole.chunks if chunk.role is None]
    if request.voice is not None or len(chunks) <= 1:
        return ()
    # A title is too short to be a reference. Speaking a later chunk first is better, but keeps a listener waiting.
    for chunk in () if request.low_latency else chunks[:_SEARCHED]:
        if chunk.expected_seconds >= _ENOUGH_SECONDS:
            return (chunk.text,)
    leading: dict[str, float] = {}
    for chunk in chunks[:_SEARCHED]:
        if sum(leading.values()) < _ENOUGH_SECONDS:
            leading[chunk.text] = chunk.expected_seconds
    return tuple(leading)
