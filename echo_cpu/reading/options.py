"""The keywords of the methods that write speech out, with their types. Every one may be left out."""

import os
from collections.abc import Callable, Sequence
from typing import TypedDict

from ..pipeline.options import RequestOptions, SpeechOptions
from .documents.document import CodeBlocks
from .documents.loading import Kind
from .results import DocumentStats


class OutputOptions(TypedDict, total=False):
    format: str | None
    """The audio format, such as "mp3". By default the extension's, else "wav"."""
    subtitles: str | os.PathLike[str] | None
    """Also write this .srt or .vtt file. A bare "srt" or "vtt" writes one beside the audio."""
    play: bool
    """Play the speech as it is made."""
    redo: Sequence[int] | None
    """Make these chunks again with another seed, and keep to the new takes. They are numbered from 1."""
    verify: bool
    """Have Whisper check each chunk, and reroll the wrong ones."""
    whisper: str | None
    """The Whisper model for `verify`: a Hub id or a folder."""


class SayToOptions(SpeechOptions, OutputOptions, total=False):
    """The keywords of `Echo.say_to`."""


class ReadOptions(RequestOptions, OutputOptions, total=False):
    """The keywords of `Echo.read` and `plan`."""

    kind: Kind | None
    """The document's format, if its name and its content mislead."""
    code: CodeBlocks
    """Whether blocks of code are skipped (the default) or spoken."""
    encoding: str | None
    """The encoding of a text file, where the default reads it wrongly."""
    article: bool
    """Of a web page, read only the article."""
    on_document: Callable[[DocumentStats], None] | None
    """Called as each document is finished."""
