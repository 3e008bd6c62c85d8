"""Adds the native kernels to the package. If they cannot be built, it installs without them.

ECHO_CPU_KERNELS=none leaves them out, and a wheel's platform, such as win_amd64, has zig build them for that platform.
"""

import os
import sys
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext

sys.path.insert(0, str(Path(__file__).resolve().parent))

from echo_cpu.kernels.native import build, compilers

ASKED = os.environ.get("ECHO_CPU_KERNELS", "")
if ASKED not in ("", "none", *compilers.TARGETS):
    sys.exit(f"ECHO_CPU_KERNELS must be none, {' or '.join(compilers.TARGETS)}, not {ASKED!r}.")
PLATFORM = ASKED if ASKED in compilers.TARGETS else None
HAS_KERNELS = bool(PLATFORM) or (build.IS_X86 and not ASKED)


class WithKernels(Distribution):
    def has_ext_modules(self) -> bool:
        return HAS_KERNELS


class BuildKernels(build_ext):
    def run(self) -> None:
        folder = build.HERE if self.inplace else Path(self.build_lib, "echo_cpu/kernels/native")
        if not build.build([compilers.zig(PLATFORM)] if PLATFORM else compilers.working(), folder):
            message = f"The native kernels were not built: {(folder / build.LOG).read_text(encoding='utf-8')}"
            if PLATFORM:  # a wheel for other people must hold them
                sys.exit(message)
            print(message, file=sys.stderr)


class WheelForAnyPython(bdist_wheel):
    """ctypes loads the kernels, so they do not depend on Python's version."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", PLATFORM or super().get_tag()[2]


setup(
    distclass=WithKernels,
    cmdclass={"build_ext": BuildKernels, "bdist_wheel": WheelForAnyPython},
    # pip fetches this into the build's own environment, and deletes it afterwards.
    setup_requires=[compilers.ZIG] if PLATFORM or (HAS_KERNELS and compilers.needs_zig()) else [],
)
