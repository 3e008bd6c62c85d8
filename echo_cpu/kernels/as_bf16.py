"""Rounds to bf16 wherever upstream's code does when it runs in bf16, to measure the error that it makes.

Upstream holds every tensor in bf16, the residual stream too. Its products and its softmax add up in fp32, for which a
more precise arithmetic stands in here. Where upstream's rounding is in doubt none is done, so that
the error is not overstated.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from .interface import Arithmetic, Convolution, ConvWeights, KeyValues, Linear, Norm
from .pointwise import inverse_alpha, rms_norm


def rounded(x: Tensor) -> Tensor:
    return x.bfloat16().float()


class AsBf16(Arithmetic):
    precision = "bf16"

    def __init__(self, precise: Arithmetic) -> None:
        self.precise, self.description = precise, f"upstream's bf16, on {precise.description}"

    def linear(self, *weights: Tensor, bias: Tensor | None = None) -> Linear:
        layer = self.precise.linear(*(weight.bfloat16() for weight in weights), bias=bias)
        return _unfused(lambda x: layer(x).bfloat16())

    def swiglu(self, w1: Tensor, w3: Tensor) -> Linear:
        layer = self.precise.linear(w1.bfloat16(), w3.bfloat16())

        def product(x: Tensor) -> Tensor:
            a, b = layer(x).bfloat16().chunk(2, dim=-1)
            return F.silu(a) * b

        return _unfused(product)

    def convolution(self, conv: ConvWeights) -> Convolution:
        layer = self.precise.convolution(replace(conv, read=lambda: conv.read().bfloat16(), snake=None))

        def snake(x: Tensor) -> Tensor:
            if conv.snake is None:
                return rounded(x)
            x, alpha = x.bfloat16(), conv.snake.bfloat16()
            return (x + inverse_alpha(alpha) * torch.sin(alpha * x).square()).float()

        def convolve(x: Tensor, history: Tensor, add_to: Tensor | None = None) -> Tensor:
            y = rounded(layer(snake(x), snake(history)))
            return y if add_to is None else rounded(y + add_to)

        return convolve

    def prepare_heads(self, x: Tensor, gain: Tensor | None, rope: Tensor | None, rotated: int) -> Tensor:
        x = rounded(self.precise.prepare_heads(x, gain, None, 0))
        return rounded(self.precise.prepare_heads(x, None, rope, rotated))

    def attend(
        self,
        queries: Tensor,
        keys: Tensor,
        values: Tensor,
        contexts: Sequence[Sequence[KeyValues]],
        *,
        gate: Tensor | None = None,
        window: int | None = None,
    ) -> Tensor:
        y = self.precise.attend(queries, keys, values, contexts, window=window).bfloat16()
        return (y if gate is None else y * gate.flatten(2).bfloat16().sigmoid()).float()


def _unfused(product: Callable[[Tensor], Tensor]) -> Linear:
    """`product` gives bf16, in which torch then rounds after each step."""

    def layer(
        x: Tensor, *, norm: Norm | None = None, add_to: Tensor | None = None, gain: Tensor | None = None
    ) -> Tensor:
        y = product(rounded(x if norm is None else rms_norm(x, *norm)))
        if gain is not None:
            y = y * gain.bfloat16()
        return (y if add_to is None else y + add_to.bfloat16()).float()

    return layer
