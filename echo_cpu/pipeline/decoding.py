"""From blocks of latents to samples."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..audio.samples import Samples
from ..engine.generation import Latents
from ..storage.cache import Cache
from .caching import SoundCache, in_16_bits
from .request import Request

if TYPE_CHECKING:
    from ..engine.engine import Engine


@dataclass(frozen=True, eq=False)
class LatentBlock:
    """Latents to decode. A signal is what the decoder takes as one sound: a generation, or the blocks of one."""

    latents: Latents
    prefix: Latents | None = None  # on a signal's first block: the recording that it continues
    ends_signal: bool = True
    ends_chunk: bool = True
    pause_after: float = 0.0  # within a chunk
    samples: Samples | None = None  # if they were decoded to be checked


class BlockDecoder:
    def __init__(self, engine: "Engine", request: Request, cache: Cache | None) -> None:
        self._engine, self._request = engine, request
        self._sounds = SoundCache(engine, request.settings, cache) if cache and not request.raw else None

    def __call__(self, block: LatentBlock, state: dict[object, Any]) -> Iterator[Samples]:
        """`state` is shared by the blocks of a signal, and is empty at its start."""
        if block.samples is not None:
            return iter([block.samples])
        is_whole = block.ends_signal and not state and block.prefix is None
        tiles = self._decode(block, state)
        return self._sounds.decoded(block.latents, tiles) if self._sounds and is_whole else tiles

    def _decode(self, block: LatentBlock, state: dict[object, Any]) -> Iterator[Samples]:
        settings = self._request.settings
        if block.prefix is not None:  # so that the decoder goes on from the recording, not from silence
            for _ in self._engine.decode(block.prefix, settings, state):
                pass
        tiles = self._engine.decode(block.latents, settings, state)
        yield from tiles if self._request.raw else map(in_16_bits, tiles)
