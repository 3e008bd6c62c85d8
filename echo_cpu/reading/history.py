"""What earlier readings of a text hand on to this one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from ..pipeline import old_keys
from ..pipeline.reading_state import ReadingState, first_opening
from ..pipeline.request import Request
from ..storage.cache import Cache, digest
from ..voices.voice import voice_key
from .redo_choices import RedoChoices, migrate_notes, migrated_alike

_LANDMARKS = 64  # chunks by which an edited document is told from another of the same name


class Name(NamedTuple):
    """Tells a text from others, from one run to the next."""

    text: str
    is_stream: bool = False  # a document without a path, which is named by its chunks


@contextmanager
def continuing(name: Name, request: Request, redo: Sequence[int], cache: Cache) -> Iterator[ReadingState]:
    """The state that the last reading of `name` with this voice, these settings and this seed left, plus `redo`.

    The block does the reading. Without `request.caches_chunks`, only the redo choices are used.
    """
    migrate_notes(cache)
    settings, voice = request.settings, voice_key(request.voice)
    changes = sorted(item for item in settings.changes().items() if item[0] != "fp32_codec")  # it reaches no latents
    key = digest(name.text, voice, settings.preset, changes, request.seed)
    landmarks = [digest(chunk.text)[:12] for chunk in request.plan.chunks[:_LANDMARKS]]
    old = list(old_keys.notes_keys(name.text, voice, settings, request.seed))
    old += migrated_alike(landmarks) if name.is_stream else []  # its chunks, and so its name, may have changed
    choices = RedoChoices(key, old)
    choices.redo([request.plan.chunks[number - 1].text for number in redo])
    if not request.caches_chunks:
        yield ReadingState(first_opening(request), choices.redone)
    else:
        with _sparing_sounds(digest("sounds", key), cache):
            yield ReadingState(_opening(request, cache, key, old, landmarks), choices.redone)
    choices.finish()


def _opening(request: Request, cache: Cache, key: str, old: list[str], landmarks: list[str]) -> tuple[str, ...]:
    """It stays what it was even if that very passage has been edited, so that the other chunks stay too."""
    if opening := first_opening(request):
        entry = cache.first("memo", [key, *old])
        if entry and set(landmarks) & set(entry.facts["landmarks"]):
            opening = tuple(entry.facts["opening"]) or opening
        cache.put("memo", key, facts={"opening": opening, "landmarks": landmarks})
    return opening


@contextmanager
def _sparing_sounds(key: str, cache: Cache) -> Iterator[None]:
    """In a full cache, a changed chunk's sound must not push out that of the chunks after it, and they the next."""
    earlier: list[str] = entry.facts if (entry := cache.get("memo", key)) else []
    cache.spare("sound", earlier)
    try:
        yield
        earlier = []  # any that a whole reading did not use are out of date
    finally:
        cache.put("memo", key, facts=sorted({*earlier, *cache.used("sound")}))
