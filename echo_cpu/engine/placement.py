"""Which arithmetic each part of the model runs in, and what takes over when the GPU fails."""

import copy
import logging
from dataclasses import dataclass

from ..errors import EchoError, option
from ..kernels.choice import choose
from ..kernels.compiling import Compiler
from ..kernels.gpu.finding import find_gpu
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
        self._gpu_codec: list[Arithmetic] = []  # the fastest that suits the settings is used
        self._retreating = ProcessLock()
        if device != "cpu":
            self._gpu = _gpu_arithmetics(device, precision)
            # Copies, so that the codec and the DiT can each be given up and unloaded alone.
            self._gpu_codec = [copy.copy(ops) for ops in self._gpu if device == "gpu" and not ops.replays_graphs]

        self.choice = choice = choose(precision, self.compiler)
        self.cpu = choice.arithmetic
        self._fp32 = self.cpu if self.cpu.precision == "fp32" else choose("fp32", self.compiler).arithmetic
        if choice.is_fallback:
            advice = " `echo-cpu info` says how to build them." if choice.needs_building else ""
            log.warning("Computing in %s, because %s.%s", self.cpu.precision, choice.reason, advice)
        if compile:
            self.compiler.enable()
            if self._gpu:
                log.info("Compiling affects only what torch computes on the CPU, and nothing on the GPU.")
            elif not isinstance(self.cpu, TorchArithmetic):
                log.info("The native kernels are already fused, so compiling affects only what runs in fp32.")

    def apart(self) -> "Placement":
        """The same arithmetics for other weights, whose failures on the GPU then change nothing here."""
        other = copy.copy(self)
        other.fallbacks = list(self.fallbacks)
        return other

    def as_hybrid(self) -> "Placement":
        other = self.apart()
        other._gpu_codec = []
        return other

    @property
    def device(self) -> str:
        return "gpu" if self._gpu_codec else "hybrid" if self._gpu else "cpu"

    @property
    def sampler(self) -> Arithmetic:
        """For the DiT and its encoders."""
        return self._gpu[0] if self._gpu else self.cpu

    def decoder(self, settings: Settings) -> Arithmetic:
        suitable = (ops for ops in self._gpu_codec if ops.precision == "fp32" or not settings.fp32_codec)
        return next(suitable, self._fp32 if settings.fp32_codec else self.cpu)

    def int8(self, settings: Settings) -> Arithmetic | None:
        """For the layers that the calibration allows, if this CPU has it and the user wants it."""
        is_wanted = settings.int8 or self.requested_precision == "int8"
        return self.choice.int8 if is_wanted and not self._gpu else None

    def expect(self, flops: float) -> None:
        """Compile, unless told otherwise, if a job of this size repays it."""
        compilable = self._compile is None and not self._gpu and isinstance(self.cpu, TorchArithmetic)
        if compilable and flops > REPAYS_COMPILING_FLOPS:
            self.compiler.enable()

    def retreat(self, failed: Arithmetic, cause: str, *, leave_gpu: bool = False) -> str:
        """Give up a GPU arithmetic for a safer one, and say so."""
        with self._retreating():
            if failed in self._gpu_codec:
                self._gpu_codec = []
                self.fallbacks.append(f"The codec on the GPU {cause}. Decoding on the CPU.")
            elif failed in self._gpu:  # else another stream has met the same failure
                self._gpu = [] if leave_gpu else self._gpu[1:]
                self._gpu_codec = self._gpu_codec if self._gpu else []
                following = f"in {self._gpu[0].description}" if self._gpu else "on the CPU"
                self.fallbacks.append(f"The GPU {cause}. Continuing {following}.")
            return self.fallbacks[-1]


def _gpu_arithmetics(device: str, precision: str) -> list[Arithmetic]:
    gpu = find_gpu()
    usable: list[Arithmetic] = [ops for ops in gpu.arithmetics() if precision != "fp32" or ops.precision == "fp32"]
    if not usable:
        problem = gpu.problem or f"{gpu.name} failed its self-check in fp32. Leave out {option('precision')}"
        mode = "Hybrid" if device == "hybrid" else "GPU"
        raise EchoError(f"{mode} mode needs a GPU, but {problem}. Or use {option('device', 'cpu')}.")
    for line in gpu.advice:
        log.warning(line)
    return usable
