"""What comes back from speaking."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import IO, Any

from ..audio.files import save_audio, send_audio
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
    stages: dict[str, float]  # seconds; with a GPU they overlap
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
    """A whole recording, and how it was made."""

    audio: Samples = field(repr=False)  # float32, mono
    stats: Stats
    sample_rate: int = SAMPLE_RATE

    def save(self, path: str | os.PathLike[str] | IO[bytes], format: str | None = None) -> None:
        """Write the recording to a file, or to a binary file object, which is left open.

        `format` is such as "wav", "flac" or "mp3". By default it follows the name's extension, and without a name it
        is "wav".
        """
        if isinstance(path, str | os.PathLike):
            save_audio(path, self.audio, format)
        else:
            send_audio(path, self.audio, format)
