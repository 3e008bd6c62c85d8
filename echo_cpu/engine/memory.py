"""How much memory a model needs, found out before it is loaded."""

import math

from ..errors import EchoError
from ..kernels.cpu import available_memory
from ..kernels.interface import Arithmetic
from ..weights.checkpoint import Checkpoint
from ..weights.tensors import Tensors

WORKING_SHARE = 0.2  # activations and contexts, as a share of the weights


def _elements(tensors: Tensors, *prefixes: str, without: tuple[str, ...] = ()) -> int:
    return sum(
        math.prod(shape)
        for name, shape in tensors.shapes.items()
        if name.startswith(prefixes) and not any(part in name for part in without)
    )


def dit_bytes(checkpoint: Checkpoint, ops: Arithmetic) -> int:
    blocks = _elements(checkpoint.dit, "blocks.", without=("_adaln", "_text", "_speaker", "_latent"))
    return blocks * ops.weight_bytes


def needed_bytes(checkpoint: Checkpoint, cpu: Arithmetic, *, hybrid: bool) -> int:
    """For speech without a voice. What encodes a voice is let go again."""
    decoder = _elements(checkpoint.codec, "decoder.", "quantizer.post_module", "quantizer.upsample")
    weights = decoder * (4 if cpu.precision == "fp32" else 2)
    if not hybrid:
        size = checkpoint.dit_size
        text = _elements(checkpoint.dit, "text_") + 2 * size.main.blocks * size.main.width * size.text.width
        weights += dit_bytes(checkpoint, cpu) + 2 * text
    return round(weights * (1 + WORKING_SHARE))


def require_memory(needed: int, what: str, advice: str = "Close other programs, or use --precision int8.") -> None:
    free = available_memory()
    if needed > free:
        raise EchoError(
            f"{what} needs about {needed / 2**30:.1f} GiB of memory, and {free / 2**30:.1f} GiB is free. {advice}"
        )
