"""One sound on its way through the codec's decoder."""

from collections.abc import Iterator

import torch
from torch import Tensor

from ..model.codec import Decoder
from ..model.codec_layers import State
from ..units import FRAME_SAMPLES
from .recovery import check_values


class Signal:
    """It keeps its latents, so that when a GPU fails, another decoder can catch up and go on without a click."""

    def __init__(self) -> None:
        self._latents = torch.empty(0)
        self._given = 0  # frames
        self._decoder: Decoder | None = None
        self._state: State = {}
        self._decoded = 0  # frames, by this decoder

    @property
    def frames_left(self) -> int:
        return len(self._latents) - self._given

    def extend(self, latents: Tensor) -> None:
        self._latents = torch.cat([self._latents, latents])

    def rest(self, decoder: Decoder) -> Iterator[Tensor]:
        """The samples that have not been given yet, a tile at a time."""
        if decoder is not self._decoder:
            self._decoder, self._state, self._decoded = decoder, {}, 0
        for tile in decoder(self._latents[self._decoded :], self._state):
            check_values(tile, decoder.ops, "codec")
            self._decoded += len(tile) // FRAME_SAMPLES
            if (fresh := self._decoded - self._given) > 0:
                self._given = self._decoded
                yield tile[-fresh * FRAME_SAMPLES :]
