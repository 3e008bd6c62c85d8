"""The DiT's passes as a GPU's graphs. They are padded to a few fixed shapes, so that a book needs few captures."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ..kernels.gpu.arithmetic import PaddedKeyValues, padding_mask
from ..kernels.gpu.graphs import Graphs
from ..kernels.selfcheck import GPU_FLOOR_DB, snr_db
from ..kernels.sizes import round_up
from ..model.dit import Dit
from ..model.encoders import Context
from ..model.scope import Scope, rope_table
from .locks import ProcessLock

FRAME_STEP, ROW_STEP = 64, 256
LEAST_ROWS = 1024  # hold any text with a voice of 30 s, in 200 MB at full size


class ReplayedDit(Dit):
    """A pass's contexts lie end to end in one place, and a mask shows each branch its own.

    The padding depends on the pass alone, so a result does not depend on what ran before it.
    """

    def __init__(self, w: Scope) -> None:
        super().__init__(w)
        self._lock = ProcessLock()
        self._held: list[Context] = []  # kept alive, so that no other context can take one's `id`
        self._make_room(LEAST_ROWS)

    def __call__(
        self, latents: Tensor, modulation: Tensor, branches: Sequence[Sequence[Context]], start: int = 0
    ) -> Tensor:
        contexts = list({id(context): context for branch in branches for context in branch}.values())
        frames = round_up(len(latents), FRAME_STEP)
        padded = F.pad(latents, (0, 0, 0, frames - len(latents)))
        rope = rope_table(torch.arange(start, start + frames), self.head_size)
        masks = [torch.cat([_seen_by(branch, contexts), torch.arange(frames) < len(latents)]) for branch in branches]
        with self._lock():
            self._hold(contexts)
            captures = self.graphs.captures
            v = self.graphs(self._padded_pass, padded, modulation, rope, *masks)[:, : len(latents)]
            is_new = self.graphs.captures > captures
        if is_new and not snr_db(super().__call__(latents, modulation, branches, start), v) >= GPU_FLOOR_DB:
            raise RuntimeError("a graph's result is not that of the plain pass")
        return v

    def _padded_pass(self, latents: Tensor, modulation: Tensor, rope: Tensor, *masks: Tensor) -> Tensor:
        def context(visible: Tensor) -> Context:
            mask = padding_mask(visible)
            return [
                PaddedKeyValues(keys, values, mask) for keys, values in self._rows[:, :, : len(mask) - len(latents)]
            ]

        return self.velocities(latents, modulation, rope, [[context(mask)] for mask in masks])

    def _hold(self, contexts: list[Context]) -> None:
        """Copy them to where the graphs read, unless the pass before has."""
        if list(map(id, contexts)) == list(map(id, self._held)):
            return
        self._held, end = [], 0
        if (rows := round_up(sum(map(_length, contexts)), ROW_STEP)) > self._rows.shape[2]:
            self._make_room(rows)
        for context in contexts:
            begin, end = end, end + _length(context)
            for place, part in zip(self._rows[:, :, begin:end], context, strict=True):
                place[0], place[1] = part
        self._rows[:, :, end:rows] = 0  # a mask does not hide a value that is not finite
        self._held = contexts

    def _make_room(self, rows: int) -> None:
        """The graphs read the old place, so they go with it."""
        shape = len(self.blocks), 2, rows, self.blocks[0].attention.heads, self.head_size
        self.graphs = Graphs(self.ops.device)
        self._rows = torch.empty(shape, dtype=torch.float16, device=self.ops.device)


def _seen_by(branch: Sequence[Context], contexts: Sequence[Context]) -> Tensor:
    """Which of the padded rows it sees. A branch that sees none gets none, which saves their attention."""
    if not branch:
        return torch.zeros(0, dtype=torch.bool)
    seen = torch.cat([torch.full([_length(context)], id(context) in map(id, branch)) for context in contexts])
    return F.pad(seen, (0, -len(seen) % ROW_STEP))


def _length(context: Context) -> int:
    return len(context[0].keys)
