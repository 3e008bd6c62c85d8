"""Where a stream goes as it is made: a file or a pipe, the speakers, and subtitles."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..audio.encoding import StreamEncoder, find_format
from ..audio.files import check_output, check_writable, write_audio
from ..audio.playback import check_playback, play
from ..audio.samples import Samples
from ..errors import InputError
from .subtitles import subtitle_format, write_subtitles

if TYPE_CHECKING:
    from ..pipeline.stream import Stream


@dataclass(frozen=True)
class Output:
    path: Path | None = None
    piped: bool = False  # to standard output
    format: str | None = None
    played: bool = False
    subtitles: Path | None = None

    def check(self, inputs: Iterable[Path] = ()) -> None:
        """Refuse now whatever would fail after the long work, or would replace one of the job's own inputs."""
        if self.path is None and not (self.piped or self.played):
            raise InputError("Say where the speech should go: -o FILE, -o - for standard output, or --play.")
        if self.format is not None:
            find_format(self.format)
        if self.path is not None:
            check_output(self.path, self.format)
        if self.piped and sys.stdout.isatty():
            raise InputError("Standard output is a terminal. Pipe the audio to a program, or use --play.")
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

    def write(self, stream: "Stream", title: str | None = None) -> None:
        with ExitStack() as stack:
            # The player is left last, so that interrupting it cannot undo a finished file.
            sinks: list[Callable[[Samples], None]] = [stack.enter_context(play()).write] if self.played else []
            with ExitStack() as files, stream:
                file = files.enter_context(write_audio(self.path, self.format, title=title)) if self.path else None
                if file:
                    sinks.append(file.write)
                if self.piped:
                    sinks.append(files.enter_context(_pipe(self.format or "wav", title)))
                for samples in stream:
                    for sink in sinks:
                        sink(samples)
                for spoken in stream.timeline:
                    if file and spoken.chapter:
                        file.chapter(spoken.chapter, spoken.start)
            if self.subtitles:
                write_subtitles((spoken[:3] for spoken in stream.timeline), self.subtitles)


@contextmanager
def _pipe(format: str, title: str | None) -> Iterator[Callable[[Samples], None]]:
    def send(data: bytes) -> None:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()

    with closing(StreamEncoder(format, title=title)) as encoder:
        yield lambda samples: send(encoder.feed(samples))
        send(encoder.finish())
