"""Has each chunk transcribed, and rerolled for as long as its words are wrong."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Protocol

import numpy as np

from ..audio.samples import Samples
from ..engine.generation import Generation
from ..errors import option
from ..meter import Meter, current_meter
from ..storage.cache import Cache, digest
from .decoding import BlockDecoder, LatentBlock

VERIFY_REROLLS = 2

Attempt = tuple[list[Generation], list[LatentBlock]]


class Listener(Protocol):
    name: str  # changes with whatever changes what it hears

    def hear(self, samples: Samples) -> str: ...

    def faults(self, text: str, heard: str) -> int:
        """How wrong a chunk is; 0 if it passes."""


class Verifier:
    def __init__(self, listener: Listener, decode: BlockDecoder, cache: Cache | None) -> None:
        self._listener, self._decode, self._cache = listener, decode, cache
        self.failed: list[int] = []  # chunks, by number

    def best(self, number: int, text: str, attempts: Iterable[Attempt]) -> Attempt:
        """The first attempt that passes, else the least wrong. Its blocks hold their samples."""
        meter, tried = current_meter(), list[tuple[int, str, Attempt]]()
        for generations, blocks in attempts:
            meter.retries += bool(tried)
            # Reports from this decoding would be taken for those of the chunk that is being written.
            with Meter(cancel=meter.cancel, stages=meter.stages).active():
                decoded = [np.concatenate(list(self._decode(block, {}))) for block in blocks]
            heard = " ".join(map(self._heard, decoded))
            attempt = generations, [replace(b, samples=samples) for b, samples in zip(blocks, decoded, strict=True)]
            if not (faults := self._listener.faults(text, heard)):
                return attempt
            tried.append((faults, heard, attempt))
        _, heard, attempt = min(tried, key=lambda result: result[0])
        self.failed.append(number)
        advice = f"Reword it, or use {option('redo', [number])}."
        meter.warn(f'Chunk {number} may be wrong: "{text}" was heard as "{heard}". {advice}')
        return attempt

    def _heard(self, samples: Samples) -> str:
        key = digest(self._listener.name, samples)
        if self._cache and (entry := self._cache.get("heard", key)):
            return str(entry.facts)
        with current_meter().stage("verify"):
            heard = self._listener.hear(samples).strip()
        if self._cache:
            self._cache.put("heard", key, facts=heard)
        return heard
