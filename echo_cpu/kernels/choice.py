"""Turns `--precision` into the arithmetics that serve it best on this CPU.

The choice changes the samples, so it follows from the CPU's flags and maker alone, and never from a timing.
"""

import functools
import logging
from contextlib import suppress
from dataclasses import dataclass, replace

import torch

from .compiling import Compiler
from .cpu import cpu_flags, cpu_name
from .interface import Arithmetic
from .native import library
from .native.arithmetic import NativeArithmetic
from .portable import TorchArithmetic
from .selfcheck import passes_check

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Choice:
    arithmetic: Arithmetic  # of 16 bits or more
    reason: str
    is_fallback: bool = False  # something better was asked for, or is possible on this CPU
    int8: Arithmetic | None = None  # for the layers that a calibration finds fit for it
    needs_building: bool = False  # the native kernels are missing or stale


def choose(precision: str, compiler: Compiler | None = None) -> Choice:
    if precision == "fp32":
        return Choice(_fp32(compiler), "as asked")
    has_bf16 = "avx512_bf16" in cpu_flags()
    if precision == "bf16" and not has_bf16:
        reason = "this CPU has no bf16 instructions, and emulating them is many times slower"
        return Choice(_fp32(compiler), reason, is_fallback=True)
    try:
        if precision in ("int16", "bf16"):
            return Choice(native(precision), "as asked")
        choice = _fastest_16_bits()
        with suppress(library.Unavailable):
            choice = replace(choice, int8=native("int8"))
        return choice
    except library.Unavailable as cause:
        reason = f"the faster native kernels are not in use: {cause}"
        needs_building = isinstance(cause, library.NeedsBuilding)
    if has_bf16 and precision in ("auto", "bf16") and passes_check(TorchArithmetic(torch.bfloat16)):
        arithmetic: Arithmetic = TorchArithmetic(torch.bfloat16, compiler=compiler)
    else:
        arithmetic = _fp32(compiler)
    return Choice(arithmetic, reason, precision != "auto" or "avx2" in cpu_flags(), needs_building=needs_building)


def _fastest_16_bits() -> Choice:
    # Without AMX, bf16 has the same peak rate as int16, and 20 dB less precision.
    with suppress(library.Unavailable):
        if "amx_bf16" in cpu_flags() and native("bf16").library.build == "amx":
            return Choice(native("bf16"), "this CPU has AMX tiles for bf16")
    return Choice(native("int16"), "the fastest on this CPU that is at least as accurate as bf16")


@functools.cache
def native(precision: str) -> NativeArithmetic:
    problem = library.Unavailable("they need an x86 CPU with AVX2")
    for build in library.runnable_builds():
        try:
            ops = NativeArithmetic(library.load(build), precision)
        except library.Unavailable as error:
            problem = error
            continue
        if precision not in ops.library.formats:
            problem = library.Unavailable(f"the compiler that built them could not build {precision}")
        elif passes_check(ops):
            return ops
        else:
            log.warning("%s gave wrong results in its self-check and is not used.", ops.description)
            problem = library.Unavailable("they failed their self-check")
    raise problem


def _fp32(compiler: Compiler | None) -> Arithmetic:
    # torch's other fp32 product is MKL's, which is slow on AMD.
    return TorchArithmetic(onednn="AMD" in cpu_name() and _onednn_works(), compiler=compiler)


@functools.cache
def _onednn_works() -> bool:
    try:
        return passes_check(TorchArithmetic(onednn=True))
    except (AttributeError, RuntimeError):  # a private operator, which not every build has
        return False
