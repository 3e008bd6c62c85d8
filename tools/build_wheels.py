"""Build the wheels for Linux and Windows, on either. Each holds the kernels, and suits every supported Python.

python -m tools.build_wheels [--out dist] [--platform win_amd64]
"""

import argparse
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from echo_cpu.kernels.native.compilers import TARGETS

ROOT = Path(__file__).parents[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=ROOT / "dist")
    parser.add_argument("--platform", choices=TARGETS, action="append", help="by default, all")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        build("--sdist", ROOT, Path(scratch), kernels="none")
        for platform in arguments.platform or TARGETS:
            # From a fresh copy, so that nothing of an earlier build gets in.
            with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as archive:
                archive.extractall(Path(scratch, platform), filter="data")
            build("--wheel", next(Path(scratch, platform).iterdir()), arguments.out, kernels=platform)


def build(kind: str, source: Path, out: Path, *, kernels: str) -> None:
    command = [sys.executable, "-P", "-m", "build", kind, "--outdir", str(out), str(source)]
    if subprocess.run(command, env=os.environ | {"ECHO_CPU_KERNELS": kernels}).returncode:
        sys.exit("The build failed for the reason above.")


if __name__ == "__main__":
    main()
