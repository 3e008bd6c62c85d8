"""How many threads the kernels get, and how torch's own are kept out of their way."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from .cpu import usable_cores

_count: int | None = None
_FIRST_PROCESS = os.getpid()
_this_thread = threading.local()


def default_threads() -> int:
    """The first number in OMP_NUM_THREADS, else the physical cores that this process may use."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(asked) if asked.isdecimal() and 1 <= int(asked) <= 1024 else usable_cores()


def use_threads(threads: int | None = None) -> int:
    """For torch and the native kernels alike, in the whole process."""
    global _count
    _count = default_threads() if threads is None else threads
    _give_torch(_count)
    return _count


def thread_count() -> int:
    return _count or use_threads()


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Give torch's operators this many threads for a while. The native kernels keep all of theirs."""
    # Not torch's own count: a thread that first meets torch during another's block inherits that block's.
    before = getattr(_this_thread, "count", None)
    _this_thread.count = count
    _give_torch(count)
    try:
        yield
    finally:
        _this_thread.count = before
        _give_torch(before or thread_count())


def _give_torch(count: int) -> None:
    """In the child of a fork, OpenMP would wait for ever for threads that stayed in the parent."""
    torch.set_num_threads(count if os.getpid() == _FIRST_PROCESS else 1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _give_torch(1))
