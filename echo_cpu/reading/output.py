"""Where a stream goes as it is made: a file or a pipe, the speakers, and subtitles."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeGuard

from ..audio.encoding import StreamEncoder, find_format
from ..audio.files import EXTENSIONS, check_binary, check_output, check_writable, explaining_write_errors, write_audio
from ..audio.playback import check_playback, play
from ..audio.samples import Samples
from ..errors import InputError, option
from ..pipeline.stream import Stream
from ..storage.files import remove_abandoned, replacing
from .subtitles import format_subtitles, subtitle_format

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

    @classmethod
    def of(cls, destination: Destination, options: Mapping[str, Any]) -> "Output":
        path = Path(destination).expanduser() if isinstance(destination, str | os.PathLike) else None
        if destination == "":
            raise InputError(f"{option('output')} is empty. Give it a name.")
        named = options.get("subtitles")
        subtitles = None if named is None else Path(named).expanduser()
        if path and path.name and named in ("srt", "vtt"):
            subtitles = path.with_suffix(f".{named}")
        pipe = destination if is_file_object(destination) else None
        return cls(path, pipe, options.get("format"), bool(options.get("play")), subtitles)

    def warnings(self) -> list[str]:
        named = EXTENSIONS.get(self.path.suffix.lower()) if self.path else None
        if named and self.format and self.format.removesuffix("-float") != named:
            format = option("format", self.format)
            return [f"{format} overrules the extension of {str(self.path)!r}, which may mislead a player."]
        return []

    def check(self, inputs: Iterable[Path] = ()) -> None:
        """Refuse now whatever would fail after the long work, or would replace one of the job's own inputs."""
        if self.path is None and self.pipe is None and not self.played:
            raise InputError(f"Say where the speech should go: {option('output', 'FILE')}, or {option('play', True)}.")
        if self.format is not None:
            find_format(self.format)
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

    def write(self, stream: Stream, title: str | None = None) -> None:
        # They are left in the reverse order. The subtitles are written before the audio replaces anything, and take
        # their own place only after it. The player goes last, so that interrupting it cannot undo a finished file.
        with ExitStack() as speakers, ExitStack() as subtitles, ExitStack() as files, stream:
            sinks: list[Callable[[Samples], None]] = [speakers.enter_context(play()).write] if self.played else []
            file = files.enter_context(write_audio(self.path, self.format, title=title)) if self.path else None
            if file:
                sinks.append(file.write)
            if self.pipe is not None:
                sinks.append(files.enter_context(_piping(self.pipe, check_binary(self.pipe, self.format), title)))
            for samples in stream:
                for sink in sinks:
                    sink(samples)
            for spoken in stream.timeline:
                if file and spoken.chapter:
                    file.chapter(spoken.chapter, spoken.start)
            if self.subtitles:
                text = format_subtitles((spoken[:3] for spoken in stream.timeline), subtitle_format(self.subtitles))
                subtitles.enter_context(_staged(self.subtitles, text.encode()))


@contextmanager
def _staged(path: Path, data: bytes) -> Iterator[None]:
    """Put `data` on the disk now, and at `path` if the block succeeds."""
    remove_abandoned(path)
    with replacing(path, sync=False) as scratch:
        with explaining_write_errors(path), scratch.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())  # a full disk may show only here
        yield


@contextmanager
def _piping(pipe: IO[bytes], format: str, title: str | None) -> Iterator[Callable[[Samples], None]]:
    def send(data: bytes) -> None:
        pipe.write(data)
        pipe.flush()

    with closing(StreamEncoder(format, title=title)) as encoder:
        yield lambda samples: send(encoder.feed(samples))
        send(encoder.finish())
