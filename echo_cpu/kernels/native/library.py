"""Finds and loads the compiled kernels, and mirrors their C structures."""

import ctypes
import functools
import importlib.util
from ctypes import POINTER, Structure, c_float, c_int64, c_void_p
from pathlib import Path

import torch

from ..cpu import cpu_flags

FORMATS = ("int16", "int8", "bf16")
# Best first, each with the CPU flags that it needs.
BUILDS = {
    "amx": {"avx512", "avx512_vnni", "avx512_bf16", "amx_bf16"},
    "avx512_bf16": {"avx512", "avx512_vnni", "avx512_bf16"},
    "avx512_vnni": {"avx512", "avx512_vnni"},
    "avx512": {"avx512"},
    "avx_vnni": {"avx2", "avx_vnni"},
    "avx2": {"avx2"},
}


class Unavailable(Exception):
    """Why the native kernels cannot run here."""


def _fields(kind: type, names: str) -> list[tuple[str, type]]:
    return [(name, kind) for name in names.split()]


class Threads(Structure):
    _fields_ = (("parallel_for", c_void_p), ("count", c_int64))


class Packing(Structure):
    _fields_ = (
        ("weights", c_void_p),
        *_fields(c_int64, "columns width taps"),
        ("sources", c_void_p),
        ("bf16", c_int64),
    )


class Product(Structure):
    _fields_ = (
        ("weights", c_void_p),
        *_fields(c_int64, "columns width taps dilation"),
        *_fields(c_void_p, "history x"),
        ("rows", c_int64),
        *_fields(c_void_p, "norm_gain norm_shift alpha inverse_alpha bias"),
        ("swiglu", c_int64),
        ("gain", c_void_p),
        ("add", c_int64),
        ("out", c_void_p),
        ("out_width", c_int64),
        ("eps", c_float),
        ("transforms", c_void_p),
    )


class Strided(Structure):
    _fields_ = (("data", c_void_p), ("stride", c_int64))


class Part(Structure):
    _fields_ = (("keys", Strided), ("values", Strided), ("rows", c_int64))


class Attention(Structure):
    _fields_ = (
        *_fields(Strided, "queries gate out"),
        *_fields(c_int64, "rows heads head_size"),
        ("parts", POINTER(Part)),
        *_fields(c_int64, "part_count window"),
    )


class Heads(Structure):
    _fields_ = (
        ("x", Strided),
        *_fields(c_int64, "rows heads head_size"),
        *_fields(c_void_p, "gain rope"),
        *_fields(c_int64, "positions rotated_heads"),
        ("eps", c_float),
    )


class Library:
    """One build of the kernels. Loading it on a CPU without its instructions is the caller's fault."""

    def __init__(self, build: str, path: str) -> None:
        self.build = build
        self.formats = FORMATS if "avx512_bf16" in BUILDS[build] else FORMATS[:2]
        self._parallel_for = _torch_parallel_for()
        try:
            self._code = ctypes.CDLL(path)
        except OSError as error:
            raise Unavailable(f"they do not load: {error}") from error
        self._code.echo_packed_words.restype = c_int64
        if self._code.echo_start():
            raise Unavailable("the operating system does not allow AMX")

    def packed_words(self, number_format: str, job: Packing) -> int:
        return self._code.echo_packed_words(c_int64(FORMATS.index(number_format)), ctypes.byref(job))

    def run(self, function: str, number_format: str, job: Structure) -> None:
        threads = Threads(self._parallel_for, torch.get_num_threads())
        call = getattr(self._code, f"echo_{function}")
        if call(ctypes.byref(threads), c_int64(FORMATS.index(number_format)), ctypes.byref(job)):
            raise MemoryError("the native kernels could not allocate their working memory")


def runnable_builds() -> list[str]:
    """The builds that this CPU has the instructions for, best first."""
    return [build for build, needs in BUILDS.items() if needs <= cpu_flags()]


@functools.cache
def load(build: str) -> Library:
    spec = importlib.util.find_spec(f"{__package__}._{build}")
    if spec is None or spec.origin is None:
        raise Unavailable("they were not built; install a C++ compiler, then reinstall echo-cpu")
    return Library(build, spec.origin)


@functools.cache
def _torch_parallel_for() -> int | None:
    for path in sorted((Path(torch.__file__).parent / "lib").glob("*torch_cpu.*")):
        if path.suffix in (".so", ".dll", ".dylib"):
            function = getattr(ctypes.CDLL(str(path)), "torch_parallel_for", None)
            if function is not None:
                return ctypes.cast(function, c_void_p).value
    raise Unavailable(f"they need torch 2.10 or later, and this is {torch.__version__}")
