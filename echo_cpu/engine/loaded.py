"""The loaded parts of a model. Each is read when it is first needed, in the arithmetic that is asked for."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from ..errors import CheckpointError
from ..kernels.cpu import available_memory
from ..kernels.interface import Arithmetic, Store
from ..kernels.threads import thread_count
from ..meter import current_meter
from ..model.codec import Decoder, Encoder
from ..model.dit import Dit
from ..model.encoders import Context, FrameEncoder, TextEncoder
from ..model.modulation import modulations
from ..model.scope import Builder, Layer, Recipe, Scope, packed_on_use
from ..storage.cache import digest
from ..storage.packed import PackedStore
from ..weights.checkpoint import Checkpoint
from ..weights.tensors import TensorFile, Tensors
from .locks import ProcessLock
from .memory import dit_bytes, require_memory
from .placement import Mix

Part = TypeVar("Part")

KEPT_SCHEDULES = 8
KEPT_SPEAKER_TOKENS = 700  # four voices of 30 s: 275 MB at full size
KEPT_FIRST_PASSES = 80  # a book has 33 sizes of window, and a pass of the largest takes 0.2 MB


class LoadedModel:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        self._lock, self._store = ProcessLock(), PackedStore(thread_count())
        self._loaded: dict[tuple[str, Mix], Any] = {}
        # In these, the least recently used comes first.
        self._schedules: dict[Hashable, dict[float, Tensor]] = {}
        self._speakers: dict[tuple[str, Arithmetic], Context] = {}
        self.first_passes: dict[Hashable, Tensor] = {}

    def dit(self, mix: Mix) -> Dit:
        def load() -> Dit:
            # Presets may differ in arithmetic. Keep both only where there is room to spare.
            needed = dit_bytes(self.checkpoint, mix.int8_layers)
            if available_memory() < 2 * needed:
                self._loaded = {key: part for key, part in self._loaded.items() if key[0] != "dit"}
            if mix.ops.device.type == "cpu":
                require_memory(needed, "The rest of this model")
            return Dit(self._scope(self.checkpoint.dit, mix))

        return self._once("dit", mix, load)

    def text_encoder(self, ops: Arithmetic) -> TextEncoder:
        return self._once("text", Mix(ops), lambda: TextEncoder(self._scope(self.checkpoint.dit, Mix(ops))))

    def prefix_encoder(self, ops: Arithmetic) -> FrameEncoder:
        if not self.checkpoint.dit_size.blockwise:
            raise CheckpointError(
                f"{self.checkpoint.dit.origin} has no latent_encoder, so it cannot sample in blocks or continue "
                "a recording. Leave that option out."
            )
        return self._once(
            "prefix", Mix(ops), lambda: FrameEncoder(self._scope(self.checkpoint.dit, Mix(ops)), "latent")
        )

    def decoder(self, mix: Mix) -> Decoder:
        return self._once("decoder", mix, lambda: Decoder(self._scope(self.checkpoint.codec, mix), self.checkpoint.pca))

    def codec_encoder(self, ops: Arithmetic) -> Encoder:
        """Neither kept nor stored: it runs once for a voice."""
        with current_meter().stage("load"):
            return Encoder(Scope(self.checkpoint.codec, ops), self.checkpoint.pca)

    def speaker_context(self, latents: Tensor, ops: Arithmetic) -> Context:
        """The contexts of recent voices are kept. Their encoder (0.8 GB at full size) is held a layer at a time."""
        key = (digest(latents.numpy()), ops)
        with self._lock():
            context = self._speakers.pop(key, None)
            if context is None:
                room = KEPT_SPEAKER_TOKENS - len(latents) // self.checkpoint.dit_size.patch
                while self._speakers and sum(len(kept[0].keys) for kept in self._speakers.values()) > room:
                    del self._speakers[next(iter(self._speakers))]
                build = packed_on_use(self._builder(self.checkpoint.dit, Mix(ops)))
                with current_meter().stage("voice"):
                    context = FrameEncoder(Scope(self.checkpoint.dit, ops, build), "speaker")(latents)
            self._speakers[key] = context
            return context

    def modulations(self, times: Sequence[float], ops: Arithmetic) -> dict[float, Tensor]:
        key, size = tuple(times[:-1]), self.checkpoint.dit_size.main

        def load() -> dict[float, Tensor]:
            def compute() -> np.ndarray:
                return modulations(Scope(self.checkpoint.dit, ops), key).numpy().ravel()

            store, shape = (
                self._stored(self.checkpoint.dit, f"modulations:{key}"),
                (len(key), size.blocks, 2, 3, size.width),
            )
            with current_meter().stage("load"), ops.running():
                table = store(ops.version, math.prod(shape), compute) if ops.version else compute()
            return dict(zip(key, torch.tensor(table).view(shape), strict=True))

        with self._lock():
            return _recall(self._schedules, (key, ops), load, KEPT_SCHEDULES)

    def first_pass(self, mix: Mix, key: Hashable, compute: Callable[[], Tensor]) -> Tensor:
        with self._lock():
            return _recall(self.first_passes, (mix, key), compute, KEPT_FIRST_PASSES)

    def unload(self, ops: Arithmetic) -> None:
        with self._lock():
            self._loaded = {key: part for key, part in self._loaded.items() if key[1].ops is not ops}
            self._speakers = {key: kept for key, kept in self._speakers.items() if key[1] is not ops}

    def _scope(self, tensors: Tensors, mix: Mix) -> Scope:
        return Scope(tensors, mix.ops, self._builder(tensors, mix))

    def _builder(self, tensors: Tensors, mix: Mix) -> Builder:
        def build(name: str, recipe: Recipe) -> Layer:
            with current_meter().stage("load"):
                return recipe(mix.for_layer(name).storing(self._stored(tensors, name)))

        return build

    def _stored(self, tensors: Tensors, name: str) -> Store:
        if not isinstance(tensors, TensorFile):  # a benchmark's random weights are not worth gigabytes of disk
            return lambda layout, count, pack: pack()
        return lambda layout, count, pack: self._store.words(f"{tensors.identity}:{name}:{layout}", count, pack)

    def _once(self, name: str, mix: Mix, load: Callable[[], Part]) -> Part:
        with self._lock():
            if (name, mix) not in self._loaded:
                with current_meter().stage("load"), mix.ops.running():
                    part = load()
                self._loaded[name, mix] = part
            return self._loaded[name, mix]


def _recall(kept: dict[Hashable, Part], key: Hashable, make: Callable[[], Part], most: int) -> Part:
    kept[key] = kept.pop(key) if key in kept else make()
    if len(kept) > most:
        del kept[next(iter(kept))]
    return kept[key]
