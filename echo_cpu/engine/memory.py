"""How much memory a model needs, found out before it is loaded."""

import math
import os
from collections.abc import Iterable

from ..errors import EchoError
from ..kernels.choice import Choice
from ..kernels.cpu import available_memory
from ..model.scope import weight_count
from ..weights.checkpoint import Checkpoint
from ..weights.tensors import Tensors

WORKING_SHARE = 0.2  # activations and contexts, as a share of the weights
SKIP_CHECK = "ECHO_CPU_NO_MEMORY_CHECK"


def _elements(tensors: Tensors, *prefixes: str, without: tuple[str, ...] = ()) -> int:
    return sum(
        math.prod(shape)
        for name, shape in tensors.shapes.items()
        if name.startswith(prefixes) and not any(part in name for part in without)
    )


def dit_bytes(checkpoint: Checkpoint, int8_layers: Iterable[str] = ()) -> int:
    blocks = _elements(checkpoint.dit, "blocks.", without=("_adaln", "_text", "_speaker", "_latent"))
    return 2 * blocks - sum(weight_count(checkpoint.dit.shapes, layer) for layer in int8_layers)


def needed_bytes(checkpoint: Checkpoint, choice: Choice, *, hybrid: bool) -> int:
    """At the least, which is if the calibration allows int8 throughout."""
    decoder = _elements(checkpoint.codec, "decoder.", "quantizer.post_module", "quantizer.upsample")
    weights = decoder * (4 if choice.arithmetic.precision == "fp32" else 2)
    if not hybrid:
        size = checkpoint.dit_size
        text = _elements(checkpoint.dit, "text_") + 2 * size.main.blocks * size.main.width * size.text.width
        weights += dit_bytes(checkpoint) // (2 if choice.int8 else 1) + 2 * text
    return round(weights * (1 + WORKING_SHARE))


def require_memory(needed: int, what: str, advice: str = "") -> None:
    free = available_memory()
    if needed > free and not os.environ.get(SKIP_CHECK):
        raise EchoError(
            f"{what} needs about {needed / 2**30:.1f} GiB of memory, and {free / 2**30:.1f} GiB is free. "
            f"Close other programs, or set {SKIP_CHECK}=1 to rely on swap. {advice}".rstrip()
        )
