"""Imports point down the list in docs/architecture.md."""

import ast
import importlib.util
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PIPELINE = "the modules directly in echo_cpu"
LAYERS = [
    ("__main__",),
    ("cli",),
    ("server",),
    ("bench",),
    ("reading",),
    ("listening",),
    (PIPELINE,),
    ("engine",),
    ("presets", "meter"),
    ("weights",),
    ("model",),
    ("kernels",),
    ("text", "audio"),
    ("errors", "storage", "units"),
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}


def imports(path):
    package = ".".join(path.relative_to(ROOT).parent.parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_imports_point_down():
    upward = []
    for path in (ROOT / "echo_cpu").rglob("*.py"):
        own = path.relative_to(ROOT).parts[1].removesuffix(".py")
        for name in imports(path):
            top, _, rest = name.partition(".")
            if top == "echo_cpu":
                wrong = DEPTH.get(rest.partition(".")[0], DEPTH[PIPELINE]) < DEPTH.get(own, DEPTH[PIPELINE])
            else:
                wrong = top in ("tools", "tests", "echo_tts") or (top == "torch" and own in ("text", "audio"))
            if wrong:
                upward.append(f"{path.relative_to(ROOT)} imports {name}")
    assert not upward


def test_samplers_know_nothing_of_the_product():
    names = {name.partition(".")[0] for path in (ROOT / "samplers").glob("*.py") for name in imports(path)}
    assert names - sys.stdlib_module_names == {"samplers", "torch"}


def test_help_does_not_import_torch():
    command = [sys.executable, "-X", "importtime", "-m", "echo_cpu", "say", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in modules
    assert "torch" not in modules
