"""Which arithmetic each part of the model runs in, and what takes over when the GPU fails."""

import copy
import logging
from dataclasses import dataclass

from ..errors import EchoError, option
from ..kernels.choice import choose
from ..kernels.compiling import Compiler
from ..kernels.gpu import find_gpu, gpu_arithmetics
from ..kernels.interface import Arithmetic
from ..kernels.portable import TorchArithmetic
from ..presets import Settings
from .locks import ProcessLock

log = logging.getLogger(__name__)

# Compiling takes up to a minute with a cold cache, and saves about a tenth. This is ten minutes of a laptop's fp32.
REPAYS_COMPILING_FLOPS = 2e14


@dataclass(frozen=True)
class Mix:
    """The arithmetic of one part of the model: `ops`, but for the layers that are named for `int8`."""

    ops: Arithmetic
    int8: Arithmetic | None = None
    int8_layers: frozenset[str] = frozenset()

    @property
    def description(self) -> str:
        return (self.int8 or self.ops).description

    def for_layer(self, name: str) -> Arithmetic:
        return self.int8 if self.int8 and name in self.int8_layers else self.ops


class Placement:
    def __init__(self, device: str, precision: str, compile: bool | None) -> None:
        self.requested_precision, self._compile = precision, compile
        self.compiler = Compiler()
        self.fallbacks: list[str] = []
        self._gpu: list[Arithmetic] = []  # the one in use, then safer ones
        self._retreating = ProcessLock()
        if device == "hybrid":
            gpu = find_gpu()
            if gpu.problem:
                raise EchoError(f"Hybrid mode needs a GPU, but {gpu.problem}. Or use {option('device', 'cpu')}.")
            for line in gpu.advice:
                log.warning(line)
            self._gpu = gpu_arithmetics(self.compiler, fp32=precision == "fp32")

        self.choice = choice = choose(precision, self.compiler)
        self.cpu = choice.arithmetic
        self._fp32 = self.cpu if self.cpu.precision == "fp32" else choose("fp32", self.compiler).arithmetic
        if choice.is_fallback:
            advice = " `echo-cpu info` says how to build them." if choice.needs_building else ""
            log.warning("Computing in %s, because %s.%s", self.cpu.precision, choice.reason, advice)
        if compile:
            self.compiler.enable()
            if not self._gpu and not isinstance(self.cpu, TorchArithmetic):
                log.info("The native kernels are already fused, so compiling affects only what runs in fp32.")

    def apart(self) -> "Placement":
        """The same arithmetics for other weights, whose failures on the GPU then change nothing here."""
        other = copy.copy(self)
        other.fallbacks = list(self.fallbacks)
        return other

    @property
    def device(self) -> str:
        return "hybrid" if self._gpu else "cpu"

    @property
    def sampler(self) -> Arithmetic:
        """For the DiT and its encoders."""
        return self._gpu[0] if self._gpu else self.cpu

    def decoder(self, settings: Settings) -> Arithmetic:
        return self._fp32 if settings.fp32_codec else self.cpu

    def int8(self, settings: Settings) -> Arithmetic | None:
        """For the layers that the calibration allows, if this CPU has it and the user wants it."""
        is_wanted = settings.int8 or self.requested_precision == "int8"
        return self.choice.int8 if is_wanted and not self._gpu else None

    def expect(self, flops: float) -> None:
        """Compile, unless told otherwise, if a job of this size repays it."""
        compilable = self._compile is None and not self._gpu and isinstance(self.cpu, TorchArithmetic)
        if compilable and flops > REPAYS_COMPILING_FLOPS:
            self.compiler.enable()

    def retreat(self, failed: Arithmetic, *, out_of_memory: bool) -> str:
        """Give up a GPU arithmetic for a safer one, and say so."""
        with self._retreating():
            if failed in self._gpu:  # else another stream has met the same failure
                self._gpu = [] if out_of_memory else self._gpu[1:]  # the safer ones all need more memory
                cause = "ran out of memory" if out_of_memory else f"gave non-finite values in {failed.description}"
                following = f"in {self._gpu[0].description}" if self._gpu else "on the CPU"
                self.fallbacks.append(f"The GPU {cause}. Continuing {following}.")
            return self.fallbacks[-1]
