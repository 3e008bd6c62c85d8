"""Random adapters in the layout of CoreBedtime/echo-tts, for the tests and the measurements."""

import re
from pathlib import Path

import torch

from echo_cpu.weights.layout import Shapes

USUAL_LAYERS = r"blocks\.\d+\.(attention\.(w[qkvo]|w[kv]_text)|mlp\.w[123])"  # those that its notebook trains


def write_adapter(
    path: Path, shapes: Shapes, layers: str = USUAL_LAYERS, *, rank: int = 4, strength: float = 0.2, seed: int = 0
) -> Path:
    """It changes each weight by about `strength` times the size of a random one."""
    generator, state, alpha = torch.Generator().manual_seed(seed), {}, 1.5 * rank
    for name, shape in shapes.items():
        if re.fullmatch(layers, layer := name.removesuffix(".weight")):
            state[f"{layer}.lora_A"] = torch.randn(rank, shape[1], generator=generator) / shape[1] ** 0.5
            state[f"{layer}.lora_B"] = torch.randn(shape[0], rank, generator=generator) * strength * rank**0.5 / alpha
    torch.save({"lora_state_dict": state, "config": {"rank": rank, "alpha": alpha, "epoch": 3, "val_loss": 0.5}}, path)
    return path
