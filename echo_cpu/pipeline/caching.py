"""Wraps each costly step so that its result is kept, and taken from the cache the next time."""

import io
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import soundfile

from ..audio.samples import Samples
from ..engine.generation import Generation, Latents
from ..presets import Settings
from ..storage.cache import Cache, Entry, digest
from ..units import SAMPLE_RATE
from ..voices.voice import Voice
from . import old_keys
from .job import ALGORITHM_VERSION, ChunkJob

if TYPE_CHECKING:
    from ..engine.engine import Engine

_FULL_SCALE = 32768


class ModelKeys(NamedTuple):
    """What a model adds to the keys of the cache."""

    dit: str
    codec: str
    patch: int

    @classmethod
    def of(cls, engine: "Engine") -> "ModelKeys":
        return cls(engine.dit_identity, engine.codec_identity, engine.checkpoint.dit_size.patch)

    def voice(self, voice: Voice) -> str:
        return digest(ALGORITHM_VERSION, self.codec, self.patch, voice._key)


def encoded(voice: Voice, engine: "Engine", cache: Cache | None) -> Latents:
    """The voice's latents, computed once for a model. Nothing is stored of audio that was only ever in memory."""
    key = ModelKeys.of(engine).voice(voice)
    if key not in voice._latents:
        cache = cache if voice._on_disk else None
        if cache and (
            entry := cache.get("voice", key) or cache.adopt("voice", key, old_keys.voice_keys(engine, voice._key))
        ):
            voice._latents[key] = entry.arrays[0]
        else:
            voice._latents[key] = engine.encode(voice.samples)
            if cache:
                cache.put("voice", key, [voice._latents[key]])
    return voice._latents[key]


class ChunkCache:
    """The results of jobs. A job that was streamed is kept as its blocks, which round otherwise when joined."""

    def __init__(self, engine: "Engine", cache: Cache | None) -> None:
        self._engine, self._cache = engine, cache

    def get(self, job: ChunkJob, *, in_blocks: bool = False) -> list[Generation]:
        if self._cache is None:
            return []
        key, old = _chunk_key(job.digest, in_blocks), old_keys.chunk_keys(self._engine, job)
        entry = self._cache.get("chunk", key) or self._cache.adopt(
            "chunk", key, (_chunk_key(k, in_blocks) for k in old)
        )
        return generations_in(entry)

    def put(self, job: ChunkJob, made: list[Generation], *, in_blocks: bool = False) -> None:
        if self._cache:
            facts = [{"text": g.text, "complete": g.complete, "pause_after": g.pause_after} for g in made]
            self._cache.put("chunk", _chunk_key(job.digest, in_blocks), [g.latents for g in made], facts)


def generations_in(entry: Entry | None) -> list[Generation]:
    stored = zip(entry.arrays, entry.facts, strict=True) if entry else ()
    return [Generation(latents=latents, **facts) for latents, facts in stored]


def _chunk_key(key: str, in_blocks: bool) -> str:
    return digest(key, "blocks") if in_blocks else key


def in_16_bits(samples: Samples) -> Samples:
    """Decoded speech is rounded whether or not it is cached, so that the cache can hold it in a quarter of the room
    and still give back the very same samples."""
    whole = np.rint(samples * _FULL_SCALE).clip(-_FULL_SCALE, _FULL_SCALE - 1).astype(np.int16)
    return np.divide(whole, _FULL_SCALE, dtype=np.float32)


def as_flac(samples: Samples) -> bytes:
    """Of samples that are already `in_16_bits`."""
    flac = io.BytesIO()
    _in_a_thread(lambda: soundfile.write(flac, (samples * _FULL_SCALE).astype(np.int16), SAMPLE_RATE, format="FLAC"))
    return flac.getvalue()


def from_flac(flac: bytes) -> Samples:
    return _in_a_thread(lambda: soundfile.read(io.BytesIO(flac), dtype="float32"))[0]


def _in_a_thread(work: Callable[[], Any]) -> Any:
    """soundfile reaches a `BytesIO` through callbacks, which on the main thread would swallow a Ctrl-C."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


class SoundCache:
    """Decoded speech, as FLAC."""

    def __init__(self, engine: "Engine", settings: Settings, cache: Cache) -> None:
        self._engine, self._settings, self._cache = engine, settings, cache

    def decoded(self, latents: Latents, tiles: Iterable[Samples]) -> Iterator[Samples]:
        """`tiles` are the 16-bit samples of `latents`, and are read only if those are not in the cache."""
        if entry := self._cache.get("sound", self._key(latents)):
            yield from_flac(entry.arrays[0].tobytes())
            return
        if entry := self._cache.first("audio", old_keys.audio_keys(self._engine, self._settings, latents)):
            tiles = [in_16_bits(entry.arrays[0])]
        kept = []
        for tile in tiles:
            kept.append(tile.copy())
            yield tile
        self.put(latents, as_flac(np.concatenate(kept)))

    def has(self, latents: Latents) -> bool:
        return self._cache.has("sound", self._key(latents))

    def put(self, latents: Latents, flac: bytes) -> None:
        self._cache.put("sound", self._key(latents), [np.frombuffer(flac, np.uint8)])

    def _key(self, latents: Latents) -> str:
        settings = self._settings
        return digest(ALGORITHM_VERSION, self._engine.codec_identity, settings.fp32_codec, settings.int8, latents)
