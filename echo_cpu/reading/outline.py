"""What a reading would say, found without a model."""

import logging
from dataclasses import dataclass, replace

from ..pipeline.request import Request
from ..text.planning import Chunk, Matter
from .reader import Reader
from .sources import DocumentSource, Sources

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PlannedChunk:
    """One generation of speech. Its times are in seconds, at the speed that was asked for."""

    document: str
    number: int  # within its document, from 1; this is what `redo` takes
    text: str  # exactly as the model reads it
    pause_after: float
    expected_seconds: float
    chapter: str | None  # the title of the chapter that starts here


@dataclass(frozen=True)
class Chapter:
    """Whatever precedes a document's first heading is a chapter without a title."""

    document: str
    number: int  # within its document, from 1
    title: str | None
    expected_seconds: float  # with its pauses
    first_chunk: int  # by number
    matter: Matter  # "front", "body" or "back", at its start


@dataclass(frozen=True)
class Outline:
    """What `Echo.read` would speak."""

    chunks: list[PlannedChunk]
    chapters: list[Chapter]
    warnings: list[str]
    expected_audio_seconds: float
    expected_total_seconds: float | None  # of work; None until a reading has been timed with these settings
    failures: dict[str, Exception]  # the documents of a folder that cannot be read, by path


def outline(source: DocumentSource, reader: Reader) -> Outline:
    sources, requests = Sources(source, reader), dict[str, Request]()
    for path in sources.paths:
        with sources.isolating(path):
            requests[path] = sources.prepare(path).request
    chunks = [chunk for path, request in requests.items() for chunk in _chunks(path, request)]
    warnings = list(dict.fromkeys(warning for request in requests.values() for warning in request.warnings))
    for warning in warnings:
        log.warning(warning)
    seconds = sum(request.plan.expected_seconds / request.speed for request in requests.values())
    work = sum(filter(None, map(reader.expected_work, requests.values()))) or None
    chapters = _chapters(chunks, [chunk for request in requests.values() for chunk in request.plan.chunks])
    return Outline(chunks, chapters, sources.warnings + warnings, round(seconds, 2), work, sources.failures)


def _chunks(path: str, request: Request) -> list[PlannedChunk]:
    speed = request.speed
    return [
        PlannedChunk(path, number, c.text, c.pause_after / speed, round(c.expected_seconds / speed, 2), c.chapter)
        for number, c in enumerate(request.plan.chunks, 1)
    ]


def _chapters(chunks: list[PlannedChunk], sources: list[Chunk]) -> list[Chapter]:
    chapters: list[Chapter] = []
    for chunk, source in zip(chunks, sources, strict=True):
        if chunk.number == 1 or chunk.chapter is not None:
            number = 1 if chunk.number == 1 else chapters[-1].number + 1
            chapters.append(Chapter(chunk.document, number, chunk.chapter, 0.0, chunk.number, source.matter))
        seconds = chapters[-1].expected_seconds + chunk.expected_seconds + chunk.pause_after
        chapters[-1] = replace(chapters[-1], expected_seconds=round(seconds, 2))
    return chapters
