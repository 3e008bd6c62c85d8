"""The Fish S1-DAC codec, with the PCA that turns its codes into the DiT's latents."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ..kernels.threads import thread_count
from ..units import FRAME_SAMPLES, MAX_FRAMES
from .codec_layers import DILATIONS, Conv, ConvNeXt, Layer, ResidualUnit, State, Transformer, run
from .scope import Scope

QUANTISER_WINDOW = 128
ENCODER_WINDOW = 512
# Layers that work at up to four rows a frame hold most weights, and want many rows per visit to them.
SLOW_TILE = 144
# A GPU wants few launches. It takes a whole window through those layers, and this many frames through the others,
# for which the largest convolution of the published model reads 350 MB in fp16.
GPU_TILE = 128


def fast_tile(threads: int) -> int:
    """Layers that work on samples want few frames, to stay in cache, but enough for every thread.

    A multiple of the largest dilation never cuts one of Winograd's groups, so the threads do not change the rounding.
    """
    return max(DILATIONS) * min(8, max(2, threads // 2))


@dataclass(frozen=True)
class Pca:
    components: Tensor  # [latent size, codec width]
    mean: Tensor
    scale: float

    def expand(self, latents: Tensor) -> Tensor:
        return latents / self.scale @ self.components + self.mean


def _stride(w: Scope) -> int:
    """Of a resampling convolution, whose kernel covers two strides."""
    return w.shape("conv.weight")[2] // 2


class Decoder:
    def __init__(self, w: Scope, pca: Pca) -> None:
        self.ops, self.pca = w.ops, pca
        self.slow: list[Layer] = [Transformer(w / "quantizer.post_module", QUANTISER_WINDOW)]
        for stage in (w / "quantizer.upsample").numbered("0.conv.bias"):
            self.slow += [Conv(stage / 0, up=2), ConvNeXt(stage / 1)]
        model = w / "decoder.model"
        self.slow.append(Conv(model / 0))

        self.fast: list[Layer] = []
        stages = [stage / "block" for stage in model.numbered("block.0.alpha", start=1)]
        for stage in stages:
            self.fast.append(Conv(stage / 1, stage["0.alpha"], up=_stride(stage / 1)))
            self.fast += [ResidualUnit(stage / i, d, may_transform=True) for i, d in enumerate(DILATIONS, start=2)]
        self.fast.append(Conv(model / (len(stages) + 2), model[f"{len(stages) + 1}.alpha"]))

    def __call__(self, latents: Tensor, state: State, tile: int | None = None) -> Iterator[Tensor]:
        """Samples for latents [frames, latent size], `tile` frames at a time. `state` carries on a signal."""
        slow_tile, usual = (MAX_FRAMES, GPU_TILE) if self.ops.is_gpu else (SLOW_TILE, fast_tile(thread_count()))
        for start in range(0, len(latents), slow_tile):
            frames = latents[start : start + slow_tile]
            x = run(self.slow, self.pca.expand(frames).to(self.ops.device), state)
            for rows in x.split((tile or usual) * len(x) // len(frames)):
                yield run(self.fast, rows, state)[:, 0].float().tanh().cpu()


class _Codebook:
    """Always in fp32: it costs nothing, and a near tie changes a whole frame."""

    def __init__(self, w: Scope) -> None:
        self.down = w.keep("in_proj.weight")[..., 0], w.keep("in_proj.bias")
        self.up = w.keep("out_proj.weight")[..., 0], w.keep("out_proj.bias")
        self.codes = w.keep("codebook.weight")

    def __call__(self, z: Tensor) -> Tensor:
        nearest = (F.linear(z, *self.down) @ F.normalize(self.codes).T).argmax(dim=1)  # by cosine
        return F.linear(self.codes[nearest], *self.up)


class Encoder:
    def __init__(self, w: Scope, pca: Pca) -> None:
        self.pca = pca
        model = w / "encoder.block"
        self.fast: list[Layer] = [Conv(model / 0)]
        self.slow: list[Layer] = []
        stages = [stage / "block" for stage in model.numbered("block.3.alpha", start=1)]
        for stage in stages:
            self.fast += [ResidualUnit(stage / i, dilation) for i, dilation in enumerate(DILATIONS)]
            self.fast.append(Conv(stage / 4, stage["3.alpha"], down=_stride(stage / 4)))
            if "5.norm.weight" in stage:
                (self.slow if stage is stages[-1] else self.fast).append(Transformer(stage / 5, ENCODER_WINDOW))
        self.slow.append(Conv(model / (len(stages) + 2), model[f"{len(stages) + 1}.alpha"]))

        quantiser = w / "quantizer"
        for stage in (quantiser / "downsample").numbered("0.conv.bias"):
            self.slow += [Conv(stage / 0, down=2), ConvNeXt(stage / 1)]
        self.slow.append(Transformer(quantiser / "pre_module", QUANTISER_WINDOW))
        self.codebooks = [
            _Codebook(book)
            for kind in ("semantic_quantizer", "quantizer")
            for book in (quantiser / kind / "quantizers").numbered("codebook.weight")
        ]

    def __call__(self, samples: Tensor) -> Iterator[Tensor]:
        """Latents [frames, latent size] for a whole number of frames of samples, a tile at a time."""
        state: State = {}
        for part in samples[:, None].split(SLOW_TILE * FRAME_SAMPLES):
            tiles = part.split(fast_tile(thread_count()) * FRAME_SAMPLES)
            x = torch.cat([run(self.fast, tile, state) for tile in tiles])
            z = run(self.slow, x, state)
            quantised = torch.zeros_like(z)
            for codebook in self.codebooks:
                quantised += codebook(z - quantised)
            yield (quantised - self.pca.mean) @ self.pca.components.T * self.pca.scale
