"""How much memory a model needs, found out before it is loaded."""

import math
import os

from ..errors import EchoError
from ..kernels.cpu import available_memory, cpu_flags
from ..kernels.interface import Arithmetic
from ..weights.checkpoint import Checkpoint
from ..weights.tensors import Tensors

WORKING_SHARE = 0.08  # activations and contexts, as a share of the weights
SKIP_CHECK = "ECHO_CPU_NO_MEMORY_CHECK"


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
    """At the peak, when a voice is read in. Any text of several chunks has a voice."""
    decoder = _elements(checkpoint.codec, "decoder.", "quantizer.post_module", "quantizer.upsample")
    weights = decoder * (4 if cpu.precision == "fp32" else 2)
    if not hybrid:
        size = checkpoint.dit_size
        projections = 2 * size.main.blocks * size.main.width * (size.text.width + size.speaker.width)
        weights += dit_bytes(checkpoint, cpu) + 2 * (_elements(checkpoint.dit, "text_", "speaker_") + projections)
    return round(weights * (1 + WORKING_SHARE))


def require_memory(needed: int, what: str, advice: str = "") -> None:
    free = available_memory()
    if needed > free and not os.environ.get(SKIP_CHECK):
        advice = advice or ("With --precision int8 it needs a fifth less." if "avx2" in cpu_flags() else "")
        raise EchoError(
            f"{what} needs about {needed / 2**30:.1f} GiB of memory, and {free / 2**30:.1f} GiB is free. "
            f"Close other programs, or set {SKIP_CHECK}=1 to rely on swap. {advice}".rstrip()
        )
