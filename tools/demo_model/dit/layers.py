"""The parts of a block on either side of its attention, compiled once for all blocks and shapes."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from ..tensors import CUDA, arange
from ..training.speed import compiled
from ..upstream import Module

HALF = torch.bfloat16 if CUDA else torch.float32
# Heads are 64 wide. That is written out below, so that the compiler cannot take it for a dynamic size.
FREQUENCIES = 10000 ** -(arange(32) / 32)

Projections = tuple[Tensor, Tensor, Tensor, Tensor]  # q, k, v: [batch, length, heads, 64]; the gate


def rms(x: Tensor) -> Tensor:
    x = x.float()
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-5)


def rotation(positions: Tensor) -> Tensor:
    """RoPE's cosines and sines: [batch, length, 1, 32, 2]."""
    angles = positions[..., None, None] * FREQUENCIES
    return torch.stack([angles.cos(), angles.sin()], -1)


def rotate(x: Tensor, turn: Tensor, half_the_heads: bool) -> Tensor:
    pairs = x.unflatten(-1, (32, 2))
    cos, sin = turn.unbind(-1)
    if half_the_heads:
        first = torch.arange(x.shape[2], device=x.device)[:, None] < x.shape[2] // 2
        cos, sin = torch.where(first, cos, 1), torch.where(first, sin, 0)
    a, b = pairs.unbind(-1)
    return torch.stack([a * cos - b * sin, a * sin + b * cos], -1).flatten(-2)


def linear(x: Tensor, *layers: Module) -> Tensor:
    """Several layers as one product."""
    return F.linear(x.to(HALF), torch.cat([layer.weight for layer in layers]).to(HALF))


def as_bias(mask: Tensor) -> Tensor:
    return torch.zeros_like(mask, dtype=HALF).masked_fill(~mask, -1e4)[:, None, None]


def attend(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None) -> Tensor:
    """Causal, unless there is a bias."""
    backend = SDPBackend.EFFICIENT_ATTENTION if bias is None else SDPBackend.CUDNN_ATTENTION
    q, k, v = (x.transpose(1, 2) for x in (q, k, v))
    with sdpa_kernel(backend if CUDA else SDPBackend.MATH):
        mixed = F.scaled_dot_product_attention(q, k, v, bias, is_causal=bias is None)
    return mixed.transpose(1, 2).flatten(2)


@compiled(dynamic=True)
def encoder_before(block: Module, x: Tensor, turn: Tensor) -> Projections:
    return _project(block.attention, rms(x) * block.attention_norm.weight, turn, False)


@compiled(dynamic=True)
def encoder_after(block: Module, x: Tensor, mixed: Tensor, gate: Tensor) -> Tensor:
    x = x + linear(mixed * gate.sigmoid(), block.attention.wo)
    return x + _feed_forward(block.mlp, rms(x) * block.mlp_norm.weight)


@compiled(dynamic=True)
def block_before(block: Module, x: Tensor, modulation: Tensor, turn: Tensor) -> Projections:
    """`modulation` is the shift, scale and gate of the attention, then those of the MLP."""
    return _project(block.attention, rms(x) * (1 + modulation[1]) + modulation[0], turn, True)


@compiled(dynamic=True)
def block_after(block: Module, x: Tensor, modulation: Tensor, mixed: Tensor, gate: Tensor) -> Tensor:
    x = x + modulation[2].tanh() * linear(mixed * gate.sigmoid(), block.attention.wo)
    return x + modulation[5].tanh() * _feed_forward(block.mlp, rms(x) * (1 + modulation[4]) + modulation[3])


@compiled(dynamic=True)
def split_context(both: Tensor, k_weight: Tensor) -> tuple[Tensor, Tensor]:
    k, v = both.unflatten(-1, (2, -1, 64)).unbind(2)
    return (rms(k) * k_weight).to(HALF), v.contiguous()


def _project(attention: Module, x: Tensor, turn: Tensor, half_the_heads: bool) -> Projections:
    joined = linear(x, attention.wq, attention.wk, attention.wv, attention.gate)
    q, k, v, gate = joined.unflatten(-1, (4, -1, 64)).unbind(2)
    q = rotate(rms(q) * attention.q_norm.weight, turn, half_the_heads)
    k = rotate(rms(k) * attention.k_norm.weight, turn, half_the_heads)
    return q.to(HALF), k.to(HALF), v.contiguous(), gate.flatten(2).contiguous()


def _feed_forward(mlp: Module, x: Tensor) -> Tensor:
    a, b = linear(x, mlp.w1, mlp.w3).chunk(2, -1)
    return linear(F.silu(a) * b, mlp.w2)
