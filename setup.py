"""Build the native kernels, one library per instruction set. Any of them may fail without failing the install."""

import platform
import runpy
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

NATIVE = Path("echo_cpu/kernels/native")
VERSION = runpy.run_path(str(NATIVE / "version.py"))["source_version"]()
AVX2 = ["avx2", "fma"]
AVX512 = [*AVX2, "avx512f", "avx512bw", "avx512dq", "avx512vl"]
FEATURES = {
    "avx2": AVX2,
    "avx_vnni": [*AVX2, "avxvnni"],
    "avx512": AVX512,
    "avx512_vnni": [*AVX512, "avx512vnni"],
    "avx512_bf16": [*AVX512, "avx512vnni", "avx512bf16"],
    "amx": [*AVX512, "avx512vnni", "avx512bf16", "amx-tile", "amx-bf16", "amx-int8"],
}


class BuildKernels(build_ext):
    def build_extension(self, extension: Extension) -> None:
        features = FEATURES[extension.name.rpartition("._")[2]]
        if self.compiler.compiler_type == "msvc":
            if "avx512bf16" in features:
                return  # that code uses GCC's and Clang's vector casts
            flags = ["/std:c++20", "/O2", "/arch:AVX512" if "avx512f" in features else "/arch:AVX2"]
            flags += [f"/D__{feature.upper()}__" for feature in features if "vnni" in feature]
        else:
            flags = [
                "-std=c++20",
                "-O2",
                "-g0",
                "-fvisibility=hidden",
                "-fno-strict-aliasing",
                "-fno-math-errno",
                "-pthread",
            ]
            flags += ["-Wno-uninitialized", "-Wno-maybe-uninitialized"]  # GCC 12 warns about its own headers
            flags += [f"-m{feature}" for feature in features]
            extension.extra_link_args = ["-pthread"]
        extension.extra_compile_args = flags
        super().build_extension(extension)

    def get_export_symbols(self, extension: Extension) -> list[str]:
        return []  # loaded with ctypes, so there is no PyInit function


setup(
    cmdclass={"build_ext": BuildKernels},
    ext_modules=[
        Extension(
            f"echo_cpu.kernels.native._{name}",
            sources=[(NATIVE / "kernels.cpp").as_posix()],
            depends=[header.as_posix() for header in sorted(NATIVE.glob("*.h"))],
            define_macros=[("SOURCE_VERSION", f"{VERSION}LL")],
            optional=True,
        )
        for name in FEATURES
        if platform.machine().lower() in ("x86_64", "amd64")
    ],
)
