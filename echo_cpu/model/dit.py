"""The flow-matching transformer: from noisy latents and their contexts to a velocity."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..kernels.interface import KeyValues, Norm
from .attention import Attention
from .encoders import Context
from .scope import Scope, rope_table


class _Block:
    def __init__(self, w: Scope) -> None:
        self.attention = Attention(w / "attention", rotate_half=True)
        self.up, self.down = (w / "mlp").mlp()

    def __call__(self, x: Tensor, modulation: Tensor, rope: Tensor, contexts: Sequence[Sequence[KeyValues]]) -> Tensor:
        scale, shift, gate = modulation[0]
        x = self.attention(x, Norm(scale, shift), rope, contexts, gain=gate)
        scale, shift, gate = modulation[1]
        return self.down(self.up(x, norm=Norm(scale, shift)), add_to=x, gain=gate)


class Dit:
    def __init__(self, w: Scope) -> None:
        self.ops = w.ops
        self.in_proj, self.out_proj = w.linear("in_proj"), w.linear("out_proj")
        self.out_norm = w.norm("out_norm")
        self.blocks = [_Block(block) for block in (w / "blocks").numbered("mlp.w1.weight")]
        self.head_size = self.blocks[0].attention.head_size

    def __call__(
        self, latents: Tensor, modulation: Tensor, branches: Sequence[Sequence[Context]], start: int = 0
    ) -> Tensor:
        """One velocity per guidance branch, on the CPU: [branches, frames, latent size].

        A branch is the contexts that it sees. `latents` [frames, latent size] begin at frame `start`, and
        `modulation` is one time's entry of `modulations`.
        """
        rope = self.ops.keep(rope_table(torch.arange(start, start + len(latents)), self.head_size))
        return self.velocities(self.ops.keep(latents), modulation.to(self.ops.device), rope, branches).cpu()

    def velocities(
        self, latents: Tensor, modulation: Tensor, rope: Tensor, branches: Sequence[Sequence[Context]]
    ) -> Tensor:
        """The part of a pass that runs wholly on the device."""
        x = self.in_proj(latents.expand(len(branches), -1, -1))
        for i, block in enumerate(self.blocks):
            x = block(x, modulation[i], rope, [[context[i] for context in branch] for branch in branches])
        return self.out_proj(x, norm=self.out_norm)
