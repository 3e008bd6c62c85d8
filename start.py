#!/usr/bin/env python3
"""Make an environment in .venv if it is missing or stale, then run echo-cpu or the tests in it.

python3 start.py say "Hello." --model demo -o hello.wav
python3 start.py test [pytest's options]
"""

import hashlib
import os
import subprocess
import sys
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TORCH = "torch==2.13.0"
CPU_INDEX = "https://download.pytorch.org/whl/cpu"
ORACLE = "echo-tts==0.1.4"  # upstream's code, which the tests compare with


def succeeds(*command: object) -> bool:
    # Standard output is kept for what the command itself writes, which may be audio.
    return subprocess.run([str(part) for part in command], stdin=subprocess.DEVNULL, stdout=sys.stderr).returncode == 0


def install(*arguments: object) -> bool:
    return succeeds(PYTHON, "-m", "pip", "install", "--quiet", *arguments)


def install_torch() -> bool:
    """The CPU build, since the default one brings gigabytes of CUDA. A torch that is already there is kept."""
    if succeeds(PYTHON, "-c", "import importlib.util as u; raise SystemExit(not u.find_spec('torch'))"):
        return True
    try:
        urllib.request.urlopen(f"{CPU_INDEX}/torch/", timeout=5).close()
    except OSError:
        return install(TORCH)
    return install(TORCH, "--index-url", CPU_INDEX) or install(TORCH)


def prepare(extra: str) -> None:
    native = ROOT / "echo_cpu/kernels/native"
    inputs = [ROOT / "pyproject.toml", ROOT / "setup.py", *sorted(native.glob("*.h")), native / "kernels.cpp"]
    state = hashlib.sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()
    stamp = VENV / f"installed-{extra}"
    if stamp.exists() and stamp.read_text() == state:
        return
    print(f"Setting up {VENV}. This takes a few minutes, once.", file=sys.stderr)
    has_pip = PYTHON.exists() and succeeds(PYTHON, "-c", "import pip")
    if not has_pip and not succeeds(sys.executable, "-m", "venv", VENV):
        sys.exit("Could not make an environment. On Debian or Ubuntu, install python3-venv.")
    done = install_torch() and install("--editable", f"{ROOT}[{extra}]")
    if not done or (extra == "dev" and not install("--no-deps", ORACLE)):
        sys.exit("The installation failed for the reason above. Run the same command to go on.")
    stamp.write_text(state)


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 (this script runs before pip could say so)
        sys.exit("echo-cpu needs Python 3.11 or later.")
    testing = arguments[:1] == ["test"]
    prepare("dev" if testing else "all")
    if testing:
        os.chdir(ROOT)
        workers = ["-n", str(min(4, os.cpu_count() or 1)), "--dist", "loadfile"]
        command = [str(PYTHON), "-m", "pytest", *workers, *arguments[1:]]
    else:
        command = [str(PYTHON), "-P", "-m", "echo_cpu", *arguments]
    if os.name != "nt":  # where exec would let the shell go on before the command ends
        os.execv(PYTHON, command)
    return subprocess.run(command).returncode


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
