"""Which arithmetic each part of the model runs in, and what takes over when the GPU fails."""

import logging
import threading

from ..errors import EchoError
from ..kernels.choice import choose, faster_int8
from ..kernels.compiling import Compiler
from ..kernels.gpu import find_gpu, gpu_arithmetics
from ..kernels.interface import Arithmetic
from ..kernels.portable import TorchArithmetic
from ..kernels.timing import cached_rates
from ..presets import Settings

log = logging.getLogger(__name__)

# Compiling takes up to a minute with a cold cache, and saves about a tenth.
REPAYS_COMPILING_SECONDS = 600


class Placement:
    def __init__(self, device: str, precision: str, compile: bool | None) -> None:
        self.requested_precision, self._compile = precision, compile
        self.compiler = Compiler()
        self.fallbacks: list[str] = []
        self._gpu: list[Arithmetic] = []  # the one in use, then safer ones
        self._retreating = threading.Lock()
        if device == "hybrid":
            gpu = find_gpu()
            if gpu.problem:
                raise EchoError(f"Hybrid mode needs a GPU, but {gpu.problem}. Or use --device cpu.")
            for line in gpu.advice:
                log.warning(line)
            self._gpu = gpu_arithmetics(self.compiler, fp32=precision == "fp32")

        choice = choose(precision, self.compiler)
        self.cpu = choice.arithmetic
        if choice.is_fallback:
            log.warning("Computing in %s, because %s.", self.cpu.precision, choice.reason)
        if compile:
            self.compiler.enable()
            if not self._gpu and not isinstance(self.cpu, TorchArithmetic):
                log.info("The native kernels are already fused, so --compile affects only what runs in fp32.")

    @property
    def device(self) -> str:
        return "hybrid" if self._gpu else "cpu"

    @property
    def encoders(self) -> Arithmetic:
        return self._gpu[0] if self._gpu else self.cpu.precise

    def dit(self, settings: Settings) -> Arithmetic:
        if self._gpu:
            return self._gpu[0]
        if settings.int8 and self.requested_precision == "auto":
            return faster_int8(self.cpu) or self.cpu
        return self.cpu

    def decoder(self, settings: Settings) -> Arithmetic:
        return choose("fp32", self.compiler).arithmetic if settings.fp32_codec else self.cpu.precise

    def expect(self, flops: float) -> None:
        """Compile, unless told otherwise, if a job of this size repays it."""
        compilable = self._compile is None and not self._gpu and isinstance(self.cpu, TorchArithmetic)
        if compilable and flops / cached_rates(self.cpu)[0] > REPAYS_COMPILING_SECONDS:
            self.compiler.enable()

    def retreat(self, failed: Arithmetic, *, out_of_memory: bool) -> str:
        """Give up a GPU arithmetic for a safer one, and say so."""
        with self._retreating:
            if failed in self._gpu:  # else another stream has met the same failure
                self._gpu = [] if out_of_memory else self._gpu[1:]  # the safer ones all need more memory
                cause = "ran out of memory" if out_of_memory else f"gave non-finite values in {failed.description}"
                following = f"in {self._gpu[0].description}" if self._gpu else "on the CPU"
                self.fallbacks.append(f"The GPU {cause}. Continuing {following}.")
            return self.fallbacks[-1]
