"""Torch's arithmetic as a GPU needs it: without cuDNN or MIOpen, and with no trust in fused attention."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import torch
from einops import rearrange
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from ..compiling import Compiler
from ..cpu import available_memory
from ..interface import Convolution, ConvWeights, KeyValues
from ..portable import ConvolutionInput, TorchArithmetic

# The fastest first. Each is a type for the products, and whether attention is fused.
WAYS = {
    "fp16": (torch.float16, True),
    "fp16 with plain attention": (torch.float16, False),
    "fp32": (torch.float32, True),
    "fp32 with plain attention": (torch.float32, False),
}
GRAPHS = "fp16 as graphs"  # the first of those, replayed; if it is asked for, it comes before them

# cuDNN's attention is left out: it builds a plan for each new length, which takes longer than a pass.
_FUSED = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
_choosing_attention = threading.Lock()  # `sdpa_kernel` sets flags for the whole process


class PaddedKeyValues(KeyValues):
    """A whole context of a fixed size. `visible` says which of its rows, and then of the queries' own, count."""

    visible: Tensor

    def __new__(cls, keys: Tensor, values: Tensor, visible: Tensor) -> Self:
        padded = super().__new__(cls, keys, values)
        padded.visible = visible
        return padded


class GpuArithmetic(TorchArithmetic):
    is_gpu = True

    def __init__(self, way: str, device: str, *, shares_memory: bool = False, compiler: Compiler | None = None) -> None:
        self.replays_graphs = way == GRAPHS
        dtype, self.fuses_attention = WAYS["fp16" if self.replays_graphs else way]
        super().__init__(dtype, device, compiler=compiler)
        self.way, self.shares_memory = way, shares_memory
        manner = ", graphs" if self.replays_graphs else "" if self.fuses_attention else ", plain attention"
        self.description = f"{self.precision} (torch, GPU{manner})"

    @contextmanager
    def running(self) -> Iterator[None]:
        """Torch picks some kernels by the current GPU, which is the first unless it is told."""
        with super().running(), torch.cuda.device(self.device if self.device.type == "cuda" else -1):
            yield

    def free_bytes(self) -> int:
        """An APU's driver counts memory as free that other programs hold."""
        free = torch.cuda.mem_get_info(self.device)[0]
        return min(free, available_memory()) if self.shares_memory else free

    def convolution(self, conv: ConvWeights) -> Convolution:
        return _ConvolutionAsProduct(self, conv)

    def attend(self, *arguments: Any, **options: Any) -> Tensor:
        """ROCm's fused attention has given zeros, which the residual would hide. As NaN they reach the result."""
        y = super().attend(*arguments, **options)
        return y.where(y.any(dim=-1, keepdim=True), torch.nan) if self.fuses_attention else y

    def _mask(self, context: Sequence[KeyValues], rows: int, window: int | None) -> Tensor | None:
        if context and isinstance(context[0], PaddedKeyValues):
            return context[0].visible[None, None, None]
        return super()._mask(context, rows, window)

    def _attention(self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None) -> Tensor:
        with _choosing_attention, sdpa_kernel(_FUSED if self.fuses_attention else SDPBackend.MATH):
            return super()._attention(queries, keys, values, mask)


class _ConvolutionAsProduct:
    """Lays the rows that the taps see side by side, so that one product sums over all of them."""

    def __init__(self, ops: GpuArithmetic, conv: ConvWeights) -> None:
        self.ops, self.shifts = ops, [tap * conv.dilation for tap in range(conv.shape[1])]
        weight = rearrange(conv.read(), "out taps inp -> out (taps inp)")
        self.weight, self.bias = weight.to(ops.device, ops.dtype, copy=True), ops.keep(conv.bias)
        self.input = ConvolutionInput(ops, conv)

    def __call__(self, x: Tensor, history: Tensor, add_to: Tensor | None = None) -> Tensor:
        padded = self.input(x, history).to(self.ops.dtype)
        seen = torch.cat([padded[shift : shift + len(x)] for shift in self.shifts], dim=1)
        y = self.ops.multiply(seen, self.weight) + self.bias
        return y if add_to is None else y.add_(add_to)
