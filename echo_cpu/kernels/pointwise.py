"""The steps between a block's products, in plain torch. These are what torch.compile fuses."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .interface import RMS_EPS


def rms_norm(x: Tensor, gain: Tensor, shift: Tensor | None = None) -> Tensor:
    y = F.rms_norm(x, x.shape[-1:], eps=RMS_EPS)
    return y * gain if shift is None else torch.addcmul(shift, y, gain)


def prepare_heads(x: Tensor, gain: Tensor | None, rope: Tensor | None, rotated: int) -> Tensor:
    if gain is not None:
        x = rms_norm(x, gain)
    if rope is None:
        return x
    # Real arithmetic, because Inductor makes no code for complex numbers.
    even, odd = x[:, :, :rotated, 0::2], x[:, :, :rotated, 1::2]
    cos, sin = rope[:, None, :, 0], rope[:, None, :, 1]
    turned = torch.stack([even * cos - odd * sin, even * sin + odd * cos], dim=-1).flatten(-2)
    return torch.cat([turned, x[:, :, rotated:]], dim=2)


def gated(x: Tensor, gate: Tensor) -> Tensor:
    return torch.sigmoid(gate).mul_(x)


def swiglu(a: Tensor, b: Tensor) -> Tensor:
    return F.silu(a.float()).mul_(b)


def inverse_alpha(alpha: Tensor) -> Tensor:
    return 1 / (alpha + 1e-9)


def snake(x: Tensor, alpha: Tensor, inverse: Tensor) -> Tensor:
    return (x * alpha).sin_().square_().mul_(inverse).add_(x)
