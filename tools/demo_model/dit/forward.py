"""A faster equivalent of upstream's forward pass, run on upstream's modules."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..tensors import arange
from ..upstream import CONFIG, Module
from . import layers
from .layers import HALF, as_bias, attend, linear, rms, rotate, rotation

PATCH = CONFIG["echo"]["speaker_patch_size"]  # frames to a token of a reference or a prefix
ALIGNED = {0: 0, 1: 1, 3: 0, 5: 1}  # block: the (rotated) head taught to look at the byte being spoken
PHONE_BLOCK = 4


class Context(NamedTuple):
    text: Tensor
    speaker: Tensor
    prefix: Tensor | None
    mask: Tensor  # [batch, keys]: own frames, text, speaker, prefix


class Output(NamedTuple):
    velocity: Tensor
    middle: Tensor  # after PHONE_BLOCK
    queries: Tensor  # of the ALIGNED heads: [4, batch, frames, 64]
    keys: Tensor


def encode_text(dit: Module, text: Tensor, mask: Tensor) -> Tensor:
    return _encode(dit.text_encoder, dit.text_norm, dit.text_encoder.text_embedding(text), as_bias(mask))


def encode_latents(encoder: Module, norm: Module, latents: Tensor) -> Tensor:
    patches = latents.reshape(len(latents), -1, PATCH * latents.shape[2])
    with torch.compiler.set_stance("force_eager"):  # too small to repay compiling
        return _encode(encoder, norm, encoder.in_proj(patches) / 6, None)


def forward(dit: Module, x: Tensor, t: Tensor, positions: Tensor, context: Context) -> Output:
    # A copy, not a view, so that the first block takes the same compiled code as the others.
    x = dit.in_proj(x).clone()
    turn, bias = rotation(positions), as_bias(context.mask)
    queries, keys = [], []
    for i, (block, modulation) in enumerate(zip(dit.blocks, _modulations(dit, t), strict=True)):
        q, k, v, gate = layers.block_before(block, x, modulation, turn)
        pairs = [(k, v), *_keys_and_values(block.attention, context)]
        k, v = (torch.cat(parts, 1) for parts in zip(*pairs, strict=True))
        x = layers.block_after(block, x, modulation, attend(q, k, v, bias), gate)
        if i in ALIGNED:
            queries.append(q[:, :, ALIGNED[i]])
            keys.append(k[:, :, ALIGNED[i]])
        if i == PHONE_BLOCK:
            middle = x
    velocity = dit.out_proj(F.rms_norm(x, [x.shape[-1]], dit.out_norm.weight, 1e-5))
    return Output(velocity, middle, torch.stack(queries), torch.stack(keys))


def _encode(encoder: Module, norm: Module, x: Tensor, bias: Tensor | None) -> Tensor:
    turn = rotation(arange(x.shape[1])[None])
    for block in encoder.blocks:
        q, k, v, gate = layers.encoder_before(block, x, turn)
        x = layers.encoder_after(block, x, attend(q, k, v, bias), gate)
    return (rms(x) * norm.weight).to(HALF)


def _keys_and_values(attention: Module, context: Context) -> list[tuple[Tensor, Tensor]]:
    k_weight = attention.k_norm.weight
    pairs = [
        layers.split_context(linear(context.text, attention.wk_text, attention.wv_text), k_weight),
        layers.split_context(linear(context.speaker, attention.wk_speaker, attention.wv_speaker), k_weight),
    ]
    if context.prefix is not None:
        both = linear(context.prefix, attention.wk_latent, attention.wv_latent)
        k, v = both.unflatten(-1, (2, -1, 64)).unbind(2)
        starts = rotation(PATCH * arange(k.shape[1])[None])
        pairs.append((rotate(rms(k) * k_weight, starts, True).to(HALF), v))
    return pairs


def _modulations(dit: Module, t: Tensor) -> tuple[Tensor, ...]:
    """Shift, scale and gate of every AdaLN at once, as one [6, batch, 1, width] tensor for each block."""
    half = dit.timestep_embed_size // 2
    angles = t[:, None] * 1000 * 10000 ** -(arange(half) / half)
    cond = dit.cond_module(torch.cat([angles.cos(), angles.sin()], -1)).view(len(t), 3, -1).transpose(0, 1)
    cond = cond.repeat(2 * len(dit.blocks), 1, 1)
    pairs = [
        (getattr(adaln, f"{part}_down"), getattr(adaln, f"{part}_up"))
        for block in dit.blocks
        for adaln in (block.attention_adaln, block.mlp_adaln)
        for part in ("shift", "scale", "gate")
    ]
    down = torch.stack([layer.weight for layer, _ in pairs])
    up = torch.stack([layer.weight for _, layer in pairs])
    bias = torch.stack([layer.bias for _, layer in pairs])
    return (F.silu(cond) @ down.mT @ up.mT + bias[:, None] + cond)[:, :, None].split(6)
