"""The loaded parts of a model. Each is read when it is first needed, in the arithmetic that is asked for."""

import hashlib
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from torch import Tensor

from ..errors import CheckpointError
from ..kernels.cpu import available_memory
from ..kernels.interface import Arithmetic
from ..meter import Meter
from ..model.codec import Decoder, Encoder
from ..model.dit import Dit
from ..model.encoders import Context, FrameEncoder, TextEncoder
from ..model.modulation import modulations
from ..model.scope import Scope
from ..weights.checkpoint import Checkpoint
from .memory import dit_bytes

Part = TypeVar("Part")

KEPT_SCHEDULES = 8
KEPT_SPEAKER_TOKENS = 700  # four voices of 30 s: 275 MB at full size


class LoadedModel:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        self._lock = threading.RLock()
        self._loaded: dict[tuple[str, str], Any] = {}
        self._schedules: dict[tuple[float, ...], dict[float, Tensor]] = {}
        self._speakers: dict[tuple[bytes, str], Context] = {}  # least recently used first

    def dit(self, ops: Arithmetic, meter: Meter) -> Dit:
        def load() -> Dit:
            # Presets may differ in arithmetic. Keep both only where there is room to spare.
            if available_memory() < 2 * dit_bytes(self.checkpoint, ops):
                self._loaded = {key: part for key, part in self._loaded.items() if key[0] != "dit"}
            return Dit(Scope(self.checkpoint.dit, ops))

        return self._once("dit", ops, meter, load)

    def text_encoder(self, ops: Arithmetic, meter: Meter) -> TextEncoder:
        return self._once("text", ops, meter, lambda: TextEncoder(Scope(self.checkpoint.dit, ops)))

    def prefix_encoder(self, ops: Arithmetic, meter: Meter) -> FrameEncoder:
        if not self.checkpoint.dit_size.blockwise:
            raise CheckpointError(
                f"{self.checkpoint.dit.origin} has no latent_encoder, so it cannot sample in blocks or continue "
                "a recording. Leave that option out."
            )
        return self._once("prefix", ops, meter, lambda: FrameEncoder(Scope(self.checkpoint.dit, ops), "latent"))

    def decoder(self, ops: Arithmetic, meter: Meter) -> Decoder:
        codec, pca = self.checkpoint.codec, self.checkpoint.pca
        return self._once("decoder", ops, meter, lambda: Decoder(Scope(codec, ops), pca))

    def codec_encoder(self, ops: Arithmetic, meter: Meter) -> Encoder:
        """Not kept: it runs once per voice."""
        with meter.stage("load"):
            return Encoder(Scope(self.checkpoint.codec, ops), self.checkpoint.pca)

    def speaker_context(self, latents: Tensor, ops: Arithmetic, meter: Meter) -> Context:
        """The contexts of recent voices are kept, and their encoder (0.8 GB at full size) is not."""
        key = (hashlib.sha256(latents.contiguous().numpy().tobytes()).digest(), ops.description)
        with self._lock:
            context = self._speakers.pop(key, None)
            if context is None:
                room = KEPT_SPEAKER_TOKENS - len(latents) // self.checkpoint.dit_size.patch
                while self._speakers and sum(len(kept[0].keys) for kept in self._speakers.values()) > room:
                    del self._speakers[next(iter(self._speakers))]
                with meter.stage("load"):
                    encoder = FrameEncoder(Scope(self.checkpoint.dit, ops), "speaker")
                with meter.stage("voice"):
                    context = encoder(latents)
            self._speakers[key] = context
            return context

    def modulations(self, times: Sequence[float], ops: Arithmetic, meter: Meter) -> dict[float, Tensor]:
        key = tuple(times[:-1])
        with self._lock:
            if key not in self._schedules:
                if len(self._schedules) == KEPT_SCHEDULES:
                    del self._schedules[next(iter(self._schedules))]
                with meter.stage("load"):
                    table = modulations(Scope(self.checkpoint.dit, ops), key)
                self._schedules[key] = dict(zip(key, table, strict=True))
            return self._schedules[key]

    def unload(self, ops: Arithmetic) -> None:
        with self._lock:
            self._loaded = {key: part for key, part in self._loaded.items() if key[1] != ops.description}
            self._speakers = {key: kept for key, kept in self._speakers.items() if key[1] != ops.description}

    def _once(self, name: str, ops: Arithmetic, meter: Meter, load: Callable[[], Part]) -> Part:
        key = (name, ops.description)
        with self._lock:
            if key not in self._loaded:
                with meter.stage("load"):
                    part = load()
                self._loaded[key] = part
            return self._loaded[key]
