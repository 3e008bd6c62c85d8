"""The keywords of the methods that write speech out, with their types. Every one may be left out."""

import os
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypedDict

from ..pipeline.options import RequestOptions, SpeechOptions
from .chapters import ChapterChoice
from .documents.document import CodeBlocks
from .documents.loading import Kind
from .repairs import Moment
from .results import DocumentStats


class DaskClient(Protocol):
    """Stands for `distributed.Client`, which need not be installed."""

    def scheduler_info(self) -> Any: ...


class OutputOptions(TypedDict, total=False):
    format: str | None
    """The audio format, such as "mp3". By default the extension's, else "wav"."""
    subtitles: str | os.PathLike[str] | None
    """Also write this .srt or .vtt file. A bare "srt" or "vtt" writes one beside the audio."""
    play: bool
    """Play the speech as it is made."""
    redo: Sequence[int] | None
    """Make these chunks again with another seed, and keep to the new takes. They are numbered from 1."""
    redo_at: Moment | Sequence[Moment] | None
    """Redo the chunks that are heard at these times, such as "3:12" or 192, in the last reading with these options."""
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
    chapters: ChapterChoice | None
    """Read only these, as in "2,4-6" or [2, 4]. `plan` gives their numbers."""
    body_only: bool
    """Leave out front and back matter."""
    notes: bool
    """Read footnotes and endnotes (True)."""
    title: str | None
    """The title in the file's tags, in place of the document's own."""
    author: str | None
    """The author in the file's tags, in place of the document's own."""
    narrator: str | None
    """The narrator in the file's tags. By default the voice's name, marked as synthetic."""
    cover: str | os.PathLike[str] | bytes | None
    """A picture for the file, in place of the document's own."""
    cluster: str | os.PathLike[str] | DaskClient | None
    """Make the chunks on a Dask cluster: its scheduler's address, a join file or a `Client`."""
    on_document: Callable[[DocumentStats], None] | None
    """Called as each document is finished."""
