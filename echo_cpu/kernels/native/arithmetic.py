"""The arithmetic on the native kernels: int16, bf16 or int8 products between fp32 tensors."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

import numpy as np
import torch
from torch import Tensor

from .. import winograd
from ..interface import RMS_EPS, Arithmetic, Convolution, ConvWeights, KeyValues, Linear, LinearWeights, Norm, Store
from ..pointwise import inverse_alpha
from ..sizes import round_up
from ..threads import torch_threads
from . import jobs
from .buffers import Buffers, own_pages
from .jobs import Attention, Heads, Packing, Product, Strided
from .library import Library

COLUMN_UNIT = 32  # as in matrix.h
SWIGLU_RUN = 16  # as in product.h
_TRANSFORMS = torch.cat([winograd.INPUT, winograd.OUTPUT])  # as winograd.h reads them
_buffers = Buffers()


class NativeArithmetic(Arithmetic):
    def __init__(self, library: Library, precision: str, store: Store | None = None) -> None:
        self.library, self.precision, self.store = library, precision, store
        self.description = f"{precision} (native, {library.build})"
        self.version = f"{self.description}:{library.version}"

    def running(self) -> AbstractContextManager[None]:
        # What torch does between two kernels is small. Shared out by OpenMP, it would wait at a barrier for any
        # thread that has lost its core, and then leave its threads spinning beside ours.
        return torch_threads(1)

    def storing(self, store: Store) -> Arithmetic:
        return NativeArithmetic(self.library, self.precision, store)

    def layer(self, weights: LinearWeights) -> Linear:
        out, width = weights.shape
        return _Product(self, (out, 1, width), weights.read, weights.bias, swiglu=weights.swiglu).linear

    def linear(self, *weights: Tensor, bias: Tensor | None = None) -> Linear:
        return self.layer(LinearWeights((sum(map(len, weights)), weights[0].shape[1]), lambda: weights, bias))

    def swiglu(self, w1: Tensor, w3: Tensor) -> Linear:
        return self.layer(LinearWeights((len(w1), w1.shape[1]), lambda: (w1, w3), swiglu=True))

    def convolution(self, conv: ConvWeights) -> Convolution:
        # The other formats have too few bits to spare.
        transformed = self.precision == "int16" and winograd.suits(conv, least_channels=64)
        return _Product(
            self,
            conv.shape,
            lambda: [conv.read()],
            conv.bias,
            dilation=conv.dilation,
            alpha=conv.snake,
            transformed=transformed,
        ).convolve

    def prepare_heads(self, x: Tensor, gain: Tensor | None, rope: Tensor | None, rotated: int) -> Tensor:
        batch, rows, heads, size = x.shape
        job = Heads(rows=batch * rows, heads=heads, head_size=size, eps=RMS_EPS)
        job.x = _strided(x.view(batch * rows, heads, size), (batch * rows, heads, size))
        job.gain = _address(gain, heads * size)
        if rope is not None:
            job.rope, job.positions, job.rotated_heads = _address(rope, rows * size), rows, rotated
        self.library.run("heads", self.precision, job)
        return x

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
        shape = batch, rows, heads, size = queries.shape
        out = _buffers.empty(*shape)
        if len(contexts) != batch:
            raise ValueError(f"expected contexts for a batch of {batch}, not {len(contexts)}")
        job = Attention(rows=rows, heads=heads, head_size=size, window=window or 0)
        for i, context in enumerate(contexts if rows else ()):
            parts = (jobs.KeyValues * (len(context) + 1))()
            for part, (k, v) in zip(parts, context, strict=False):
                if count := k.shape[0]:
                    part.keys, part.values = _strided(k, (count, heads, size)), _strided(v, (count, heads, size))
                    part.rows = count
            own = parts[len(context)]
            own.keys, own.values, own.rows = _strided(keys, shape, i), _strided(values, shape, i), rows
            job.queries, job.out = _strided(queries, shape, i), _strided(out, shape, i)
            if gate is not None:
                job.gate = _strided(gate, shape, i)
            job.parts, job.part_count = parts, len(parts)
            self.library.run("attend", self.precision, job)
        return out.flatten(2)


class _Product:
    """Packed weights of the `shape` [out, taps, in], from the tensors that `read` gives, side by side."""

    def __init__(
        self,
        ops: NativeArithmetic,
        shape: tuple[int, ...],
        read: Callable[[], Sequence[Tensor]],
        bias: Tensor | None = None,
        *,
        swiglu: bool = False,
        dilation: int = 1,
        alpha: Tensor | None = None,
        transformed: bool = False,
    ) -> None:
        self.ops = ops
        self.out_width, taps, self.width = shape
        self.past = (taps - 1) * dilation

        columns = round_up(2 * round_up(self.out_width, SWIGLU_RUN) if swiglu else self.out_width, COLUMN_UNIT)
        self.packed = _packed(ops, (columns, taps, self.width), read, swiglu, transformed)
        self.job = Product(weights=self.packed.ctypes.data, columns=columns, width=self.width, taps=taps)
        self.job.dilation, self.job.swiglu = dilation, swiglu
        self.job.out_width, self.job.eps = self.out_width, RMS_EPS
        if transformed:
            self.job.transforms = _TRANSFORMS.data_ptr()
        # The job holds bare addresses, so these must live as long as it does.
        self.bias = None if bias is None else ops.keep(bias)
        self.alpha = None if alpha is None else ops.keep(alpha)
        self.inverse = None if self.alpha is None else inverse_alpha(self.alpha)
        self.job.bias = _address(self.bias, self.out_width)
        self.job.alpha, self.job.inverse_alpha = (
            _address(self.alpha, self.width),
            _address(self.inverse, self.width),
        )

    def linear(
        self, x: Tensor, *, norm: Norm | None = None, add_to: Tensor | None = None, gain: Tensor | None = None
    ) -> Tensor:
        job = Product.from_buffer_copy(self.job)
        job.gain = _address(gain, self.out_width)
        if norm is not None:
            job.norm_gain, job.norm_shift = _address(norm.gain, self.width), _address(norm.shift, self.width)
        return self._run(job, x, add_to)

    def convolve(self, x: Tensor, history: Tensor, add_to: Tensor | None = None) -> Tensor:
        job = Product.from_buffer_copy(self.job)
        job.history = _address(history, self.past * self.width)
        return self._run(job, x, add_to)

    def _run(self, job: Product, x: Tensor, add_to: Tensor | None) -> Tensor:
        x = x.contiguous()
        out = _buffers.empty(*x.shape[:-1], self.out_width) if add_to is None else add_to.contiguous()
        job.rows, job.add = x.shape[:-1].numel(), add_to is not None
        job.x, job.out = _address(x, job.rows * self.width), _address(out, job.rows * self.out_width)
        if job.rows:
            self.ops.library.run("product", self.ops.precision, job)
        return out


def _packed(
    ops: NativeArithmetic, shape: tuple[int, ...], read: Callable[[], Sequence[Tensor]], swiglu: bool, transformed: bool
) -> np.ndarray:
    columns, taps, width = shape
    if transformed:
        columns, taps = winograd.PLANES * columns, 2
    job = Packing(columns=columns, width=width, taps=taps)
    count = ops.library.packed_words(ops.precision, job)

    def pack() -> np.ndarray:
        sources = list(winograd.transform_weights(read()[0])) if transformed else read()
        job.bf16 = all(source.dtype == torch.bfloat16 for source in sources)
        sources = [(source if job.bf16 else source.float()).contiguous() for source in sources]
        addresses, words = _column_addresses(sources, swiglu), own_pages(count)
        job.sources, job.weights = addresses.ctypes.data, words.ctypes.data
        ops.library.run("pack", ops.precision, job)
        return words

    layout = f"{ops.version}:{winograd.POINTS if transformed else ''}"
    return ops.store(layout, count, pack) if ops.store else pack()


def _column_addresses(weights: list[Tensor], swiglu: bool) -> np.ndarray:
    """Where each packed column comes from (0 for padding): joining and interleaving without a copy."""

    def padded(addresses: np.ndarray, unit: int) -> np.ndarray:
        return np.pad(addresses, (0, -len(addresses) % unit))

    lists = [w.data_ptr() + np.arange(len(w), dtype=np.int64) * w[0].nbytes for w in weights]
    if swiglu:
        return np.stack([padded(addresses, SWIGLU_RUN).reshape(-1, SWIGLU_RUN) for addresses in lists], axis=1).ravel()
    return padded(np.concatenate(lists), COLUMN_UNIT)


# The native code trusts its pointers, so these two check everything that it will assume.
def _address(x: Tensor | None, count: int) -> int | None:
    if x is None:
        return None
    if x.dtype != torch.float32 or not x.is_cpu or not x.is_contiguous() or x.numel() != count:
        raise ValueError(f"expected {count} contiguous fp32 values, not {x.dtype} {tuple(x.shape)}")
    return x.data_ptr()


def _strided(x: Tensor, shape: tuple[int, ...], entry: int = 0) -> Strided:
    """For [rows, heads, size], or for one entry of a batch of those. Indexing the tensor would take much longer."""
    strides = x.stride()
    is_dense = strides[-1] == 1 and (shape[-2] == 1 or strides[-2] == shape[-1])
    if x.dtype != torch.float32 or not x.is_cpu or x.shape != shape or not is_dense:
        raise ValueError(f"expected fp32 {tuple(shape)} with dense rows, not {x.dtype} {tuple(x.shape)}")
    return Strided(data=x.data_ptr() + 4 * entry * strides[0], stride=strides[-3])
