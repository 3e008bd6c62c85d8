"""What decides a text's sound beside its request: whose voice it takes, and which chunks were redone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ..errors import InputError
from ..storage.cache import Cache, digest
from ..text.planning import Chunk
from ..voices.voice import voice_key
from .request import Request

_ENOUGH_SECONDS = 3.0  # to take a voice from
_SEARCHED = 8  # chunks
_LANDMARKS = 64  # chunks by which an edited document is told from another of the same name


@dataclass(frozen=True)
class ReadingState:
    opening: tuple[str, ...] = ()  # without a reference: the texts whose speech is the reference for the rest
    redone: dict[str, int] = field(default_factory=dict)  # how often, by a chunk's text


def first_state(request: Request) -> ReadingState:
    chunks = request.plan.chunks
    if request.voice is not None or len(chunks) == 1:
        return ReadingState()
    # A title is too short to be a reference. Speaking a later chunk first is better, but keeps a listener waiting.
    for chunk in () if request.low_latency else chunks[:_SEARCHED]:
        if chunk.expected_seconds >= _ENOUGH_SECONDS:
            return ReadingState((chunk.text,))
    leading: dict[str, float] = {}
    for chunk in chunks[:_SEARCHED]:
        if sum(leading.values()) < _ENOUGH_SECONDS:
            leading[chunk.text] = chunk.expected_seconds
    return ReadingState(tuple(leading))


def check_redo(numbers: Iterable[int], chunks: Sequence[Chunk]) -> None:
    for number in numbers:
        if not 1 <= number <= len(chunks):
            raise InputError(
                f"There is no chunk {number} to redo: they are numbered from 1 to {len(chunks)}. "
                "`echo-cpu read --dry-run` lists them."
            )


def remembered_state(cache: Cache, name: str, request: Request, redo: Sequence[int] = ()) -> ReadingState:
    """The choices of the last reading of `name` with this request's voice, settings and seed.

    The opening stays what it was even if that very passage has been edited, so the other chunks stay too.
    """
    chunks, opening, redone = request.plan.chunks, first_state(request).opening, {}
    check_redo(redo, chunks)
    key = digest(name, voice_key(request.voice), request.settings, request.seed)
    landmarks = [digest(chunk.text)[:12] for chunk in chunks[:_LANDMARKS]]
    if entry := cache.get("notes", key):
        redone = entry.facts["redone"]
        if opening and set(landmarks) & set(entry.facts["landmarks"]):
            opening = tuple(entry.facts["opening"]) or opening
    for text in {chunks[number - 1].text for number in redo}:
        redone[text] = redone.get(text, 0) + 1
    if opening or redone:
        cache.put("notes", key, facts={"opening": opening, "redone": redone, "landmarks": landmarks})
    return ReadingState(opening, redone)
