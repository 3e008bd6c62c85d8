"""What counts as a failure of the GPU, and what is cleared away before the work is tried again."""

from contextlib import suppress

import torch
from torch import Tensor

from ..errors import EchoError, first_line, option
from ..kernels.interface import Arithmetic
from ..meter import current_meter
from .loaded import LoadedModel
from .memory import needed_bytes, require_memory
from .placement import Placement


class BadValues(EchoError):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"The {what} gave values that are not finite. Try {option('precision', 'fp32')} and the preset's own "
            "settings; if that fails too, the checkpoint is damaged."
        )


def check_values(values: Tensor, ops: Arithmetic, what: str) -> None:
    """Time is the first axis. A GPU's kernel that fails in silence leaves zeros, to which a bias may be added."""
    is_constant = ops.is_gpu and len(values) > 1 and (values == values[0]).all()
    if is_constant or not torch.isfinite(values).all():
        raise BadValues(what)


def step_down(placement: Placement, failed: Arithmetic, error: RuntimeError | BadValues) -> None:
    """Give up the arithmetic that met this error, or raise the error if that cannot help.

    ROCm's errors have no type or wording of their own, so any counts. One that is not the GPU's comes again on the CPU.
    """
    meter = current_meter()
    if not failed.is_gpu or error is meter.callers_error:
        raise error
    # The driver and the BLAS libraries report it in words, where torch's allocator has a type.
    is_full = isinstance(error, torch.OutOfMemoryError) or any(
        s in str(error) for s in ("out of memory", "ALLOC_FAILED")
    )
    if is_full:
        cause = "ran out of memory"
    elif isinstance(error, BadValues):
        cause = f"gave zeros or non-finite values in {failed.description}"
    else:
        cause = f"failed in {failed.description}: {first_line(error)}"
    # Graphs hold memory of their own. Apart from that, the safer ways on the GPU all need more.
    meter.warn(placement.retreat(failed, cause, leave_gpu=is_full and not failed.replays_graphs))


def make_room(placement: Placement, failed: Arithmetic, model: LoadedModel) -> None:
    """To be called once the error is gone, since its traceback holds tensors."""
    if placement.device == "cpu":
        model.unload(lambda ops: ops.is_gpu)
    else:
        model.unload(lambda ops: ops is failed)
    with suppress(RuntimeError):  # after some errors, every call to the driver fails
        torch.cuda.empty_cache()
    if placement.device == "cpu":
        require_memory(needed_bytes(model.checkpoint, placement.choice), "After the GPU failed, the CPU")
