"""The GPU of hybrid mode. ROCm and CUDA builds of torch both appear as `torch.cuda`."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import torch

from ..errors import first_line
from .compiling import Compiler
from .interface import Arithmetic
from .portable import TorchArithmetic

ROCM_ATTENTION = "TORCH_ROCM_AOTRITON_ENABLE_EXPERIMENTAL"
ROCM_DRIVER = Path("/dev/kfd")


@dataclass(frozen=True)
class Gpu:
    build: str  # of torch: "ROCm 7.1", "CUDA 13.0" or "CPU"
    name: str | None = None
    problem: str | None = None  # why hybrid mode cannot run, and what to do
    advice: list[str] = field(default_factory=list)


def find_gpu() -> Gpu:
    """Describe the GPU, after trying a product on it: `is_available` is true for chips that torch cannot drive."""
    rocm, cuda = torch.version.hip, torch.version.cuda
    build = f"ROCm {rocm}" if rocm else f"CUDA {cuda}" if cuda else "CPU"
    if not (rocm or cuda):
        problem = "this torch is a CPU build. Install its ROCm build (AMD) or CUDA build (NVIDIA): see docs/hybrid.md"
        return Gpu(build, problem=problem)
    if not torch.cuda.is_available():
        remedy = "Check the driver"
        if rocm and ROCM_DRIVER.exists() and not os.access(ROCM_DRIVER, os.R_OK | os.W_OK):
            remedy = f"You may not use {ROCM_DRIVER}: join the render and video groups, then log in again"
        return Gpu(build, problem=f"torch's {build} build sees no GPU. {remedy}")

    properties = torch.cuda.get_device_properties(0)
    chip = properties.gcnArchName.partition(":")[0] if rocm else f"sm_{properties.major}{properties.minor}"
    name = f"{properties.name} ({chip})"
    try:
        ones = torch.ones(16, 16, dtype=torch.float16, device="cuda")
        (ones @ ones).sum().item()
    except RuntimeError as error:
        cause = first_line(error)
        wheel = f"torch[device-{chip}] from AMD's index" if rocm else f"a build of torch that supports {chip}"
        return Gpu(build, name, f"a test product on {name} failed ({cause}). Install {wheel}")
    advice = []
    if rocm and os.environ.get(ROCM_ATTENTION) != "1":
        advice.append(f"Set {ROCM_ATTENTION}=1 before starting, or attention may not be fused.")
    return Gpu(build, name, advice=advice)


def is_out_of_memory(error: RuntimeError) -> bool:
    """The driver and the BLAS libraries report it in words, where torch's allocator has a type."""
    return isinstance(error, torch.OutOfMemoryError) or any(s in str(error) for s in ("out of memory", "ALLOC_FAILED"))


def gpu_arithmetics(compiler: Compiler, *, fp32: bool) -> list[Arithmetic]:
    """The fastest first, then each safer one to try after non-finite output."""
    ladder: list[Arithmetic] = [
        TorchArithmetic(torch.float16, "cuda", compiler=compiler),
        TorchArithmetic(torch.float32, "cuda", compiler=compiler),
        TorchArithmetic(torch.float32, "cuda", compiler=compiler, plain_attention=True),
    ]
    return ladder[1:] if fp32 else ladder
