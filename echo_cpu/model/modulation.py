"""Everything in the DiT that depends on the time alone."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from .scope import Scope


def modulations(w: Scope, times: Sequence[float]) -> Tensor:
    """[times, blocks, (attention, mlp), (1 + scale, shift, gate), width].

    A schedule needs this once, so its weights (300 MB at full size) are read, used and let go.
    """

    def linear(scope: Scope, name: str, x: Tensor) -> Tensor:
        return scope.linear(name)(x)

    count = w.shape("cond_module.0.weight")[1] // 2
    frequencies = 1000 * torch.exp(-math.log(10_000) * torch.arange(count, dtype=torch.float32) / count)
    angles = torch.tensor(times, dtype=torch.float32)[:, None] * frequencies
    x = torch.cat([angles.cos(), angles.sin()], dim=1)
    x = F.silu(linear(w, "cond_module.0", x))
    x = F.silu(linear(w, "cond_module.2", x))
    shared = dict(zip(("shift", "scale", "gate"), linear(w, "cond_module.4", x).chunk(3, dim=1), strict=True))

    def half_block(adaln: Scope) -> Tensor:
        shift, scale, gate = (
            linear(adaln, f"{part}_up", linear(adaln, f"{part}_down", F.silu(c))) + c for part, c in shared.items()
        )
        return torch.stack([1 + scale, shift, gate.tanh()], dim=1)

    blocks = (w / "blocks").numbered("mlp.w1.weight")
    return torch.stack(
        [torch.stack([half_block(b / "attention_adaln"), half_block(b / "mlp_adaln")], dim=1) for b in blocks],
        dim=1,
    )
