"""The device, random draws on it, and tensors to and from the work folder.

No draw reads a value back from the device, so all of them can be captured in a CUDA graph.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor

from .speech.shards import voice_of
from .work import Kind, Work, replacing

CUDA = torch.cuda.is_available()
DEVICE = "cuda" if CUDA else "cpu"


def arange(n: int) -> Tensor:
    return torch.arange(n, device=DEVICE)


def rand(*shape: int) -> Tensor:
    return torch.rand(*shape, device=DEVICE)


def randn(*shape: int) -> Tensor:
    return torch.randn(*shape, device=DEVICE)


def uniform(low: float | Tensor, high: float | Tensor, *shape: int) -> Tensor:
    return low + (high - low) * rand(*shape)


def chance(p: float, *shape: int) -> Tensor:
    return rand(*shape) < p


def randint(high: int | Tensor, n: int) -> Tensor:
    """Like torch.randint, but the bound may be a tensor."""
    return (torch.rand(n, device=DEVICE, dtype=torch.float64) * high).long()


def constant(value: object) -> Tensor:
    return torch.as_tensor(value).float().to(DEVICE)


def save(tensors: Mapping[str, Tensor], path: Path, metadata: dict[str, str] | None = None) -> None:
    copies = {name: value.detach().to("cpu", copy=True).contiguous() for name, value in tensors.items()}
    with replacing(path) as partial:
        save_file(copies, partial, metadata)


class Shards:
    """The first `limit` shards joined, one voice after another. Waits until they are made."""

    def __init__(self, work: Work, kind: Kind, limit: int | None = None) -> None:
        seeds = sorted(work.wait_for_shards(kind, limit), key=lambda seed: (voice_of(seed), str(seed)))
        self.paths = [work.shard(kind, seed) for seed in seeds]

    def __getitem__(self, column: str) -> Tensor:
        parts = []
        for path in self.paths:
            with np.load(path) as shard:
                parts.append(torch.from_numpy(shard[column]).to(DEVICE))
        return torch.cat(parts)

    def frame_voices(self) -> Tensor:
        frames, _, voices = self["sizes"].unbind(1)
        return voices.repeat_interleave(frames)
