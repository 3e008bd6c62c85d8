"""From one chunk to its latents, without losing words: rerolled if silent, split if it runs out of window."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..engine import Engine, Generation
from ..errors import NoSpeech
from ..meter import Meter
from ..presets import Settings
from ..storage.cache import digest
from ..text.planning import Chunk, split_in_two
from ..text.splitting import MIN_LOAD, load
from .request import Request

SILENT_REROLLS = 2
SPLITS = 2  # deep, so a chunk ends in four parts at most


@dataclass(frozen=True)
class Part:
    """One generation's worth of a chunk."""

    text: str
    latents: Tensor
    complete: bool
    pause_after: float = 0.0  # before the chunk's next part


def rerolled(seed: int, *counts: int) -> int:
    """Unrelated to the seeds near `seed`, which a user would try next."""
    return int(digest(seed, counts)[:15], 16) if any(counts) else seed


@dataclass(frozen=True)
class Taker:
    """Everything but the text that a generation depends on."""

    engine: Engine
    request: Request
    meter: Meter
    settings: Settings
    seed: int
    speaker: Tensor | None
    prefix: Tensor | None = None  # the recording that this chunk continues

    def key(self, text: str) -> str:
        latents = (None if tensor is None else tensor.numpy() for tensor in (self.speaker, self.prefix))
        modes = self.request.raw, self.request.pinned
        return digest(self.engine.identity(self.settings), self._prompt(text), self.seed, modes, *latents)

    def blocks(self, text: str) -> Iterator[Generation]:
        return self.engine.generate_blocks(
            self._prompt(text), self.speaker, self.settings, self.seed, self.meter, prefix=self.prefix
        )

    def parts(self, text: str, splits: int = SPLITS) -> list[Part]:
        take = self._audible(text)
        if take.complete or self.request.pinned or not splits:
            return [Part(text, take.latents, take.complete)]
        self.meter.retries += 1
        halves = split_in_two(Chunk(text)) if load(text) >= 2 * MIN_LOAD else None
        if halves is None:  # so little text that the model must have rambled, and smaller pieces end in noise
            return replace(self, seed=rerolled(self.seed, 0, 1)).parts(text, 0)
        head, tail = halves
        *first, last = self.parts(head.text, splits - 1)
        rest = replace(self, prefix=None).parts(tail.text, splits - 1)
        return [*first, replace(last, pause_after=head.pause_after), *rest]

    def _audible(self, text: str) -> Generation:
        for count in range(1 if self.request.pinned else 1 + SILENT_REROLLS):
            self.meter.retries += bool(count)
            take = replace(self, seed=rerolled(self.seed, count))._once(text)
            if len(take.latents):
                return take
        raise NoSpeech(f'The model gave only silence for "{text}". Reword it, or try another --seed.')

    def _once(self, text: str) -> Generation:
        if self.prefix is None and self.settings.block_frames is None:
            return self.engine.generate(text, self.speaker, self.settings, self.seed, self.meter, raw=self.request.raw)
        takes = list(self.blocks(text))
        return Generation(torch.cat([take.latents for take in takes]), takes[-1].complete)

    def _prompt(self, text: str) -> str:
        continuation = self.request.continuation
        return continuation.followed_by(text) if continuation and self.prefix is not None else text
