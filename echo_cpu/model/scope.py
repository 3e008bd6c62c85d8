"""What the model's parts share: access to weights by name, and rotary positions."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count, takewhile

import torch
from torch import Tensor

from ..kernels.interface import Arithmetic, Convolution, ConvWeights, Linear, Norm

Layer = Callable[..., Tensor]
Recipe = Callable[[Arithmetic], Layer]  # reads a layer's weights into the arithmetic that it is given
Builder = Callable[[str, Recipe], Layer]  # makes the layer of that name: in which arithmetic, and when, is its choice


@dataclass(frozen=True)
class Scope:
    """The tensors under one prefix, and the arithmetic that they are loaded into.

    Every product is made by name through `build`, so that quantising and storing stay outside the model.
    """

    tensors: Mapping[str, Tensor]
    ops: Arithmetic
    build: Builder | None = None
    prefix: str = ""

    def __truediv__(self, name: str | int) -> "Scope":
        return replace(self, prefix=f"{self.prefix}{name}.")

    def __getitem__(self, name: str) -> Tensor:
        return self.tensors[self.prefix + name]

    def __contains__(self, name: str) -> bool:
        return self.prefix + name in self.tensors

    def numbered(self, marker: str, start: int = 0) -> Iterator["Scope"]:
        """The children `start`, `start + 1`, ... for as long as they hold the tensor `marker`."""
        return takewhile(lambda child: marker in child, (self / i for i in count(start)))

    def shape(self, name: str) -> torch.Size:
        """Of a weight, without folding its norm."""
        return self[f"{name}_v" if f"{name}_v" in self else name].shape

    def keep(self, name: str) -> Tensor:
        return self.ops.keep(self[name])

    def norm(self, name: str) -> Norm:
        return Norm(self.keep(f"{name}.weight"))

    def linear(self, *names: str) -> Linear:
        """Several names give one product, with their outputs side by side."""

        def recipe(ops: Arithmetic) -> Layer:
            bias = self.tensors.get(f"{self.prefix}{names[0]}.bias")
            return ops.linear(*(self[f"{name}.weight"] for name in names), bias=bias)

        return self._layer("+".join(names), recipe)

    def mlp(self) -> tuple[Linear, Linear]:
        return self._layer("w1+w3", lambda ops: ops.swiglu(self["w1.weight"], self["w3.weight"])), self.linear("w2")

    def convolution(self, weights: ConvWeights) -> Convolution:
        return self._layer("conv", lambda ops: ops.convolution(weights))

    def _layer(self, name: str, recipe: Recipe) -> Layer:
        return self.build(self.prefix + name, recipe) if self.build else recipe(self.ops)


def packed_on_use(build: Builder) -> Builder:
    """For a model that runs once: each layer is made when it is called, and let go at once."""
    return lambda name, recipe: lambda *arguments, **options: build(name, recipe)(*arguments, **options)


def weight_count(shapes: Mapping[str, tuple[int, ...]], layer: str) -> int:
    """Of a layer with a name such as `blocks.0.mlp.w1+w3`."""
    prefix, dot, parts = layer.rpartition(".")
    names = (f"{prefix}{dot}{part}.weight" for part in parts.split("+"))
    return sum(math.prod(shapes.get(name) or shapes[f"{name}_v"]) for name in names)


def rope_table(positions: Tensor, head_size: int) -> Tensor:
    """[positions, head_size / 2, (cos, sin)], for pairs of neighbouring channels."""
    frequencies = 1 / 10_000 ** (torch.arange(0, head_size, 2, dtype=torch.float32) / head_size)
    angles = positions[:, None] * frequencies
    return torch.stack([angles.cos(), angles.sin()], dim=-1)
