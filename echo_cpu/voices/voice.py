"""A reference recording, how it is found, and what a model has made of it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..audio.decoding import Source
from ..audio.reference import load_reference
from ..audio.samples import Resampler, Samples, checked
from ..errors import InputError
from ..meter import Meter
from ..presets import check_range
from ..storage.cache import Cache, digest
from ..units import MAX_REFERENCE_SECONDS, MIN_REFERENCE_SECONDS, SAMPLE_RATE
from ..weights.locate import DEMO
from .library import VoiceLibrary

if TYPE_CHECKING:
    from torch import Tensor

    from ..engine import Engine


def demo_voices() -> dict[str, Path]:
    return {path.stem: path for path in sorted(DEMO.glob("voices/*.flac"))}


class Voice:
    """Reusable, with any model and from any thread. `Echo.voice` makes one from a file or a name."""

    def __init__(self, samples: Samples, sample_rate: int = SAMPLE_RATE) -> None:
        """From mono float samples, taken as they are but for their rate and a peak above 1."""
        rate = check_range("sample_rate", sample_rate, 4_000, 384_000)
        samples = checked(samples)
        if not MIN_REFERENCE_SECONDS <= len(samples) / rate <= MAX_REFERENCE_SECONDS:
            raise InputError(
                f"A voice needs {MIN_REFERENCE_SECONDS} to {MAX_REFERENCE_SECONDS} s of speech, "
                f"not {len(samples) / rate:.2f} s."
            )
        if not samples.any():
            raise InputError("The voice's samples are all zero. Give a recording of speech.")
        samples = Resampler(rate, SAMPLE_RATE).feed(samples, last=True)
        self.samples: Samples = samples / max(np.float32(1), np.abs(samples).max())
        self.warnings: tuple[str, ...] = ()
        self._key = digest(self.samples)
        self._latents: dict[str, Tensor] = {}  # by engine identity
        self._on_disk = False  # nothing derived from audio that was only ever in memory is stored
        self._trimmed_from: tuple[list[Source], float | None] | None = None

    @property
    def seconds(self) -> float:
        return len(self.samples) / SAMPLE_RATE

    def __repr__(self) -> str:
        return f"<Voice of {self.seconds:.1f} s>"


VoiceSource = Voice | Source | Sequence[Source] | Samples


def named_voice(name: str, *, demo: bool = False, max_seconds: float | None = None, raw: bool = False) -> Voice:
    """From the library or, with `demo`, the demo model's voices. A name is never taken for a path."""
    library, bundled = VoiceLibrary(), demo_voices()
    if name in library:
        seconds = MAX_REFERENCE_SECONDS if max_seconds is None else max_seconds
        seconds = check_range("the voice's seconds", seconds, MIN_REFERENCE_SECONDS, MAX_REFERENCE_SECONDS)
        voice = Voice(library.get(name)[: round(seconds * SAMPLE_RATE)])
        voice._on_disk = True
        return voice
    if demo and name.casefold() in bundled:
        return recorded_voice(bundled[name.casefold()], max_seconds=max_seconds, raw=raw)
    if name.casefold() in bundled:
        raise InputError(f"The voice {name!r} belongs to the demo model. Use it with --model demo.")
    names = [entry.name for entry in library.list()] + (list(bundled) if demo else [])
    advice = f"There are: {', '.join(names)}." if names else "Add one with `echo-cpu voices add`."
    raise InputError(f"There is no voice named {name!r}. {advice}")


def recorded_voice(sources: Source | Sequence[Source], *, max_seconds: float | None = None, raw: bool = False) -> Voice:
    """From paths, or the bytes of audio files."""
    listed: list[Any] = list(sources) if isinstance(sources, list | tuple) else [sources]
    if not all(isinstance(source, str | os.PathLike | bytes) for source in listed):
        raise InputError(f"A voice is a name, a path, a file's bytes or samples, not {type(sources).__name__}.")
    reference = load_reference(listed, max_seconds=max_seconds, raw=raw)
    voice = Voice(reference.samples)
    voice.warnings = reference.warnings
    voice._on_disk = not any(isinstance(source, bytes) for source in listed)
    if not raw:
        kept = [s if isinstance(s, bytes) else Path(s).expanduser().absolute() for s in listed]
        voice._trimmed_from = list(kept), max_seconds
    return voice


def find_voice(
    source: VoiceSource, *, demo: bool = False, max_seconds: float | None = None, raw: bool = False
) -> Voice:
    """A string is a name in the library, else a file, else one of the demo model's voices."""
    if isinstance(source, Voice):
        if raw and source._trimmed_from:
            sources, max_seconds = source._trimmed_from
            return recorded_voice(sources, max_seconds=max_seconds, raw=True)
        return source
    if isinstance(source, np.ndarray):
        return Voice(source)
    if isinstance(source, str):
        is_path = any(mark in source for mark in "./\\") or os.path.isfile(source)  # noqa: PTH113 (never raises)
        if source in VoiceLibrary() or not is_path:
            return named_voice(source, demo=demo, max_seconds=max_seconds, raw=raw)
    return recorded_voice(source, max_seconds=max_seconds, raw=raw)


def voice_key(voice: Voice | None) -> str | None:
    return None if voice is None else voice._key


def encoded(voice: Voice, engine: "Engine", meter: Meter) -> "Tensor":
    """The voice's latents, computed once per model."""
    import torch

    identity = engine.identity()
    if identity not in voice._latents:
        cache, key = Cache() if voice._on_disk else None, digest(identity, voice._key)
        if cache and (entry := cache.get("voice", key)):
            voice._latents[identity] = torch.from_numpy(entry.arrays[0])
        else:
            voice._latents[identity] = engine.encode(voice.samples, meter)
            if cache:
                cache.put("voice", key, [voice._latents[identity].numpy()])
    return voice._latents[identity]
