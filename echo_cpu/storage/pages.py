"""Memory that is mapped, as an array."""

import mmap
from contextlib import suppress

import numpy as np


def as_floats(memory: mmap.mmap, count: int) -> np.ndarray:
    """In huge pages where the system has them. With weights in small ones, a pass is 3 to 5% slower."""
    with suppress(AttributeError, OSError):
        memory.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(memory, np.float32, count)
