"""torch.cuda's graphs on the CPU, with their rules.

A capture records operators and leaves no results. A replay runs no code of ours: it reads the tensors that the capture
read, as they are now, and every Python value is what it was then.
"""

import inspect
import weakref
from contextlib import contextmanager, nullcontext
from unittest.mock import Mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.weak import WeakIdKeyDictionary

SIGNATURE = inspect.signature(torch.cuda.graph)


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.steps, self.made = [], WeakIdKeyDictionary()

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        if operator is torch.ops.aten._local_scalar_dense.default:
            raise torch.AcceleratorError("operation not permitted when stream is capturing")
        result = operator(*arguments, **(options or {}))
        operands = tree_map_only(torch.Tensor, self._operand, (arguments, options or {}))
        for place, tensor in enumerate(tree_leaves(result)):
            self.made[tensor] = len(self.steps), place
        self.steps.append((operator, operands))
        return result

    def _operand(self, tensor):
        return Operand(self.made.get(tensor), None if tensor in self.made else weakref.ref(tensor))


class Operand:
    """An earlier step's result, by its step and place, or a tensor from outside, which a graph does not keep alive."""

    def __init__(self, made, outside):
        self.made, self.outside = made, outside

    def read(self, results):
        tensor = self.outside() if self.outside else results[self.made[0]][self.made[1]]
        assert tensor is not None, "the graph reads memory that has been freed"
        return tensor


def install(replace, faults, spoil):
    """The fault under "replay" may also be "stale", with which only a graph's first replay does anything."""

    class Graph:
        recorder, replays = None, 0

        def pool(self):
            return (0, 0)

        def replay(self):
            self.replays += 1
            if faults.get("replay") == "stale" and self.replays > 1:
                return
            results = []
            for operator, operands in self.recorder.steps:
                arguments, options = tree_map_only(Operand, lambda operand: operand.read(results), operands)
                results.append(tree_leaves(operator(*arguments, **options)))
            fault = None if faults.get("replay") == "stale" else faults.get("replay")
            self.result.copy_(spoil(results[-1][0], fault))

    @contextmanager
    def capturing(graph, *_, **__):
        spoil(0, faults.get("capture"))
        with Recorder() as graph.recorder:
            yield
        last = len(graph.recorder.steps) - 1, 0
        [graph.result] = (tensor.fill_(torch.nan) for tensor, made in graph.recorder.made.items() if made == last)

    def graph(*arguments, **options):
        SIGNATURE.bind(*arguments, **options)
        return capturing(*arguments)

    replace(torch.cuda, "CUDAGraph", Graph)
    replace(torch.cuda, "graph", graph)
    replace(torch.cuda, "Stream", lambda device: Mock(["wait_stream"]))
    replace(torch.cuda, "current_stream", lambda device: None)
    replace(torch.cuda, "stream", nullcontext)
