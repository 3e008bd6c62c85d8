"""Random weights with outliers of the size reported for the published model.

There, the outputs of blocks 20 to 23 reach about 190 and the last block's keys about 510, and in a port of
the same architecture the outliers enter through a few hidden units of the MLP. Plain random weights, and
the demo model's, have none, and would flatter int8.
"""

import torch
from torch import Tensor

from echo_cpu.weights.checkpoint import Checkpoint, synthetic
from echo_cpu.weights.layout import DitSize, dit_layout
from echo_cpu.weights.synthetic import RandomTensors

LOUD_BLOCKS = 4  # the last ones
LOUD_UNITS = [3, 41, 77, 150]  # of the MLP
LOUD_CHANNELS = [5, 60, 99]  # of the residual stream
UNIT_GAIN, CHANNEL_GAIN, KEY_GAIN = 8.0, 81.0, 145.0


class _WithOutliers(RandomTensors):
    def __init__(self, size: DitSize) -> None:
        super().__init__(dit_layout(size), torch.bfloat16)
        self.blocks, self.identity = size.main.blocks, f"outliers:{self.identity}"

    def read(self, name: str) -> Tensor:
        values = super().read(name)
        if not name.startswith("blocks."):
            return values
        _, block, part = name.split(".", 2)
        if int(block) >= self.blocks - LOUD_BLOCKS:
            if part in ("mlp.w1.weight", "mlp.w3.weight"):
                values[LOUD_UNITS] *= UNIT_GAIN
            elif part == "mlp.w2.weight":
                values[LOUD_CHANNELS] *= CHANNEL_GAIN
        if int(block) == self.blocks - 1 and part == "attention.k_norm.weight":
            values[:, 7] *= KEY_GAIN
        return values


def with_outliers(size: DitSize | None = None) -> Checkpoint:
    checkpoint = synthetic(size)
    checkpoint.dit = _WithOutliers(checkpoint.dit_size)
    return checkpoint
