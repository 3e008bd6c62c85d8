"""A model's three files, checked against each other before any of them is loaded."""

import os
from collections.abc import Callable, Mapping
from typing import TypeVar

import torch

from ..errors import CheckpointError
from ..model.codec import Pca
from ..units import FRAME_SAMPLES
from .layout import (
    CodecSize,
    DitSize,
    Shape,
    Shapes,
    codec_layout,
    dit_layout,
    infer_codec,
    infer_dit,
    pca_layout,
)
from .locate import locate
from .synthetic import RandomTensors
from .tensors import TensorFile, Tensors

Size = TypeVar("Size")


class Checkpoint:
    def __init__(self, name: str, dit: Tensors, codec: Tensors, pca: Tensors) -> None:
        self.name, self.dit, self.codec = name, dit, codec
        self.dit_size = _checked(dit, "an Echo-TTS model", infer_dit, dit_layout)
        self.codec_size = _checked(codec, "an S1-DAC codec", infer_codec, codec_layout)
        if self.codec_size.frame_samples() != {FRAME_SAMPLES}:
            raise CheckpointError(f"The codec in {codec.origin} does not have frames of {FRAME_SAMPLES} samples.")
        expected = pca_layout(self.dit_size, self.codec_size)
        if pca.shapes.get("latent_scale") == ():
            expected["latent_scale"] = ()
        _compare(pca, expected, f"the PCA between this model and the codec in {codec.origin}")
        components, mean, scale = (pca[name].to(torch.float32, copy=True) for name in expected)
        self.pca = Pca(components, mean, scale.item())
        self.codec_identity = f"{codec.identity}:{pca.identity}"
        self.stamps = [tensors.stamp for tensors in (dit, codec, pca)]


def open_checkpoint(model: str | os.PathLike[str], codec: str | os.PathLike[str] | None = None) -> Checkpoint:
    return Checkpoint(os.fspath(model), *map(TensorFile, locate(model, codec)))


def synthetic(dit: DitSize | None = None, codec: CodecSize | None = None, seed: int = 0) -> Checkpoint:
    """Random weights in the published types, at the published size unless another is given."""
    dit, codec = dit or DitSize(), codec or CodecSize()
    return Checkpoint(
        "synthetic",
        RandomTensors(dit_layout(dit), torch.bfloat16, seed),
        RandomTensors(codec_layout(codec), torch.float32, seed),
        RandomTensors(pca_layout(dit, codec), torch.float32, seed),
    )


def _checked(
    tensors: Tensors,
    what: str,
    infer: Callable[[Mapping[str, Shape]], Size],
    layout: Callable[[Size], Shapes],
) -> Size:
    try:
        size = infer(tensors.shapes)
        expected = layout(size)
    except KeyError as error:
        raise _not(tensors, what, f"it has no tensor {error.args[0]}") from None
    except (ValueError, IndexError, ZeroDivisionError):
        raise _not(tensors, what, "the tensors that give its dimensions have impossible shapes") from None
    _compare(tensors, expected, what)
    return size


def _compare(tensors: Tensors, expected: Shapes, what: str) -> None:
    faults = [
        f"{name} is {list(tensors.shapes[name])}, not {list(shape)}" if name in tensors.shapes else f"{name} is missing"
        for name, shape in expected.items()
        if tensors.shapes.get(name) != shape
    ]
    # A tensor that nothing would read belongs to some other architecture, which would run wrongly.
    faults += [f"{name} is unknown" for name in tensors.shapes if name not in expected and "_latent." not in name]
    if faults:
        raise _not(tensors, what, "; ".join(faults[:4]) + (f"; and {len(faults) - 4} more" if faults[4:] else ""))


def _not(tensors: Tensors, what: str, cause: str) -> CheckpointError:
    return CheckpointError(f"{tensors.origin} is not {what}: {cause}. Check --model and --codec.")
