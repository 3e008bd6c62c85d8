"""Write an audio file as it is made, without ever harming the file that it replaces."""

import io
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from echo_cpu.audio.chapters import LONGEST_LIST, fill_id3, id3_room, marks
from echo_cpu.audio.encoding import FORMATS, Encoder, find_format
from echo_cpu.audio.samples import Samples
from echo_cpu.audio.tags import Tags
from echo_cpu.errors import EchoError, InputError
from echo_cpu.storage.files import is_held_open, remove_abandoned, replacing, scratch_beside
from echo_cpu.units import SAMPLE_RATE

EXTENSIONS = {f".{name}": name for name in FORMATS if name != "wav-float"} | {".ogg": "opus"}
# The names of devices with any extension, characters that Windows refuses or takes for a hidden stream, and long names.
_NOT_ON_WINDOWS = re.compile(r'^(con|prn|aux|nul|com[1-9]|lpt[1-9]) *(\.|$)|[<>:"|?*]|.{256}', re.IGNORECASE)


def check_output(path: str | os.PathLike[str], format: str | None = None) -> str:
    """Refuse a path that cannot be written, and return its format: by default, the extension's."""
    path = Path(path)
    check_writable(path)
    if format is not None:
        find_format(format)
        return format
    if path.suffix.lower() not in EXTENSIONS:
        raise InputError(
            f"Cannot write {str(path)!r}: unknown extension. End the name in one of {' '.join(EXTENSIONS)}"
        )
    return EXTENSIONS[path.suffix.lower()]


def check_writable(path: Path) -> None:
    try:
        obstacle = _forbidden(path.name) or _obstacle(path.expanduser().resolve())
    except (OSError, ValueError, RuntimeError) as error:
        obstacle = f"{getattr(error, 'strerror', None) or error}. Choose another place"
    if obstacle:
        raise InputError(f"Cannot write {str(path)!r}: {obstacle}.")


def _forbidden(name: str) -> str | None:
    is_forbidden = os.name == "nt" and _NOT_ON_WINDOWS.search(name)
    return "Windows does not allow that name. Choose another place or name" if is_forbidden else None


def _obstacle(path: Path) -> str | None:
    if not path.parent.is_dir():
        return f"the folder {str(path.parent)!r} does not exist. Create it first"
    with suppress(FileNotFoundError):
        mode = path.stat().st_mode
        if stat.S_ISDIR(mode):
            return "it is a folder. Give a file name"
        if not stat.S_ISREG(mode):
            return "it is a device or a pipe. Give a file name, or - for standard output"
        if not os.access(path, os.W_OK):
            return "it is read-only. Choose another name"
        if os.name == "nt":
            try:
                path.rename(path)  # changes nothing, and fails as replacing it would
            except PermissionError:
                return "it is open in another program. Close it there, or choose another name"
    # Only trying tells: permission bits miss ACLs and read-only mounts. On Windows, `tempfile` would go on trying.
    (trial := scratch_beside(path)).touch(exist_ok=False)
    trial.unlink()
    return None


class AudioFile:
    """The file that `write_audio` is writing."""

    def __init__(self, encoder: Encoder, path: Path) -> None:
        self._encoder = encoder
        self._path = path
        self._count = 0
        self._chapters: list[tuple[float, str]] = []

    @property
    def seconds(self) -> float:
        return self._count / SAMPLE_RATE

    def write(self, samples: Samples) -> None:
        with explaining_write_errors(self._path):
            self._encoder.feed(samples)
        self._count += len(samples)

    def chapter(self, title: str, at: float | None = None) -> None:
        """Start a chapter here, or `at` seconds into the file. M4A and M4B keep it, and MP3 if `Tags` named it."""
        self._chapters.append((self.seconds if at is None else max(0, at), title))


@contextmanager
def write_audio(
    path: str | os.PathLike[str], format: str | None = None, *, tags: Tags | None = None
) -> Iterator[AudioFile]:
    """Yield a file to write samples to. It appears at `path` only if the block succeeds."""
    spec = find_format(check_output(path, format))
    path = Path(path).expanduser()
    remove_abandoned(path)
    tags, options, room = tags or Tags(), dict(spec.file_options), 0
    if spec.muxer == "mp3" and tags.chapters:
        room = id3_room(tags.chapters)
        options["metadata_header_padding"] = str(room)
    if spec.muxer == "mp4" and len(tags.chapters) >= LONGEST_LIST:  # the opening may be one more
        options["movflags"] = "disable_chpl"  # or a player that prefers that list to the chapter track shows a part
    with ExitStack() as stack:
        scratch = stack.enter_context(replacing(path))
        with explaining_write_errors(path):
            encoder = Encoder(f"file:{scratch}", spec, options, tags)
        file = AudioFile(encoder, path)
        try:
            yield file
            with explaining_write_errors(path):
                chapters = marks(file._chapters, file.seconds)
                encoder.finish(chapters)
                if room and chapters:
                    fill_id3(scratch, room, chapters)
                stack.close()  # a full disk may show only in this last sync
        finally:
            with suppress(Exception):  # the failure that got us here is the one to report
                encoder.close()


def save_audio(path: str | os.PathLike[str], samples: Samples, format: str | None = None) -> None:
    with write_audio(path, format) as file:
        file.write(samples)


def check_binary(file: IO[bytes], format: str | None = None) -> str:
    """Refuse what audio cannot be written to, and return the format: by default that of the file's name, else wav."""
    if isinstance(file, io.TextIOBase) or not hasattr(file, "write"):
        raise InputError(f"Audio is written to a path or a binary file object, not to {type(file).__name__}.")
    format = format or EXTENSIONS.get(Path(str(getattr(file, "name", ""))).suffix.lower(), "wav")
    find_format(format)
    return format


def send_audio(file: IO[bytes], samples: Samples, format: str | None = None) -> None:
    """Write the bytes that `save_audio` would. They pass through a real file, whose headers can be completed."""
    format = check_binary(file, format)
    with tempfile.TemporaryDirectory() as folder:
        save_audio(path := Path(folder, "audio"), samples, format)
        with path.open("rb") as finished:
            shutil.copyfileobj(finished, file)


@contextmanager
def explaining_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:  # PyAV's I/O errors are OSErrors too
        advice = "Close it in other programs" if is_held_open(path, error) else "Free some disk space"
        raise EchoError(
            f"Could not write {str(path)!r}: {error.strerror or error}. Any earlier file of that name is "
            f"unchanged. {advice} or choose another place, then try again."
        ) from error
