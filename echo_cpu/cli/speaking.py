"""The options that `say` and `read` share, and how they become the arguments of `Echo`'s methods."""

import sys
from dataclasses import asdict, dataclass
from functools import partial
from typing import Annotated, Any

import typer

from ..errors import InputError
from .options import Json, Preset, SamplingOptions, Seed
from .terminal import warn


def _in_panel(panel: str, text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, **more)


_voices, _sound, _words, _repair = (
    partial(_in_panel, panel) for panel in ("Voices", "Sound and subtitles", "Words", "Resume and repair")
)


@dataclass(frozen=True)
class SpeakingOptions:
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            help="A .wav, .mp3, .m4b, .m4a, .flac, .opus or .aac file, or - for a pipe. "
            "With read, FOLDER/ gives a file for each chapter.",
            metavar="FILE",
        ),
    ] = None
    voice: Annotated[list[str] | None, typer.Option(help="A name from the library, or a recording to clone.")] = None
    preset: Preset = "auto"
    speed: Annotated[float, typer.Option(help="From 0.25 to 4. The pitch stays the same.")] = 1.0
    play: Annotated[bool, typer.Option("--play", help="Play the speech as it is made.")] = False
    seed: Seed = 0
    as_json: Json = False
    cast: Annotated[
        list[str] | None, _voices("The voice for lines that begin NAME:. Can be repeated.", metavar="NAME=VOICE")
    ] = None
    quotes: Annotated[str | None, _voices("The voice for quoted speech.", metavar="VOICE")] = None
    voice_seconds: Annotated[float | None, _voices("Use this much of a recording: 30 by default, 300 at most.")] = None
    loudness: Annotated[float | None, _sound("From -40 to -12. Try -19 for a book or a podcast.", metavar="LUFS")] = (
        None
    )
    format: Annotated[str | None, _sound("The audio format, where no file name gives it, such as mp3.")] = None
    subtitles: Annotated[str | None, _sound("Also write this .srt or .vtt file.", metavar="FILE")] = None
    low_latency: Annotated[
        bool | None, _sound("Start with a short chunk, so that sound comes sooner. It is on with --play.")
    ] = None
    normalize: Annotated[bool, _words("Put numbers, dates and abbreviations into words.")] = True
    pronunciations: Annotated[str | None, _words("A file of lines such as: SQL = sequel", metavar="FILE")] = None
    cache: Annotated[bool, _repair("Keep each finished chunk (a sentence or a few), so that none is made twice.")] = (
        True
    )
    redo: Annotated[
        list[int] | None, _repair("Make chunk N again with another seed. Can be repeated.", metavar="N")
    ] = None
    redo_at: Annotated[
        list[str] | None,
        _repair("Redo the chunk that is heard at a time such as 3:12. Can be repeated.", metavar="TIME"),
    ] = None
    verify: Annotated[bool, _repair("Check each chunk by speech recognition, and redo wrong ones.", "--verify")] = False
    whisper: Annotated[
        str | None, _repair("The Whisper model for --verify: a Hugging Face id or a folder.", metavar="MODEL")
    ] = None

    def arguments(self, sampling: SamplingOptions) -> dict[str, Any]:
        """Each flag has a keyword of its own name."""
        if self.output == "-" and self.as_json:
            raise InputError("--json and -o - both need standard output. Write the audio to a file.")
        given = {name: value for name, value in asdict(self).items() if value is not None and name != "as_json"}
        if self.voice:
            given["voice"] = self.voice[-1]
            if len(set(self.voice)) > 1:
                warn(f"Only the last --voice ({self.voice[-1]}) is used. For several, use --cast NAME=VOICE for each.")
        if self.cast:
            given["cast"] = _cast(self.cast)
        return given | sampling.overrides() | {"output": sys.stdout.buffer if self.output == "-" else self.output}


def _cast(entries: list[str]) -> dict[str, str]:
    cast: dict[str, str] = {}
    for entry in entries:
        name, _, voice = map(str.strip, entry.partition("="))
        if not (name and voice):
            raise InputError(f"--cast takes NAME=VOICE, as in --cast Ann=ann.wav, and not {entry!r}.")
        if cast.setdefault(name, voice) != voice:
            raise InputError(f"--cast gives {name} two voices. Keep one.")
    return cast
