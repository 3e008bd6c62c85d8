"""Run Windows' Python under Wine, with Windows' torch and the kernels built for Windows.

python -m tools.wine -m pytest [pytest's options]
python -m tools.wine -m echo_cpu say "Hello." --model demo -o hello.wav

It needs wine and micromamba on the PATH, and the extra `wine`. The first run sets up about 3 GB in .wine/.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from echo_cpu.kernels.native import build, compilers
from echo_cpu.kernels.native.version import source_version
from start import ORACLE, TORCH

ROOT = Path(__file__).parents[1]
HOME = ROOT / ".wine"
PREFIX, PYTHON = HOME / "prefix", HOME / "python"
VERSION = "3.11"
VARIABLES = {
    "WINEPREFIX": str(PREFIX),
    "WINEDEBUG": "-all",
    "WINEDLLOVERRIDES": "ucrtbase=n,b;mscoree,mshtml=",  # torch needs Microsoft's C library, and nothing needs .NET
    "KMP_AFFINITY": "disabled",  # OpenMP would ask Wine for more than it knows of the CPU
}
# Wine 8 lacks the library from which extensions written in Rust take their random numbers.
BCRYPT_PRIMITIVES = """
extern "C" unsigned char SystemFunction036(void*, unsigned long);
extern "C" __declspec(dllexport) int ProcessPrng(void* data, unsigned long long size) {
    return SystemFunction036(data, size);
}
"""


def run(*command: str | Path, **variables: str) -> None:
    subprocess.run(command, env=os.environ | VARIABLES | variables, stdout=sys.stderr, check=True)


def make_prefix() -> None:
    run("wine", "winecfg", "-v", "win10")
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, "random.cpp")).write_text(BCRYPT_PRIMITIVES, encoding="ascii")
        zig = compilers.zig("win_amd64")
        zig = replace(zig, command=(*zig.command, "-ladvapi32"))
        zig.make_library(source, library := Path(folder, "bcryptprimitives.dll"), [])
        shutil.copy(library, PREFIX / "drive_c/windows/system32")


def install_python() -> None:
    run("micromamba", "create", "-qy", "-p", PYTHON, "--platform", "win-64", "-c", "conda-forge", f"python={VERSION}")


def install_packages() -> None:
    """uv, since pip would choose a package's dependencies as for Linux."""
    install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--target", str(PYTHON / "Lib/site-packages")]
    install += ["--python-platform", "x86_64-pc-windows-msvc", "--python-version", VERSION]
    run(*install, TORCH, "--editable", f"{ROOT}[dev]", ECHO_CPU_KERNELS="none")
    run(*install, "--no-deps", ORACLE)


def build_kernels() -> None:
    if not build.build([compilers.zig("win_amd64")]):
        sys.exit(f"The kernels were not built: {build.failure()}")


def prepare() -> None:
    if missing := [program for program in ("wine", "micromamba") if not shutil.which(program)]:
        sys.exit(f"Install {' and '.join(missing)} first.")
    HOME.mkdir(exist_ok=True)
    packages = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()
    steps = {install_python: VERSION, install_packages: packages, make_prefix: "", build_kernels: str(source_version())}
    for step, state in steps.items():
        stamp = HOME / step.__name__
        if not stamp.exists() or stamp.read_text() != state:
            print(f"Setting up {HOME}: {step.__name__.replace('_', ' ')}.", file=sys.stderr)
            step()
            stamp.write_text(state)


def main(arguments: list[str]) -> int:
    prepare()
    # Under Wine, Python starts only if its standard streams are pipes or a terminal.
    command, pipe = ["wine", str(PYTHON / "python.exe"), *arguments], subprocess.PIPE
    with (
        subprocess.Popen(
            command, env=os.environ | VARIABLES, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0
        ) as python,
        ThreadPoolExecutor() as pool,
    ):
        assert python.stdin and python.stdout and python.stderr
        python.stdin.close()
        for source, target in ((python.stdout, sys.stdout), (python.stderr, sys.stderr)):
            pool.submit(shutil.copyfileobj, source, os.fdopen(target.fileno(), "wb", buffering=0, closefd=False))
    return python.returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
