"""Where speech is to go: a file or a pipe, the speakers, and subtitles."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeGuard

from ..audio.encoding import find_format
from ..audio.files import EXTENSIONS, check_binary, check_output, check_writable
from ..audio.playback import check_playback
from ..errors import InputError, option
from .subtitles import subtitle_format

Destination = str | os.PathLike[str] | IO[bytes] | None


def is_file_object(destination: Destination) -> TypeGuard[IO[bytes]]:
    return destination is not None and not isinstance(destination, str | os.PathLike)


@dataclass(frozen=True)
class Output:
    path: Path | None = None
    pipe: IO[bytes] | None = None
    format: str | None = None
    played: bool = False
    subtitles: Path | None = None
    is_folder: bool = False  # `path` is one, or was written as one

    @classmethod
    def of(cls, destination: Destination, options: Mapping[str, Any]) -> "Output":
        path = Path(destination).expanduser() if isinstance(destination, str | os.PathLike) else None
        if destination == "":
            raise InputError(f"{option('output')} is empty. Give it a name.")
        named = options.get("subtitles")
        subtitles = None if named is None else Path(named).expanduser()
        is_folder = path is not None and (str(destination).endswith(("/", os.sep)) or os.path.isdir(path))  # noqa: PTH112 (never raises)
        if path and path.name and named in ("srt", "vtt") and not is_folder:
            subtitles = path.with_suffix(f".{named}")
        pipe = destination if is_file_object(destination) else None
        return cls(path, pipe, options.get("format"), bool(options.get("play")), subtitles, is_folder)

    def warnings(self) -> list[str]:
        named = EXTENSIONS.get(self.path.suffix.lower()) if self.path and not self.is_folder else None
        if named and self.format and self.format.removesuffix("-float") != named:
            format = option("format", self.format)
            return [f"{format} overrules the extension of {str(self.path)!r}, which may mislead a player."]
        return []

    def holds_cover(self) -> bool:
        """True where there is no output yet, as in a dry run."""
        format = self.format or (self.path and EXTENSIONS.get(self.path.suffix.lower()))
        return self.pipe is None and (self.path is None or not format or find_format(format).holds_cover)

    def check(self, inputs: Iterable[Path] = ()) -> None:
        """Refuse now whatever would fail after the long work, or would replace one of the job's own inputs."""
        if self.path is None and self.pipe is None and not self.played:
            raise InputError(f"Say where the speech should go: {option('output', 'FILE')}, or {option('play', True)}.")
        if self.format is not None:
            find_format(self.format)
        if self.is_folder:
            raise InputError(f"Cannot write {str(self.path)!r}: it is a folder. Give a file name.")
        if self.path is not None:
            check_output(self.path, self.format)
        if self.pipe is not None:
            check_binary(self.pipe, self.format)
            if getattr(self.pipe, "isatty", bool)():
                raise InputError(
                    f"The output is a terminal. Pipe the audio to a program, or use {option('play', True)}."
                )
        if self.subtitles is not None:
            subtitle_format(self.subtitles)
            check_writable(self.subtitles)
        taken = [path for path in inputs if path.exists()]
        for path in filter(None, (self.path, self.subtitles)):
            if path.exists() and any(map(path.samefile, taken)):
                raise InputError(f"{str(path)!r} is an input of this command. Choose another name to write.")
        if self.path and self.subtitles and self.path.resolve() == self.subtitles.resolve():
            raise InputError("The audio and the subtitles need different names.")
        if self.played:
            check_playback()
