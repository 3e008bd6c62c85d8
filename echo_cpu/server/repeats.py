"""Finished replies, kept in memory so that a repeated request needs neither the model nor a place in the queue."""

import logging
from typing import NamedTuple

from cachetools import LRUCache

from ..units import SAMPLE_RATE
from .config import MAX_REPEAT_BYTES, REPEATS_BYTES
from .errors import ApiError
from .jobs import Audio, Done, Job

log = logging.getLogger(__name__)

_ENTRY_BYTES, _PIECE_BYTES = 4096, 128  # of Python's own objects


class _Kept(NamedTuple):
    items: list[Audio | Done]
    size: int


class Repeats:
    """Used on the event loop only. The reply that was asked for longest ago gives way first."""

    def __init__(self) -> None:
        self._kept: LRUCache[str, _Kept] = LRUCache(REPEATS_BYTES, getsizeof=lambda kept: kept.size)

    def replay(self, key: str) -> Job | None:
        if (kept := self._kept.get(key)) is None:
            return None
        job = Job(None, [])
        job.replay(kept.items)
        if isinstance(done := kept.items[-1], Done):
            log.info("Repeated %.1f s from memory.", done.samples / SAMPLE_RATE)
        return job

    def record(self, key: str, job: Job) -> None:
        """Keep the job's reply, if it is short enough and its caller takes all of it."""
        items: list[Audio | Done] = []
        size = _ENTRY_BYTES

        def taken(item: Audio | Done | ApiError) -> None:
            nonlocal size
            size += 0 if isinstance(item, Done | ApiError) else _PIECE_BYTES + sum(map(len, item))
            if size > MAX_REPEAT_BYTES or isinstance(item, ApiError):
                return items.clear()
            items.append(item)
            if isinstance(item, Done):
                self._kept[key] = _Kept(items, size)

        job.on_take = taken
