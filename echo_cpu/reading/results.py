"""What comes back from reading documents."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from ..pipeline.speech import Stats

_SUMMED = ("audio_seconds", "total_seconds", "load_seconds", "passes", "retries", "chunks", "reused_chunks")


@dataclass(frozen=True)
class DocumentStats(Stats):
    """The stats of one document."""

    document: str  # its path, or "-" for a file object
    output: str | None  # the audio file


@dataclass(frozen=True)
class ReadingStats(Stats):
    """The totals of all the documents that were read. A chunk's number means something only within its document."""

    documents: list[DocumentStats]
    failures: dict[str, Exception]  # the documents of a folder that could not be read, by path


def totals(documents: Sequence[DocumentStats], warnings: list[str], failures: dict[str, Exception]) -> ReadingStats:
    values: dict[str, Any] = {"preset": None, "precision": None, "device": None, "fallbacks": []}
    if documents:
        values = {field.name: documents[-1][field.name] for field in fields(Stats)}
    values |= {name: sum(each[name] for each in documents) for name in _SUMMED}
    stages = dict.fromkeys(stage for each in documents for stage in each.stages)
    values |= {
        "rtf": values["total_seconds"] / values["audio_seconds"] if documents else 0.0,
        "stages": {stage: sum(each.stages.get(stage, 0.0) for each in documents) for stage in stages},
        "first_audio_seconds": documents[0].first_audio_seconds if documents else None,
        "cut_off": [text for each in documents for text in each.cut_off],
        "warnings": list(dict.fromkeys([*warnings, *(warning for each in documents for warning in each.warnings)])),
        "unverified_chunks": [number for each in documents for number in each.unverified_chunks],
    }
    return ReadingStats(**values, documents=list(documents), failures=failures)
