"""Builds the kernels, one library for each instruction set. It needs only the standard library.

Run `python -m echo_cpu.kernels.native.build` to build them again, in a clone or where echo-cpu is installed.
"""

import os
import platform
import sys
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .compilers import ZIG, CompilerError, CppCompiler, installed, needs_zig, working
from .version import source_version

HERE = Path(__file__).parent
MODULE = "echo_cpu.kernels.native.build"
LOG = "_failure.log"  # lies in place of the libraries: one line with the cause, and then what the compilers printed
IS_X86 = platform.machine().lower() in ("x86_64", "amd64")

_AVX2 = ["avx2", "fma"]
_AVX512 = [*_AVX2, "avx512f", "avx512bw", "avx512dq", "avx512vl"]
FEATURES = {
    "avx2": _AVX2,
    "avx_vnni": [*_AVX2, "avxvnni"],
    "avx512": _AVX512,
    "avx512_vnni": [*_AVX512, "avx512vnni"],
    "avx512_bf16": [*_AVX512, "avx512vnni", "avx512bf16"],
    "amx": [*_AVX512, "avx512vnni", "avx512bf16", "amx-tile", "amx-bf16", "amx-int8"],
}


def library_path(name: str, folder: Path = HERE, for_windows: bool = os.name == "nt") -> Path:
    return folder / f"_{name}.{'dll' if for_windows else 'so'}"


def build(compilers: Iterable[CppCompiler], folder: Path = HERE) -> bool:
    """Use the first compiler that succeeds. If none does, `failure` says why."""
    folder.mkdir(parents=True, exist_ok=True)
    failures = []
    for compiler in compilers:
        try:
            _build_with(compiler, folder)
        except CompilerError as error:
            failures.append((compiler.name, str(error)))
        else:
            (folder / LOG).unlink(missing_ok=True)
            return True
    if failures:
        name, lines = failures[0][0], failures[0][1].splitlines()
        cause = f"{name} failed: {next((line for line in lines if 'error' in line), lines[0])}"
    elif unfit := [compiler.name for compiler in installed()]:
        cause = f"{unfit[0]} is too old or incomplete, and there is no other C++ compiler"
    else:
        cause = "no C++ compiler was found"
    (folder / LOG).write_text("\n\n".join([cause, *map(":\n".join, failures)]) + "\n", encoding="utf-8")
    return False


def failure() -> str | None:
    """Why the last build failed, if it did."""
    try:
        return (HERE / LOG).read_text(encoding="utf-8").partition("\n")[0]
    except FileNotFoundError:
        return None


def remedy() -> str:
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    if not (failure() or needs_zig()):
        return f"Run `{python} -m {MODULE}`."
    return f"Install Clang, or zig with `{python} -m pip install {ZIG}`. Then run `{python} -m {MODULE}`."


def _build_with(compiler: CppCompiler, folder: Path) -> None:
    """Libraries are renamed into place, so a process that has loaded the old ones is not harmed."""
    names = [name for name, features in FEATURES.items() if compiler.can_build(features)]
    print(f"Building {len(names)} libraries of native kernels with {compiler.name}.", file=sys.stderr, flush=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix="_building") as scratch:

        def make(name: str) -> Path:
            library = library_path(name, Path(scratch), compiler.for_windows)
            compiler.make_library(
                HERE / "kernels.cpp", library, FEATURES[name], [f"SOURCE_VERSION={source_version()}LL"]
            )
            return library

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            libraries = list(pool.map(make, names))
        for library in libraries:
            library.replace(folder / library.name)


def main() -> None:
    if not IS_X86:
        sys.exit("The native kernels are for x86 CPUs only.")
    try:
        if not build(working()):
            sys.exit(
                f"The native kernels were not built, so speech may take twice as long: {failure()}.\n"
                f"{remedy()}\nThe details are in {HERE / LOG}."
            )
    except OSError as error:  # Windows does not let a loaded library be replaced
        sys.exit(f"Cannot write to {HERE}: {error.strerror}. Check its permissions, and stop any running echo-cpu.")


if __name__ == "__main__":
    main()
