"""What comes back from speaking."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from ..audio.files import save_audio
from ..audio.samples import Samples
from ..units import SAMPLE_RATE


@dataclass(frozen=True)
class Stats(Mapping[str, Any]):
    """Read as attributes or as a mapping: `stats.rtf`, `stats["rtf"]`, `dict(stats)`."""

    audio_seconds: float
    total_seconds: float  # of work: neither loading nor waiting for the caller counts
    rtf: float  # total_seconds / audio_seconds, and 0 while there is no audio
    preset: str
    precision: str
    passes: int  # of the DiT, a guidance branch counting as one
    stages: dict[str, float]  # seconds; in hybrid mode they overlap
    warnings: list[str]
    device: str
    fallbacks: list[str]  # each time that the GPU was given up for something safer
    retries: int  # generations that were thrown away
    cut_off: list[str]  # the texts whose speech may lack words, after every retry
    load_seconds: float
    first_audio_seconds: float | None
    chunks: int
    reused_chunks: int  # taken from the cache
    unverified_chunks: list[int]  # by number, from 1: still misheard after their rerolls

    def __iter__(self) -> Iterator[str]:
        return (item.name for item in fields(self))

    def __len__(self) -> int:
        return len(fields(self))

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


@dataclass(frozen=True, eq=False)
class Speech:
    audio: Samples = field(repr=False)  # float32, mono
    stats: Stats
    sample_rate: int = SAMPLE_RATE

    def save(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """The format is by default the extension's."""
        save_audio(path, self.audio, format)
