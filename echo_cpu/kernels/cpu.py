"""What this CPU can do, and how many cores and how much memory this process may use."""

import functools
import math
import os
import platform
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
import torch

CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


@functools.cache
def cpu_flags() -> frozenset[str]:
    """The instruction sets that matter here. The variables that cap torch's cap these too."""
    if hasattr(torch.cpu, "get_capabilities"):
        has = torch.cpu.get_capabilities()
        found = {name: has.get(name) for name in ("avx_vnni", "avx512_vnni", "avx512_bf16", "amx_bf16")}
        found["avx2"] = has.get("avx2") and has.get("fma3")
        found["avx512"] = all(has.get(f"avx512_{part}") for part in ("f", "bw", "dq", "vl"))
    else:  # older torch
        queries = {"avx2": "avx2", "avx512": "avx512", "avx512_vnni": "vnni", "avx512_bf16": "avx512_bf16"}
        queries["amx_bf16"] = "amx_tile"
        found = {name: getattr(torch.cpu, f"_is_{query}_supported")() for name, query in queries.items()}
    flags = frozenset(name for name, present in found.items() if present)
    if os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper() == "AVX512_CORE_VNNI":
        flags &= {"avx2", "avx512", "avx512_vnni"}
    cap = os.environ.get("ATEN_CPU_CAPABILITY")
    return frozenset() if cap == "default" else flags & {"avx2"} if cap == "avx2" else flags


def cpu_name() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def usable_cores() -> int:
    """The least of the physical cores, the affinity mask and the cgroup's quota."""
    limits = [psutil.cpu_count(logical=False) or os.cpu_count() or 1]
    with suppress(AttributeError):  # macOS has no affinity
        limits.append(len(psutil.Process().cpu_affinity()))
    for folder in _cgroups("cpu"):
        quota = _numbers(folder / "cpu.max") or _numbers(folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us")
        if quota and quota[0] > 0:
            limits.append(math.floor(quota[0] / quota[1]))
    return max(1, min(limits))


def available_memory() -> int:
    """Bytes that this process can take without swapping or passing its cgroup's limit."""
    limits = [psutil.virtual_memory().available]
    for folder in _cgroups("memory"):
        for limit in _numbers(folder / "memory.max") or _numbers(folder / "memory.limit_in_bytes"):
            # The group's own usage figure counts file cache, which would be given back.
            limits.append(max(0, limit - psutil.Process().memory_info().rss))
    return min(limits)


def _cgroups(controller: str) -> Iterator[Path]:
    """This process's groups and their ancestors, in either cgroup version."""
    with suppress(OSError):
        for line in MEMBERSHIP.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = Path(group.lstrip("/"))
                yield from (CGROUPS / controllers / part for part in (own, *own.parents))


def _numbers(*files: Path) -> list[int]:
    """The integers in these files, or none if one is absent or says `max`."""
    try:
        return [int(word) for file in files for word in file.read_text().split()]
    except (OSError, ValueError):
        return []
