"""Muon for matrices and Adam for the rest, with gradient clipping and loss scaling."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from ..tensors import CUDA, DEVICE


class Optimiser:
    """Moves the parameters into one flat buffer. All state is in tensors, so a step can be captured."""

    def __init__(
        self,
        parameters: Mapping[str, Tensor],
        *,
        decay: float,
        use_muon: Callable[[str], bool] = lambda name: True,
        loss_scale: float = 1.0,
    ) -> None:
        self.parameters = list(parameters.values())
        # The elements from `spare` on stay zero, and pad matrices to a shared shape.
        *starts, spare = 0, *itertools.accumulate(math.ceil(p.numel() / 64) * 64 for p in self.parameters)
        self.flat, self.grad, self.momentum, self.variance, self.gain = torch.zeros(5, spare + 64, device=DEVICE)
        self.grads = []
        alike = defaultdict(list)
        for (name, p), start in zip(parameters.items(), starts, strict=True):
            span = slice(start, start + p.numel())
            p.data = self.flat[span].view_as(p).copy_(p.data)
            self.grads.append(self.grad[span].view_as(p))
            if p.ndim > 1 and min(len(p), p[0].numel()) >= 16 and use_muon(name):
                index = torch.arange(span.start, span.stop).view(len(p), -1)
                index = index.T if len(index) > index.shape[1] else index
                rows, columns = index.shape
                self.gain[span] = 0.2 * columns**0.5  # to the size of Adam's updates
                alike[max(rows, 128), columns > 1024, columns > 256].append(index)
        self.groups = [_stacked(members, rows, spare) for (rows, _, _), members in alike.items()]
        self.decay = decay * (self.gain > 0)
        self.lr, self.steps, self.typical_norm = torch.zeros(3, device=DEVICE)
        self.scale, self.max_scale = torch.tensor(loss_scale, device=DEVICE), loss_scale

    def step(self, loss: Tensor) -> None:
        grads = torch.autograd.grad(loss * self.scale, self.parameters, allow_unused=True, materialize_grads=True)
        with torch.no_grad():
            torch._foreach_copy_(self.grads, [g.contiguous() for g in grads])
            g = self._clipped()
            self.steps += 1
            self.momentum.lerp_(g, 0.06)
            self.variance.mul_(0.99).addcmul_(g, g, value=0.01)
            update = self.momentum / (self.variance / (1 - 0.99**self.steps)).sqrt_().add_(1e-10)
            ahead = g.lerp(self.momentum, 0.94)  # Nesterov's momentum
            for index in self.groups:
                update[index] = _orthogonalised(ahead[index]) * self.gain[index]
            self.flat.addcmul_(update.addcmul_(self.flat, self.decay), self.lr, value=-1)

    def _clipped(self) -> Tensor:
        """The unscaled gradient, at most twice its typical length. Zero if it overflowed."""
        norm, typical = self.grad.norm() / self.scale, self.typical_norm
        finite = norm.isfinite()
        limit = torch.where(typical > 0, 2 * typical, norm)
        typical.copy_(torch.where(finite, 0.49 * limit + 0.02 * norm.minimum(limit), typical))
        self.grad.nan_to_num_(0, 0, 0).mul_(torch.where(finite, (limit / norm).clamp(max=1) / self.scale, 0))
        self.scale.mul_(torch.where(finite, 1.002, 0.5)).clamp_(1, self.max_scale)
        return self.grad


def _stacked(indices: list[Tensor], rows: int, spare: int) -> Tensor:
    stack = torch.full((len(indices), rows, max(rows, *(index.shape[1] for index in indices))), spare)
    for slot, index in zip(stack, indices, strict=True):
        slot[: len(index), : index.shape[1]] = index
    return stack.to(DEVICE)


def _orthogonalised(x: Tensor) -> Tensor:
    """Five Newton-Schulz steps on a stack of wide matrices, with Muon's coefficients."""
    x = (x / (x.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(torch.bfloat16 if CUDA else x.dtype)
    for _ in range(5):
        a = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(a, a, a, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
