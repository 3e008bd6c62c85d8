"""The cache keys of release 269069f, so that a book which was begun with it goes on from its finished chunks.

Those keys held the model's paths and times, the arithmetic that a timing had chosen, and settings whose defaults have
since changed. Each function gives every key that the same command could have had on this machine.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from hashlib import sha256
from typing import TYPE_CHECKING

from ..engine.generation import Latents
from ..presets import Settings
from ..storage.cache import digest
from ..text.chunks import Chunk
from .job import ChunkJob

if TYPE_CHECKING:
    from ..engine.engine import Engine

_FIELDS = (
    *("preset", "steps", "schedule", "guidance", "cfg_scale", "cfg_text", "cfg_speaker", "cfg_min_t", "cfg_max_t"),
    *("truncation", "rescale_k", "rescale_sigma", "force_speaker", "force_speaker_layers", "force_speaker_min_t"),
    *("frames", "frames_per_byte", "block_frames", "fp32_codec", "drop_silence", "int8"),
)


class _Written(str):
    """Stands in a digest for the object that it is the `repr` of."""

    def __repr__(self) -> str:
        return str(self)


def chunk_keys(engine: "Engine", job: ChunkJob) -> Iterator[str]:
    for identity in _identities(engine, job.settings):
        yield digest(identity, job.prompt, job.seed, (job.raw, job.pinned), job.speaker, job.prefix)


def audio_keys(engine: "Engine", settings: Settings, latents: Latents) -> Iterator[str]:
    return (digest(identity, latents) for identity in _identities(engine, settings))


def voice_keys(engine: "Engine", voice_key: str) -> Iterator[str]:
    return (digest(model, voice_key) for model, _ in _models(engine))


def notes_keys(name: str, voice_key: str | None, settings: Settings, seed: int) -> Iterator[str]:
    for fp32_codec in (settings.fp32_codec, not settings.fp32_codec):
        for old, _ in _settings(replace(settings, fp32_codec=fp32_codec), settings.preset):
            yield digest(name, voice_key, _Written(old), seed)


def name_of_stream(chunks: Sequence[Chunk]) -> str:
    """What a document without a path has always been known by."""
    written = (f"Chunk(text={c.text!r}, pause_after={c.pause_after!r}, chapter={c.chapter!r})" for c in chunks)
    return str(tuple(map(_Written, written)))


def _settings(settings: Settings, preset: str) -> Iterator[tuple[str, bool]]:
    """Each with its `int8`, which is now on by default, so that it may have been either."""
    for int8 in dict.fromkeys((False, settings.int8)):
        values = asdict(settings) | {"preset": preset, "drop_silence": bool(settings.drop_silence), "int8": int8}
        yield f"Settings({', '.join(f'{name}={values[name]!r}' for name in _FIELDS)})", int8


def _models(engine: "Engine") -> Iterator[tuple[str, str]]:
    """Each with its 16-bit arithmetic."""
    files, placement = sha256("\n".join(engine.checkpoint.stamps).encode(errors="replace")), engine.placement
    others = {"auto": ["int16", "bf16"], "int8": ["int16"]}.get(placement.requested_precision, [])
    for precision in dict.fromkeys([placement.cpu.precision, *others]):
        yield f"{files.hexdigest()[:32]}:{precision}", precision


def _identities(engine: "Engine", settings: Settings) -> Iterator[str]:
    placement = engine.placement
    for model, precision in _models(engine):
        for old, int8 in _settings(settings, ""):
            dits = [placement.sampler.precision if placement.sampler.is_gpu else precision]
            if placement.requested_precision == "int8" or (int8 and placement.requested_precision == "auto"):
                dits.append("int8")
            for dit in dits:
                yield f"{model}:{dit, 'fp32' if settings.fp32_codec else precision}:{old}"
