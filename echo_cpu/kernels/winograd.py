"""Winograd's minimal filtering (Toom-Cook), for the decoder's convolutions of seven taps.

F(4, 4) gets four outputs of a four-tap filter from seven products: OUTPUT @ ((FILTER @ taps) * (INPUT @ inputs)).
Seven taps are two such filters, the second a group later and with a zero at its end. They share both transforms of
the signal, so four outputs take 13 products instead of 28.
"""

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor

from .interface import ConvWeights

TAPS, GROUP, PLANES = 7, 4, 7
# With infinity as the seventh. Of the symmetric sets on a coarse grid, this magnifies rounding errors least: 9.4 dB.
# native/winograd.h relies on the pairs.
POINTS = (1 / 3, -1 / 3, 0.8, -0.8, 2, -2)


def _evaluation(terms: int) -> Tensor:
    """From a polynomial's coefficients to its values at the points."""
    finite = torch.tensor(POINTS, dtype=torch.float64)[:, None] ** torch.arange(terms)
    return torch.cat([finite, torch.eye(terms, dtype=torch.float64)[-1:]])


INPUT = _evaluation(PLANES).inverse().T.float().contiguous()
FILTER = _evaluation(GROUP).float()
OUTPUT = FILTER.T.contiguous()


def suits(conv: ConvWeights, least_channels: int) -> bool:
    """Whether it has the form of the decoder's layers, and the channels for its products to outweigh the transforms."""
    out, taps, width = conv.shape
    whole = out % 32 == 0 and width % 32 == 0 and min(out, width) >= least_channels
    return conv.may_transform and conv.snake is not None and taps == TAPS and whole


def transform_weights(weight: Tensor) -> Tensor:
    """From [out, taps, in] to [point, out, 2 taps, in]."""
    halves = rearrange(F.pad(weight.float(), (0, 0, 0, 1)), "out (half tap) inp -> out half tap inp", half=2)
    return torch.einsum("pk,ohki->pohi", FILTER, halves)


def convolve(x: Tensor, weights: Tensor, dilation: int) -> Tensor:
    """In plain torch, for x [rows, in] with its history, and transformed weights as [point, 2 taps, in, out]."""
    rows, step = len(x) - (TAPS - 1) * dilation, GROUP * dilation
    groups = -(-rows // step)
    x = F.pad(x, (0, 0, 0, (groups + 2) * step - len(x)))
    windows = x.view(-1, dilation * x.shape[1]).unfold(0, PLANES, GROUP).mT  # [group, point, dilation * in]
    points = rearrange(INPUT @ windows, "group point (phase inp) -> point (group phase) inp", phase=dilation)
    sums = points[:, :-dilation] @ weights[:, 0]
    sums[:-1].baddbmm_(points[:-1, dilation:], weights[:-1, 1])
    outputs = OUTPUT @ rearrange(sums, "point (group phase) out -> group point (phase out)", phase=dilation)
    return rearrange(outputs, "group place (phase out) -> (group place phase) out", phase=dilation)[:rows]
