"""Records a function's launches once and replays them, through the API that CUDA and ROCm share."""

import threading
import weakref
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..interface import KeyValues
from ..portable import TorchArithmetic
from ..selfcheck import GPU_FLOOR_DB, snr_db
from .arithmetic import GpuArithmetic, PaddedKeyValues, padding_mask

KEPT_GRAPHS = 96  # each holds 2 MB of inputs at full size

# A process can make one capture at a time, and ROCm is reported to abort if a graph is destroyed meanwhile.
_capturing = threading.Lock()


class _Graph(NamedTuple):
    launches: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    result: Tensor


_Kept = dict[tuple[torch.Size, ...], _Graph]
_discarded: list[_Graph] = []


def _discard(graphs: _Kept) -> None:
    """Destroy them now, or after the capture under way. It must not wait: a garbage collection can call it in one."""
    _discarded.extend(graphs.values())
    graphs.clear()
    if _capturing.acquire(blocking=False):
        try:
            _discarded.clear()
        finally:
            _capturing.release()


class Graphs:
    """The graphs of one function, one for each shape of its inputs. They share memory, so only one may run at a time.

    A graph holds addresses. Whatever else the function reads must stay where it is, and may change only in place.
    """

    def __init__(self, device: torch.device) -> None:
        self.device, self.captures = device, 0
        self._stream = torch.cuda.Stream(device)
        self._kept: _Kept = {}  # the least recently used first
        weakref.finalize(self, _discard, self._kept)

    def __call__(self, function: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        """function(*inputs), from the CPU and back to it."""
        key = tuple(x.shape for x in inputs)
        graph = self._kept[key] = self._kept.pop(key) if key in self._kept else self._capture(function, inputs)
        if len(self._kept) > KEPT_GRAPHS:
            with _capturing:
                del self._kept[next(iter(self._kept))]
        for place, x in zip(graph.inputs, inputs, strict=True):
            place.copy_(x)
        graph.launches.replay()
        return graph.result.to("cpu", copy=True)

    def _capture(self, function: Callable[..., Tensor], inputs: Sequence[Tensor]) -> _Graph:
        places, launches = [x.to(self.device, copy=True) for x in inputs], torch.cuda.CUDAGraph()
        pool = next((graph.launches.pool() for graph in self._kept.values()), None)
        self._stream.wait_stream(torch.cuda.current_stream(self.device))
        # `torch.cuda.graph` selects the stream too, but leaves it selected if the capture fails.
        with _capturing, torch.cuda.stream(self._stream):
            function(*places)  # libraries set themselves up on first use, which cannot be recorded
            # Other threads go on decoding, which by default would spoil the capture.
            with torch.cuda.graph(launches, pool, self._stream, capture_error_mode="thread_local"):
                result = function(*places)
        _discard({})
        self.captures += 1
        return _Graph(launches, places, result)


def passes_replay_check(ops: GpuArithmetic) -> bool:
    """Holds a product and padded attention to the CPU's, on the inputs of the capture and then on others."""
    generator, exact = torch.Generator().manual_seed(0), TorchArithmetic()
    weight = torch.randn(3 * 256, 256, generator=generator) / 16

    def split(x: Tensor) -> Sequence[Tensor]:
        return x.unflatten(-1, (3, 2, 128)).unbind(2)

    def padded(x: Tensor, context: Tensor, visible: Tensor) -> Tensor:
        q, k, v = split(layer(x))
        return ops.attend(q, k, v, [[PaddedKeyValues(context[0], context[1], padding_mask(visible))]])

    with ops.running():
        layer, graphs, decibels = ops.linear(weight), Graphs(ops.device), []
        for before, rows in ((50, 40), (9, 64)):
            x, context = torch.randn(1, 64, 256, generator=generator), torch.randn(2, 64, 2, 128, generator=generator)
            q, k, v = split(exact.linear(weight)(x[:, :rows]))
            expected = exact.attend(q, k, v, [[KeyValues(*context[:, :before])]])
            visible = torch.cat([torch.arange(64) < before, torch.arange(64) < rows])
            decibels.append(snr_db(expected, graphs(padded, x, context, visible)[:, :rows]))
    return all(db >= GPU_FLOOR_DB for db in decibels)
