"""Turns `--precision` into the arithmetic that serves it best on this CPU."""

import functools
import logging
from dataclasses import dataclass

import torch

from .compiling import Compiler
from .cpu import cpu_flags
from .interface import Arithmetic
from .native import library
from .native.arithmetic import NativeArithmetic
from .portable import TorchArithmetic
from .selfcheck import passes_check
from .timing import cached_rates

log = logging.getLogger(__name__)

FASTER = 1.1  # a smaller lead is within a brief timing's noise
CLEARLY_FASTER = 1.25  # what int8 must gain to be worth its error


@dataclass(frozen=True)
class Choice:
    arithmetic: Arithmetic
    reason: str
    is_fallback: bool = False  # something better was asked for, or is possible on this CPU


def choose(precision: str, compiler: Compiler | None = None) -> Choice:
    if precision == "fp32":
        return Choice(_fp32(compiler), "as asked")
    has_bf16 = "avx512_bf16" in cpu_flags()
    if precision == "bf16" and not has_bf16:
        reason = "this CPU has no bf16 instructions, and emulating them is many times slower"
        return Choice(_fp32(compiler), reason, is_fallback=True)
    try:
        return _fastest_native() if precision == "auto" else Choice(_native(precision), "as asked")
    except library.Unavailable as cause:
        reason = f"the faster native kernels are not in use: {cause}"
    if has_bf16 and precision in ("auto", "bf16") and passes_check(TorchArithmetic(torch.bfloat16)):
        return Choice(TorchArithmetic(torch.bfloat16, compiler=compiler), reason, is_fallback=True)
    return Choice(_fp32(compiler), reason, is_fallback=precision != "auto" or "avx2" in cpu_flags())


@functools.lru_cache(maxsize=4)
def faster_int8(current: Arithmetic) -> Arithmetic | None:
    """The int8 arithmetic, if it is clearly faster here than `current`."""
    try:
        int8 = _native("int8")
    except library.Unavailable:
        return None
    rate, current_rate = cached_rates(int8, current)
    return int8 if rate > CLEARLY_FASTER * current_rate else None


def _fastest_native() -> Choice:
    int16 = _native("int16")
    try:
        bf16 = _native("bf16")
    except library.Unavailable:
        return Choice(int16, "the fastest on this CPU that is at least as accurate as bf16")
    if bf16.library.build == "amx":
        return Choice(bf16, "this CPU has AMX tiles for bf16")
    int16_rate, bf16_rate = cached_rates(int16, bf16)
    ratio = f"bf16 ran at {bf16_rate / int16_rate:.2f} times int16's speed"
    if bf16_rate > FASTER * int16_rate:
        return Choice(bf16, ratio)
    return Choice(int16, f"{ratio}, and int16 is more accurate")


@functools.cache
def _native(precision: str) -> NativeArithmetic:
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
    return TorchArithmetic(onednn=_onednn_is_faster(), compiler=compiler)


@functools.cache
def _onednn_is_faster() -> bool:
    """Than torch's other fp32 product, its BLAS: MKL is slow on AMD."""
    blas, onednn = TorchArithmetic(), TorchArithmetic(onednn=True)
    try:
        usable = passes_check(onednn)
    except (AttributeError, RuntimeError):  # a private operator, which not every build has
        return False
    blas_rate, onednn_rate = cached_rates(blas, onednn)
    return usable and onednn_rate > FASTER * blas_rate
