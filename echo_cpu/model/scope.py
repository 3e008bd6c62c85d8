"""What the model's parts share: access to weights by name, and rotary positions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count, takewhile

import torch
from torch import Tensor

from ..kernels.interface import Arithmetic, Linear, Norm


@dataclass(frozen=True)
class Scope:
    """The tensors under one prefix, and the arithmetic that they are loaded into."""

    tensors: Mapping[str, Tensor]
    ops: Arithmetic
    prefix: str = ""

    def __truediv__(self, name: str | int) -> "Scope":
        return Scope(self.tensors, self.ops, f"{self.prefix}{name}.")

    def __getitem__(self, name: str) -> Tensor:
        return self.tensors[self.prefix + name]

    def __contains__(self, name: str) -> bool:
        return self.prefix + name in self.tensors

    @property
    def precise(self) -> "Scope":
        return Scope(self.tensors, self.ops.precise, self.prefix)

    def numbered(self, marker: str, start: int = 0) -> Iterator["Scope"]:
        """The children `start`, `start + 1`, ... for as long as they hold the tensor `marker`."""
        return takewhile(lambda child: marker in child, (self / i for i in count(start)))

    def keep(self, name: str) -> Tensor:
        return self.ops.keep(self[name])

    def norm(self, name: str) -> Norm:
        return Norm(self.keep(f"{name}.weight"))

    def linear(self, *names: str) -> Linear:
        """Several names give one product, with their outputs side by side."""
        bias = self.tensors.get(f"{self.prefix}{names[0]}.bias")
        return self.ops.linear(*(self[f"{name}.weight"] for name in names), bias=bias)

    def mlp(self) -> tuple[Linear, Linear]:
        return self.ops.swiglu(self["w1.weight"], self["w3.weight"]), self.linear("w2")


def rope_table(positions: Tensor, head_size: int) -> Tensor:
    """[positions, head_size / 2, (cos, sin)], for pairs of neighbouring channels."""
    frequencies = 1 / 10_000 ** (torch.arange(0, head_size, 2, dtype=torch.float32) / head_size)
    angles = positions[:, None] * frequencies
    return torch.stack([angles.cos(), angles.sin()], dim=-1)
