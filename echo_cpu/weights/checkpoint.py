"""A model's three files, checked against each other before any of them is loaded."""

import copy
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

import torch

from ..errors import CheckpointError, option
from ..model.codec import Pca
from ..units import FRAME_SAMPLES
from .adapter import AdaptedTensors, Adapter
from .damage import check_values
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
from .locate import locate, model_file
from .pickled import PickledTensors
from .synthetic import RandomTensors
from .tensors import TensorFile, Tensors, some_of

Size = TypeVar("Size")


class Checkpoint:
    def __init__(self, name: str, dit: Tensors, codec: Tensors, pca: Tensors) -> None:
        self.name, self.dit, self.codec = name, dit, codec
        self.description = name  # with its adapter
        self.dit_size = _checked_dit(dit)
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

    def with_adapter(self, adapter: Adapter | None) -> "Checkpoint":
        """Another checkpoint, or this one if there is nothing to add."""
        if adapter is None:
            return self
        adapted = copy.copy(self)
        adapted.dit, adapted.description = AdaptedTensors(self.dit, adapter), f"{self.name} with {adapter.description}"
        adapted.stamps = [*self.stamps, adapted.dit.stamp]
        return adapted if adapter.scale else self


def open_checkpoint(model: str | os.PathLike[str], codec: str | os.PathLike[str] | None = None) -> Checkpoint:
    dit = _open_alone(path) if (path := model_file(model)) else None
    files = locate(model, codec)
    parts = dit or TensorFile(files.dit), TensorFile(files.codec), TensorFile(files.pca)
    checkpoint = Checkpoint(os.fspath(model), *parts)
    for tensors in parts:
        check_values(tensors)
    return checkpoint


def _open_alone(path: Path) -> Tensors:
    """Checked at once, so that nobody downloads the codec for a file of something else."""
    dit = TensorFile(path) if path.suffix.lower() == ".safetensors" else PickledTensors(path)
    _checked_dit(dit)
    return dit


def synthetic(dit: DitSize | None = None, codec: CodecSize | None = None, seed: int = 0) -> Checkpoint:
    """Random weights in the published types, at the published size unless another is given."""
    dit, codec = dit or DitSize(), codec or CodecSize()
    return Checkpoint(
        "synthetic",
        RandomTensors(dit_layout(dit), torch.bfloat16, seed),
        RandomTensors(codec_layout(codec), torch.float32, seed),
        RandomTensors(pca_layout(dit, codec), torch.float32, seed),
    )


def _checked_dit(dit: Tensors) -> DitSize:
    if unmerged := next((name for name in dit.shapes if ".lora_" in name), None):
        raise CheckpointError(
            f"{dit.origin} holds {unmerged}, which is part of an adapter. "
            f"Give the adapter alone as {option('lora')}, or merge it into the model before saving."
        )
    return _checked(dit, "an Echo-TTS model", infer_dit, dit_layout)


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
        raise _not(tensors, what, some_of(faults))


def _not(tensors: Tensors, what: str, cause: str) -> CheckpointError:
    return CheckpointError(f"{tensors.origin} is not {what}: {cause}. Check --model and --codec.")
