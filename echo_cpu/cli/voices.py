"""`echo-cpu voices`."""

from dataclasses import asdict
from typing import Annotated

import typer
from rich.table import Table

from .options import Json
from .terminal import messages, print_json, results, warn

app = typer.Typer(help="Keep voices under a name.", no_args_is_help=True)


@app.command()
def add(
    name: Annotated[str, typer.Argument(help="What --voice will call it.")],
    files: Annotated[list[str], typer.Argument(help="Recordings of one speaker, who has agreed to be cloned.")],
    seconds: Annotated[
        float | None, typer.Option("--seconds", "--voice-seconds", help="Use this much: 30 by default, 300 at most.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a voice of this name.")] = False,
    as_json: Json = False,
) -> None:
    """Add a voice from one recording or several. About 10 s of clean speech are enough."""
    from ..audio.reference import load_reference
    from ..voices.library import VoiceLibrary

    library = VoiceLibrary()
    library.check_new(name, force=force)
    reference = load_reference(files, max_seconds=seconds)
    for warning in reference.warnings:
        warn(warning)
    entry = library.add(name, reference.samples, force=force)
    messages.print(f"Added {entry.name} ({entry.seconds:.1f} s).")
    if as_json:
        print_json({"name": entry.name, "seconds": entry.seconds, "warnings": reference.warnings})


@app.command("list")
def show(as_json: Json = False) -> None:
    """List the voices."""
    from ..voices.finding import demo_voices
    from ..voices.library import VoiceLibrary

    entries = VoiceLibrary().list()
    if as_json:
        return print_json({"voices": [asdict(entry) for entry in entries], "demo_voices": list(demo_voices())})
    table = Table.grid(padding=(0, 2))
    table.add_column(overflow="fold")
    for entry in entries:
        table.add_row(entry.name, entry.problem or f"{entry.seconds:.1f} s")
    if entries:
        results.print(table)
    else:
        messages.print("The library is empty. Add a voice with: echo-cpu voices add NAME FILE")
    messages.print(f"With --model demo there are also {', '.join(demo_voices())}.", style="dim")


@app.command()
def remove(name: Annotated[str, typer.Argument(help="The voice's name.")]) -> None:
    """Remove a voice. What was derived from it stays until `echo-cpu cache clear`."""
    from ..voices.library import VoiceLibrary

    VoiceLibrary().remove(name)
    messages.print(f"Removed {name}.")
