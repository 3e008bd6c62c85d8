"""A GPU's layers. The steps around a product take longer than the product, so they pass over memory as seldom as they
can: a type changes within a step that is needed anyway, and a result stays in the products' type until it is summed.
"""

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor

from ..interface import RMS_EPS, ConvWeights, Norm
from ..portable import TorchArithmetic, TorchLinear


class GpuLinear(TorchLinear):
    def __call__(
        self, x: Tensor, *, norm: Norm | None = None, add_to: Tensor | None = None, gain: Tensor | None = None
    ) -> Tensor:
        y = x.reshape(-1, x.shape[-1])
        if norm is not None:
            y = F.rms_norm(y.float(), y.shape[1:], norm.gain, RMS_EPS)
            if norm.shift is not None:
                y = torch.add(y, norm.shift, out=torch.empty_like(y, dtype=self.ops.dtype))
        y = self.ops.multiply(y, self.weight)
        if self.swiglu:
            a, b = y.chunk(2, dim=1)
            y = F.silu(a).mul_(b)
        y = y.view(*x.shape[:-1], y.shape[1])
        if self.bias is not None:
            y = y + self.bias
        if add_to is None:
            return y if gain is None else y * gain
        return add_to.float().add_(y) if gain is None else add_to.float().addcmul_(y, gain)


class ConvolutionAsProduct:
    """Lays the rows that the taps see side by side, so that one product sums over all of them."""

    def __init__(self, ops: TorchArithmetic, conv: ConvWeights) -> None:
        self.ops, self.shifts = ops, [tap * conv.dilation for tap in range(conv.shape[1])]
        weight = rearrange(conv.read(), "out taps inp -> out (taps inp)")
        self.weight, self.bias = weight.to(ops.device, ops.dtype, copy=True), ops.keep(conv.bias).to(ops.dtype)
        self.snake = ops.snake_factors(conv)

    def __call__(self, x: Tensor, history: Tensor, add_to: Tensor | None = None) -> Tensor:
        seen = torch.cat([history, x]) if len(history) else x
        if self.snake is not None:
            alpha, inverse = self.snake
            ripple = (seen * alpha).sin_().square_()
            seen = torch.addcmul(seen, ripple, inverse, out=torch.empty_like(seen, dtype=self.ops.dtype))
        if len(self.shifts) > 1:
            seen = seen.to(self.ops.dtype)
            seen = torch.cat([seen[shift : shift + len(x)] for shift in self.shifts], dim=1)
        y = self.ops.multiply(seen, self.weight, self.bias)
        return y if add_to is None else add_to.float().add_(y)
