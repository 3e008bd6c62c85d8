"""A reader whose chunks are made on a cluster."""

import logging
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from ..engine.lazy import LazyEngine
from ..pipeline.progress import Progress
from ..pipeline.reading_state import ReadingState
from ..pipeline.request import Request
from ..pipeline.speech import Stats
from ..pipeline.stream import Stream
from ..reading.output import Destination
from ..reading.reader import Reader, Task
from ..storage.cache import Cache
from ..voices.finding import VoiceSource
from .address import ClusterAddress

if TYPE_CHECKING:
    from .leading_engine import LeadingEngine

log = logging.getLogger(__name__)


class ClusterReader(Reader):
    """It connects when there is something to say, and lets go of the cluster at the end of its `with` block."""

    def __init__(
        self, engine: LazyEngine, destination: Destination, voice: VoiceSource | None, options: Mapping[str, Any]
    ) -> None:
        self._address, self._connection = ClusterAddress(options["cluster"]), ExitStack()
        self._leading: LeadingEngine | None = None
        if on_progress := options.get("on_progress"):
            options = {**options, "on_progress": self._counting_workers(on_progress)}
        super().__init__(engine, destination, voice, options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def speak(self, task: Task, finished: list[int] | None = None) -> Stats:
        try:
            stats = super().speak(task, finished)
        finally:
            if self._leading:
                self._leading.orders.cancel()
        return replace(stats, warnings=[*filter(None, [self._address.warning]), *stats.warnings])

    def _opened(self) -> "LeadingEngine":
        if self._leading is None:
            if self._address.warning:
                log.warning(self._address.warning)
            log.info("Connecting to %s.", self._address.address)
            client = self._connection.enter_context(self._address.client())

            from .leading_engine import LeadingEngine

            self._leading = LeadingEngine(self._engine, client, self.request("Settings.").following)
            self._connection.callback(self._leading.orders.roster.close)
        self._leading.link.check()  # so that a lost scheduler ends a folder, and is not blamed on each document
        return self._leading

    def _stream(self, request: Request, cache: Cache, state: ReadingState | None) -> Stream:
        from .stream import ClusterStream

        return ClusterStream(self._opened(), request, cache=cache, state=state, listener=self._listener, overlap=False)

    def _way(self) -> object:
        return super()._way(), "cluster"

    def _counting_workers(self, on_progress: Callable[[Progress], None]) -> Callable[[Progress], None]:
        def report(progress: Progress) -> None:
            progress.workers = len(self._leading.orders.roster.ready) if self._leading else 0
            on_progress(progress)

        return report
