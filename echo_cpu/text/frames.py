"""How many frames a text is given."""

import math
import re

from ..units import MAX_FRAMES, ROOMY_FRAMES_PER_BYTE

ALIGNMENT = 16
_LEAST_BYTES = 42  # even one word needs its lead-in and its silence: 128 frames at 3 a byte


def spoken_bytes(text: str) -> int:
    return len(re.sub(r"^\[S\d\] ", "", text).encode())


def estimate_frames(text: str, frames_per_byte: float = ROOMY_FRAMES_PER_BYTE, clearance: int = 0) -> int:
    """A tight window gets `clearance` more frames, for the silence that must follow speech. A roomy one has them."""
    size = max(spoken_bytes(text), _LEAST_BYTES)
    frames = max(size * frames_per_byte, min(size * frames_per_byte + clearance, size * ROOMY_FRAMES_PER_BYTE))
    return min(MAX_FRAMES, math.ceil(frames / ALIGNMENT) * ALIGNMENT)
