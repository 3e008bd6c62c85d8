"""`echo-cpu cache`."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from rich.filesize import decimal
from rich.table import Table

from ..errors import EchoError
from ..storage.files import cache_dir
from .options import Json
from .terminal import messages, print_json, results

app = typer.Typer(help="Show or clear what is kept to save time. Voices are never touched.")

# Only these are ever deleted: ECHO_CPU_HOME may be a folder that holds other things too.
_FOLDERS = {
    "speech": "finished chunks, encoded voices and --redo choices",
    "inductor": "code from torch.compile",
    "timings": "the measured speed of each arithmetic",
    "models": "downloaded models",
}


@app.callback(invoke_without_command=True)
def _by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        show()


@app.command()
def show(as_json: Json = False) -> None:
    """Show where the cache is and how much it holds."""
    from ..storage.cache import size_limit

    sizes, limit = {name: _size(cache_dir() / name) for name in _FOLDERS}, size_limit()
    if as_json:
        return print_json({"folder": str(cache_dir()), "bytes": sizes, "speech_limit_bytes": limit})
    table = Table.grid(padding=(0, 2))
    for name, contents in _FOLDERS.items():
        table.add_row(name, decimal(sizes[name]) + (f" of {decimal(limit)}" if name == "speech" else ""), contents)
    results.print(str(cache_dir()), soft_wrap=True)
    results.print(table)


@app.command()
def clear(
    models: Annotated[
        bool, typer.Option("--models", help="Delete the downloaded Echo models too. Whisper's stay.")
    ] = False,
) -> None:
    """Delete the cache, except for downloaded models."""
    folders = [cache_dir() / name for name in _FOLDERS if models or name != "models"]
    before = sum(map(_size, folders))
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)  # a running reading may add or remove entries meanwhile
    left = sum(map(_size, folders))
    messages.print(f"Freed {decimal(max(0, before - left))}.")
    if left:
        raise EchoError(f"{decimal(left)} in {cache_dir()} remain. Stop other readings, or check its permissions.")


def _size(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(OSError):
            total += path.stat().st_size if path.is_file() else 0
    return total
