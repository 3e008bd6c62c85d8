"""Finds a compiler for the kernels, and runs it. It needs only the standard library, since setup.py imports it."""

import functools
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

ZIG = "ziglang==0.17.1"  # Clang and the headers of every system, as a package on PyPI
# Zig's name for the platform of each wheel. torch's own wheels need glibc 2.28 too.
TARGETS = {"manylinux_2_28_x86_64": "x86_64-linux-gnu.2.28", "win_amd64": "x86_64-windows-gnu"}
_OWN_PLATFORM = {"linux-x86_64": "manylinux_2_28_x86_64", "win-amd64": "win_amd64"}.get(sysconfig.get_platform())

_FLAGS = ["-std=c++20", "-O2", "-g0", "-fvisibility=hidden", "-fno-strict-aliasing", "-fno-math-errno"]
_FLAGS += ["-fno-exceptions", "-fno-rtti", "-w"]  # GCC 12 warns about its own headers
# What an old or incomplete compiler lacks: the C++ headers, C++20, and the newest instructions.
_TRIAL_FEATURES = ("avx2", "avxvnni", "amx-tile")
_TRIAL = """
#include <concepts>
#include <cstdlib>
static_assert(std::integral<int>);
#ifndef _MSC_VER
void trial() { asm("tilerelease; %{vex%} vpdpbusd %%ymm0, %%ymm1, %%ymm2" :); }
#endif
"""


class CompilerError(Exception):
    """Holds what the compiler printed."""


@dataclass(frozen=True)
class CppCompiler:
    """GCC or Clang, for the system that it runs on."""

    name: str
    command: tuple[str, ...]
    for_windows: bool = os.name == "nt"

    def can_build(self, features: Sequence[str]) -> bool:
        return True

    def make_library(self, source: Path, library: Path, features: Sequence[str], macros: Sequence[str] = ()) -> None:
        """`features` are instruction sets as GCC names them. Other files may be left beside `library`."""
        code, posix = library.with_suffix(".o"), [] if self.for_windows else ["-fPIC", "-pthread"]
        flags = [*_FLAGS, *posix, *(f"-m{feature}" for feature in features), *(f"-D{macro}" for macro in macros)]
        _run(*self.command, *flags, *_words("CXXFLAGS"), "-c", source, "-o", code)
        _run(*self._linking(code), "-shared", *posix, *_words("LDFLAGS"), "-o", library)

    def _linking(self, code: Path) -> list[str | Path]:
        return [*self.command, code]


class Zig(CppCompiler):
    def _linking(self, code: Path) -> list[str | Path]:
        """Without the C++ library, or MinGW's start-up code. zig would spend minutes on compiling each."""
        as_c = ("cc" if word == "c++" else word for word in self.command)
        bare = ["-nostdlib", "-rtlib=compiler-rt", "-Wl,--no-entry", "-lkernel32", "-lucrtbase"]
        return [*as_c, "-O2", "-s", code, *(bare if self.for_windows else [])]


class Msvc(CppCompiler):
    def can_build(self, features: Sequence[str]) -> bool:
        return "avx512bf16" not in features  # that code needs GNU extensions

    def make_library(self, source: Path, library: Path, features: Sequence[str], macros: Sequence[str] = ()) -> None:
        flags = [
            "/nologo",
            "/std:c++20",
            "/Zc:lambda",
            "/O2",
            "/arch:AVX512" if "avx512f" in features else "/arch:AVX2",
        ]
        flags += [f"/D{macro}" for macro in (*macros, *(f"__{name.upper()}__" for name in features if "vnni" in name))]
        _run(*self.command, *flags, "/LD", source, f"/Fo{library.with_suffix('.obj')}", f"/Fe{library}")


def installed() -> list[CppCompiler]:
    """The system's compilers, or the one that CXX names, whether or not they work."""
    # MinGW's GCC misaligns AVX values on the stack, and MSVC has never been tried.
    usual = ["clang++"] if os.name == "nt" else ["g++", "clang++"]
    commands = [named] if (named := _words("CXX")) else [[name] for name in usual]
    return [
        (Msvc if Path(path).stem.lower() == "cl" else CppCompiler)(program, (path, *options))
        for program, *options in commands
        if (path := shutil.which(program))
    ]


def zig(platform: str | None = _OWN_PLATFORM) -> Zig:
    target = ("-target", TARGETS[platform]) if platform else ()
    return Zig("zig", (sys.executable, "-m", "ziglang", "c++", *target), platform == "win_amd64")


def working() -> Iterator[CppCompiler]:
    """The compilers to try, best first."""
    yield from filter(_works, installed())
    if importlib.util.find_spec("ziglang"):
        yield zig()


def needs_zig() -> bool:
    return not any(map(_works, installed()))


@functools.cache
def _works(compiler: CppCompiler) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, "trial.cpp")).write_text(_TRIAL, encoding="ascii")
        try:
            compiler.make_library(source, Path(folder, "trial.dll"), _TRIAL_FEATURES)
        except CompilerError:
            return False
    return True


def _words(variable: str) -> list[str]:
    """A variable may also hold one path with spaces in it."""
    value = os.environ.get(variable, "")
    return [value] if value and shutil.which(value) else shlex.split(value, posix=os.name != "nt")


def _run(*command: str | Path) -> None:
    try:
        result = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    except OSError as error:
        raise CompilerError(str(error)) from error
    if result.returncode:
        raise CompilerError(result.stdout.decode(errors="replace").strip() or f"exit status {result.returncode}")
