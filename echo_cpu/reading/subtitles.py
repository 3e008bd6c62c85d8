"""SRT and WebVTT from the times at which chunks were spoken."""

import html
import os
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from echo_cpu.errors import InputError
from echo_cpu.text.cleaning import SPEAKER_TAG
from echo_cpu.text.splitting import middle_cut, speaking_cost

Format = Literal["srt", "vtt"]

_LINE = 42  # characters; a cue has two lines at most
# SRT has no escapes, and players take <i> and {\an8} for styling: look-alikes keep them text.
_SRT_LITERAL = str.maketrans("<>{}", "‹›｛｝")


class Caption(NamedTuple):
    text: str
    start: float  # seconds
    end: float
    speaker: str | None = None


def subtitle_format(path: str | os.PathLike[str]) -> Format:
    """The format that a file's name asks for. Call it early, to refuse a wrong name before any work."""
    formats: dict[str, Format] = {".srt": "srt", ".vtt": "vtt"}
    try:
        return formats[Path(path).suffix.lower()]
    except KeyError:
        raise InputError(f"Cannot tell the subtitle format of {path}. End its name with .srt or .vtt.") from None


def format_subtitles(chunks: Iterable[Caption], kind: Format) -> str:
    blocks = ["WEBVTT\n\n"] if kind == "vtt" else []
    mark = "." if kind == "vtt" else ","
    for number, (text, start, end, speaker) in enumerate((cue for chunk in chunks for cue in _cues(*chunk)), 1):
        lines = "\n".join(_lines(text))
        lines = html.escape(lines, quote=False) if kind == "vtt" else lines.translate(_SRT_LITERAL)
        if speaker and kind == "vtt":
            lines = f"<v {html.escape(speaker, quote=False)}>{lines}"
        blocks.append(f"{number}\n{_stamp(start, mark)} --> {_stamp(end, mark)}\n{lines}\n\n")
    return "".join(blocks)


def _cues(text: str, start: float, end: float, speaker: str | None = None) -> Iterator[Caption]:
    """Only a chunk's ends are known, so its time is shared out by how long each cue takes to say."""
    turns = (" ".join(turn.split()) for turn in SPEAKER_TAG.split(text)[::2])
    pieces = [piece for turn in turns if turn for piece in _readable(turn)]
    total, done = sum(map(speaking_cost, pieces)), 0
    for piece in pieces:
        first = start + (end - start) * done / total
        done += speaking_cost(piece)
        yield Caption(piece, first, start + (end - start) * done / total, speaker)


def _readable(text: str) -> list[str]:
    cut = middle_cut(text) if len(_lines(text)) > 2 else None
    return [*_readable(text[: cut.at].strip()), *_readable(text[cut.at :].strip())] if cut else [text]


def _lines(text: str) -> list[str]:
    return textwrap.wrap(text, _LINE, break_on_hyphens=False)


def _stamp(seconds: float, mark: str) -> str:
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{mark}{milliseconds:03}"
