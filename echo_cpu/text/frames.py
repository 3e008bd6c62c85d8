"""How many frames a text is given."""

import math
import re

from ..units import MAX_FRAMES

ALIGNMENT = 16
ROOMY_FRAMES_PER_BYTE = 3.0  # speech fills 1 to 1.7
_LEAST_BYTES = 42  # even one word needs its lead-in and its silence: 128 frames at 3 a byte


def spoken_bytes(text: str) -> int:
    return len(re.sub(r"^\[S\d\] ", "", text).encode())


def estimate_frames(text: str, frames_per_byte: float = ROOMY_FRAMES_PER_BYTE) -> int:
    frames = max(spoken_bytes(text), _LEAST_BYTES) * frames_per_byte
    return min(MAX_FRAMES, math.ceil(frames / ALIGNMENT) * ALIGNMENT)
