"""A whole text as a series of pieces: in one voice, from the cache where possible, and checked on request."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from ..audio.samples import Samples
from ..engine import Engine
from ..meter import Meter
from ..model.codec_layers import State
from ..storage.cache import Cache, digest
from ..voices.voice import encoded
from .reading_state import ReadingState
from .request import Request
from .running import Part, Taker, rerolled

VERIFY_REROLLS = 2
OPENING_FRAMES = 256  # 12 s are enough for a voice, and every further second costs attention in each pass


class Listener(Protocol):
    name: str  # changes with whatever changes what it hears

    def hear(self, samples: Samples) -> str: ...

    def faults(self, text: str, heard: str) -> int:
        """How wrong a chunk is; 0 if it passes."""


@dataclass(frozen=True)
class LatentBlock:
    """Latents to decode. A signal is one piece or, when it is sampled live in blocks, several."""

    latents: Tensor
    prefix: Tensor | None = None  # on a signal's first piece: the recording that it continues
    ends_signal: bool = True
    ends_chunk: bool = True
    pause_after: float = 0.0  # within a chunk
    samples: Samples | None = None  # if they were decoded to be checked


class Narration:
    def __init__(
        self,
        engine: Engine,
        request: Request,
        meter: Meter,
        choices: ReadingState,
        cache: Cache | None,
        listener: Listener | None,
    ) -> None:
        self.engine, self.request, self.meter = engine, request, meter
        self.choices, self.cache, self.listener = choices, cache, listener
        self.reused = 0
        self.unverified: list[int] = []
        self._opening: dict[str, list[Part]] = {}
        self._generated: set[str] = set()  # the texts that this run has had to sample
        self._prepared = False

    def pieces(self, index: int) -> Iterator[LatentBlock]:
        """Those of one chunk, at least one."""
        text = self.request.plan.chunks[index].text
        live = self.request.low_latency and self.request.settings.block_frames
        if self.listener:
            parts, pieces = self._verified(index, text, self.listener)
        elif live and (parts := (yield from self._live(index, text))):
            pieces = [LatentBlock(parts[0].latents[:0])]  # only to end the chunk
        else:
            parts, pieces = self._attempt(index, text, 0)
        self.reused += text not in self._generated
        self._warn_of_losses(parts)
        yield from pieces

    def decode(self, piece: LatentBlock, state: State, meter: Meter) -> Iterator[Samples]:
        """`state` is shared by the pieces of a signal."""
        if piece.samples is not None:
            yield piece.samples
            return
        settings = self.request.settings
        cache = self.cache if piece.ends_signal and not state and piece.prefix is None else None
        key = digest(self.engine.identity(settings), piece.latents.numpy()) if cache else ""
        if cache and (entry := cache.get("audio", key)):
            yield entry.arrays[0]
            return
        if piece.prefix is not None:  # so that the decoder goes on from the recording, not from silence
            for _ in self.engine.decode(piece.prefix, settings, meter, state):
                pass
        tiles = []
        for tile in self.engine.decode(piece.latents, settings, meter, state):
            tiles.append(tile.copy())  # the caller may change what it is given
            yield tile
        if cache and tiles:
            cache.put("audio", key, [np.concatenate(tiles)])

    def _attempt(self, index: int, text: str, attempt: int) -> tuple[list[Part], list[LatentBlock]]:
        taker = self._taker(index, text, attempt)
        parts = self._opening_parts(text) if self._is_opening(text, attempt) else self._parts(taker, text)
        pieces = [LatentBlock(part.latents, ends_chunk=False, pause_after=part.pause_after) for part in parts]
        pieces[0] = replace(pieces[0], prefix=taker.prefix)
        pieces[-1] = replace(pieces[-1], ends_chunk=True)
        return parts, pieces

    def _is_opening(self, text: str, attempt: int) -> bool:
        """A reroll of the opening is spoken in the voice of its first take, like any other chunk."""
        return text in self.choices.opening and not attempt and text not in self.choices.redone

    def _taker(self, index: int, text: str, attempt: int) -> Taker:
        if self._is_opening(text, attempt):
            return self._opening_taker(text)
        request = self.request
        seed = rerolled(request.seed, self.choices.redone.get(text, 0), attempt, 0)
        if request.voice is None:
            return self._after(self.choices.opening, seed)
        continued = request.continuation.recording if request.continuation and index == 0 else None
        prefix = None if continued is None else encoded(continued, self.engine, self.meter)
        speaker = encoded(request.voice, self.engine, self.meter)
        return Taker(self.engine, request, self.meter, request.settings, seed, speaker, prefix)

    def _after(self, opening: tuple[str, ...], seed: int) -> Taker:
        """Speaks in the voice that these texts came out in."""
        heard = [part.latents for text in opening for part in self._opening_parts(text)]
        speaker = torch.cat(heard)[:OPENING_FRAMES] if heard else None
        settings = self.request.following if heard else self.request.settings
        return Taker(self.engine, self.request, self.meter, settings, seed, speaker)

    def _opening_taker(self, text: str) -> Taker:
        opening = self.choices.opening
        return self._after(opening[: opening.index(text)], self.request.seed)

    def _opening_parts(self, text: str) -> list[Part]:
        if text not in self._opening:
            self._opening[text] = self._parts(self._opening_taker(text), text)
        return self._opening[text]

    def _parts(self, taker: Taker, text: str) -> list[Part]:
        if parts := self._cached(key := taker.key(text)):
            return parts
        self._prepare(text)
        self._keep(key, parts := taker.parts(text))
        return parts

    def _cached(self, key: str) -> list[Part]:
        entry = self.cache.get("chunk", key) if self.cache else None
        stored = zip(entry.arrays, entry.facts, strict=True) if entry else ()
        return [Part(latents=torch.from_numpy(array), **facts) for array, facts in stored]

    def _keep(self, key: str, parts: list[Part]) -> None:
        if self.cache:
            facts = [{"text": p.text, "complete": p.complete, "pause_after": p.pause_after} for p in parts]
            self.cache.put("chunk", key, [part.latents.numpy() for part in parts], facts)

    def _prepare(self, text: str) -> None:
        """Not sooner, so that a text which is all in the cache loads no weights."""
        self._generated.add(text)
        if not self._prepared:
            self._prepared = True
            self.meter.advance("load", 0, 1)
            with self.meter.stage("load"):
                self.engine.expect((chunk.text for chunk in self.request.plan.chunks), self.request.following)
                self.engine.prepare(self.request.settings, self.meter)

    def _live(self, index: int, text: str) -> Generator[LatentBlock, None, list[Part]]:
        """Hand on each block as it is sampled. No parts if nothing was said, and the usual way is to be taken."""
        taker = self._taker(index, text, 0)
        # Kept as blocks, because decoding them in one piece would round differently.
        if not (kept := self._cached(key := digest(taker.key(text), "blocks"))):
            self._prepare(text)
        blocks: list[Part] = []
        for block in kept or (Part(text, take.latents, take.complete) for take in taker.blocks(text)):
            if len(block.latents):
                first = not any(len(earlier.latents) for earlier in blocks)
                yield LatentBlock(block.latents, taker.prefix if first else None, ends_signal=False, ends_chunk=False)
            blocks.append(block)
        whole = replace(blocks[-1], latents=torch.cat([block.latents for block in blocks]))
        if not len(whole.latents):
            return []
        if not kept:
            self._keep(key, blocks)
        if self._is_opening(text, 0):
            self._opening[text] = [whole]
        return [whole]

    def _verified(self, index: int, text: str, listener: Listener) -> tuple[list[Part], list[LatentBlock]]:
        """The first attempt that passes, else the least wrong."""
        # Reports from this decoding would be taken for those of the chunk that is being written.
        quiet = Meter(cancel=self.meter.cancel, stages=self.meter.stages)
        tried = []
        for attempt in range(1 if self.request.pinned else 1 + VERIFY_REROLLS):
            self.meter.retries += bool(attempt)
            parts, pieces = self._attempt(index, text, attempt)
            decoded = [np.concatenate(list(self.decode(piece, {}, quiet))) for piece in pieces]
            heard = " ".join(self._heard(listener, samples) for samples in decoded)
            pieces = [replace(piece, samples=samples) for piece, samples in zip(pieces, decoded, strict=True)]
            if not (faults := listener.faults(text, heard)):
                return parts, pieces
            tried.append((faults, heard, parts, pieces))
        _, heard, parts, pieces = min(tried, key=lambda result: result[0])
        self.unverified.append(index + 1)
        self.meter.warn(
            f'Chunk {index + 1} may be wrong: "{text}" was heard as "{heard}". Reword it, or use --redo {index + 1}.'
        )
        return parts, pieces

    def _heard(self, listener: Listener, samples: Samples) -> str:
        key = digest(listener.name, samples)
        if self.cache and (entry := self.cache.get("heard", key)):
            return str(entry.facts)
        with self.meter.stage("verify"):
            heard = listener.hear(samples).strip()
        if self.cache:
            self.cache.put("heard", key, facts=heard)
        return heard

    def _warn_of_losses(self, parts: list[Part]) -> None:
        advice = "Reword it, or try another --seed."
        if self.request.pinned:
            advice = "Give less text or more --frames (640 at most), or leave out --frames and --raw."
        for part in parts:
            if not part.complete:
                self.meter.cut_off.append(part.text)
                self.meter.warn(
                    f'Speech was cut off before its end, so words may be missing from "{part.text}". {advice}'
                )
