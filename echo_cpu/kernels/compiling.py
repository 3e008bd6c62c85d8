"""torch.compile for the steps between products, with a way back to eager code."""

import logging
import os
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..errors import first_line
from ..storage.files import cache_dir
from .cpu import cpu_flags

log = logging.getLogger(__name__)


def use_compile_cache() -> None:
    """A folder per instruction set: Inductor would reuse code made for another, which then fails."""
    folder = cache_dir() / "inductor" / ("-".join(sorted(cpu_flags())) or "plain")
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(folder))


class Compiler:
    """Runs functions eagerly until it is enabled.

    Each function is compiled once, with symbolic sizes, and serves every layer and every length.
    """

    def __init__(self) -> None:
        self.enabled = False
        self._failed = False
        self._compiled: dict[Callable[..., Tensor], Callable[..., Tensor]] = {}

    def enable(self) -> None:
        use_compile_cache()
        self.enabled = not self._failed

    def __call__(self, function: Callable[..., Tensor], *arguments: Any) -> Tensor:
        if self.enabled:
            try:
                if function not in self._compiled:
                    self._compiled[function] = torch.compile(function, dynamic=True)
                # Detached, a view is not guarded on the shape of the tensor that it was cut from.
                return self._compiled[function](*(a.detach() if isinstance(a, Tensor) else a for a in arguments))
            except torch.OutOfMemoryError:
                raise
            except Exception as error:  # a missing or broken compiler shows up as many types
                self.enabled, self._failed = False, True
                cause = first_line(error)[:160]
                log.warning("torch.compile failed (%s). Going on without it, a little slower.", cause)
        return function(*arguments)
