"""`echo-cpu info`."""

import os
import shutil
from dataclasses import asdict
from typing import Any

from rich.table import Table

from ..storage.files import cache_dir, data_dir
from .options import Json
from .terminal import print_json, results


def command(as_json: Json = False) -> None:
    """Show what this machine offers, and what echo-cpu makes of it."""
    facts = _gather()
    if as_json:
        return print_json(facts)
    machine, gpu = facts["machine"], facts["gpu"]
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold")
    table.add_column(overflow="fold")
    rows = {
        "CPU": f"{machine['cpu']} ({', '.join(machine['flags']) or 'no AVX2'})",
        "Arithmetic": f"{facts['arithmetic']}: {facts['reason']}",
        "turbo": "uses int8" if facts["turbo_int8"] else "does not use int8, which is not clearly faster here",
        "Threads": str(machine["threads"]),
        "Memory": "{available_gib} GiB free; the published model needs about {needed_gib} GiB".format(**facts),
        "GPU": f"none usable: {gpu['problem']}" if gpu["problem"] else f"{gpu['name']}, for --device hybrid",
        "torch": " ".join([f"{machine['versions']['torch']} ({gpu['build']} build)", *gpu["advice"]]),
        "Compiler": facts["compiler"] or "none found, so torch.compile is not available",
        "Models": "\n".join(f"{name}: {place}" for name, place in facts["models"].items()),
        "Voices in": facts["data_dir"],
        "Caches in": facts["cache_dir"],
    }
    for row in rows.items():
        table.add_row(*row)
    results.print(table)


def _gather() -> dict[str, Any]:
    from ..bench.machine import describe_machine
    from ..engine.memory import needed_bytes
    from ..kernels.choice import choose, faster_int8
    from ..kernels.cpu import available_memory
    from ..kernels.gpu import find_gpu
    from ..kernels.threads import use_threads
    from ..weights.checkpoint import synthetic
    from ..weights.locate import DEMO, published_files

    use_threads()
    choice, files = choose("auto"), published_files()
    base = str(files[0].parent) if files[0] and all(files) else "not fetched yet (7.5 GB, on first use)"
    compilers = [os.environ["CXX"]] if os.environ.get("CXX") else ["g++", "clang++", "cl"]
    return {
        "machine": describe_machine(),
        "precision": choice.arithmetic.precision,
        "arithmetic": choice.arithmetic.description,
        "reason": choice.reason,
        "turbo_int8": faster_int8(choice.arithmetic) is not None,
        "available_gib": round(available_memory() / 2**30, 1),
        "needed_gib": round(needed_bytes(synthetic(), choice.arithmetic, hybrid=False) / 2**30, 1),
        "gpu": asdict(find_gpu()),
        "compiler": next(filter(None, map(shutil.which, compilers)), None),
        "models": {"base": base, "demo": str(DEMO)},
        "data_dir": str(data_dir()),
        "cache_dir": str(cache_dir()),
    }
