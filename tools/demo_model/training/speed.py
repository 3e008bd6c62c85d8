"""Compilation and CUDA graphs. Without them, steps this small leave a GPU mostly idle."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor

from ..tensors import CUDA

Function = TypeVar("Function", bound=Callable[..., Any])
Losses = dict[str, Tensor]
Step = Callable[[], Losses]


def compiled(**options: Any) -> Callable[[Function], Function]:
    def decorate(function: Any) -> Any:
        return torch.compile(function, **options) if CUDA else function

    return decorate


class Speed:
    """Sets this process up for training. Each failed attempt gives up compilation, then graphs."""

    def __init__(self, failures: int) -> None:
        self.compiling, self.graphing = CUDA and failures < 1, CUDA and failures < 2
        self.method = "compiled graphs" if self.compiling else "graphs" if self.graphing else "eager"
        torch.backends.cuda.matmul.allow_tf32 = True
        if CUDA and not self.compiling:
            torch.compiler.set_stance("force_eager")
        self._pool = torch.cuda.graph_pool_handle() if self.graphing else None
        # A graph reads tensors that only its function keeps alive, and a pool dies with its last graph.
        self._captured: list[tuple[Step, torch.cuda.CUDAGraph]] = []

    def graphed(self, step: Step) -> Step:
        """Runs `step` twice and captures it. The result replays it, and returns the same tensors each time."""
        if not self.graphing:
            return step
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            step()
            step()
        torch.cuda.current_stream().wait_stream(stream)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=self._pool):
            losses = step()
        self._captured.append((step, graph))

        def replay() -> Losses:
            graph.replay()
            return losses

        return replay
