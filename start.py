#!/usr/bin/env python3
"""Make an environment in .venv if it is missing or stale, then run echo-cpu or the tests in it.

python3 start.py say "Hello." --model demo -o hello.wav
python3 start.py test [pytest's options]
"""

import hashlib
import os
import signal
import subprocess
import sys
import urllib.request
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036 (this script runs before pip could say so)
    sys.exit("echo-cpu needs Python 3.11 or later.")

from echo_cpu.kernels.native import build, compilers

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TORCH = "torch==2.13.0"
CPU_INDEX = "https://download.pytorch.org/whl/cpu"
ORACLE = "echo-tts==0.1.4"  # upstream's code, which the tests compare with


def tell(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def succeeds(*command: object) -> bool:
    # Standard output is kept for what the command itself writes, which may be audio.
    words, variables = [str(part) for part in command], os.environ | {"ECHO_CPU_KERNELS": "none"}
    return subprocess.run(words, stdin=subprocess.DEVNULL, stdout=sys.stderr, env=variables).returncode == 0


def install(*arguments: object) -> bool:
    return succeeds(PYTHON, "-m", "pip", "install", "--quiet", *arguments)


def install_torch() -> bool:
    """The CPU build, since the default one brings gigabytes of CUDA. A torch that is already there is kept."""
    if succeeds(PYTHON, "-c", "import importlib.util as u; raise SystemExit(not u.find_spec('torch'))"):
        return True
    tell("Installing torch, the largest download.")
    try:
        urllib.request.urlopen(f"{CPU_INDEX}/torch/", timeout=5).close()
    except OSError:
        return install(TORCH)
    return install(TORCH, "--index-url", CPU_INDEX) or install(TORCH)


def install_project(extra: str) -> bool:
    tell("Installing echo-cpu and the other packages that it needs.")
    return install("--editable", f"{ROOT}[{extra}]") and (extra != "dev" or install("--no-deps", ORACLE))


def digest(*files: Path) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def prepare_packages(extra: str) -> None:
    stamp, state = VENV / f"installed-{extra}", digest(ROOT / "pyproject.toml", ROOT / "setup.py")
    if stamp.exists() and stamp.read_text() == state:
        return
    tell(f"Setting up {VENV}. This takes a few minutes, once.")
    has_pip = PYTHON.exists() and succeeds(PYTHON, "-c", "import pip")
    if not has_pip and not succeeds(sys.executable, "-m", "venv", VENV):
        sys.exit("Could not make an environment. On Debian or Ubuntu, install python3-venv.")
    if not (install_torch() and install_project(extra)):
        sys.exit("The installation failed for the reason above. Run the same command to go on.")
    stamp.write_text(state)


def kernels_state() -> str:
    """It changes with their source. After a failed build, it also changes when a compiler is installed or upgraded."""
    sources = sorted(path for path in build.HERE.iterdir() if path.suffix in (".h", ".cpp"))
    state = digest(*sources, Path(build.__file__), Path(compilers.__file__))
    if build.library_path("avx2", build.HERE).exists() and not build.failure():
        return state
    tools = [Path(compiler.command[0]) for compiler in compilers.installed()]
    return f"{state} failed with {[(str(tool), tool.stat().st_mtime) for tool in tools]!a}"


def prepare_kernels() -> None:
    """A failure explains itself, and echo-cpu then runs without them."""
    stamp = VENV / "built-kernels"
    if not build.IS_X86 or (stamp.exists() and stamp.read_text() == kernels_state()):
        return
    if compilers.needs_zig():
        tell("There is no C++ compiler that can build the kernels. Installing zig, a download of about 100 MB.")
        install(compilers.ZIG)
    # A failure without a log, such as a library in use on Windows, is tried again the next time.
    if succeeds(PYTHON, "-P", "-m", build.MODULE) or build.failure():
        stamp.write_text(kernels_state())


def main(arguments: list[str]) -> int:
    testing = arguments[:1] == ["test"]
    prepare_packages("dev" if testing else "all")
    prepare_kernels()
    if testing:
        os.chdir(ROOT)
        workers = ["-n", str(min(4, os.cpu_count() or 1)), "--dist", "loadfile"]
        command = [str(PYTHON), "-m", "pytest", *workers, *arguments[1:]]
    else:
        command = [str(PYTHON), "-P", "-m", "echo_cpu", *arguments]
    if os.name != "nt":  # where exec would let the shell go on before the command ends
        os.execv(PYTHON, command)
    # Ctrl-C reaches the command too. If it raised here, the command would be killed before it had cleaned up.
    signal.signal(signal.SIGINT, lambda *_: None)
    return subprocess.run(command).returncode


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
