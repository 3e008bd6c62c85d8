"""The voices that callers can name. A name is never taken for a path or a URL."""

import functools
from contextlib import suppress

from ..audio.reference import load_reference
from ..errors import InputError
from ..voices.finding import demo_voices, named_voice, recorded_voice
from ..voices.library import VoiceEntry, VoiceLibrary
from ..voices.voice import Voice
from .errors import ApiError, blaming

# OpenAI's own. Some clients allow no others.
STOCK_VOICES = frozenset(
    ("alloy", "ash", "ballad", "cedar", "coral", "echo", "fable", "marin", "nova", "onyx", "sage", "shimmer", "verse")
)


class Voices:
    """The library is read anew for each request, so `echo-cpu voices` takes effect without a restart."""

    def __init__(self, default: Voice | None, *, demo: bool) -> None:
        self.default = default
        self._library = VoiceLibrary()
        self._bundled = list(demo_voices()) if demo else []

    def names(self) -> list[str]:
        kept = [entry.name for entry in self._library.list() if entry.problem is None]
        return kept + [name for name in self._bundled if name not in self._library]

    def is_removable(self, name: str) -> bool:
        return name in self._library

    def revision(self) -> list[tuple[str, int, int, int]]:
        """Changes whenever a voice is added, replaced or removed."""
        files = []
        for path in self._library.folder.glob("*.safetensors"):
            with suppress(OSError):  # it has just been removed
                status = path.stat()
                files.append((path.name, status.st_ino, status.st_size, status.st_mtime_ns))
        return sorted(files)

    def find(self, name: str | None) -> Voice | None:
        name = name and name.strip()  # SillyTavern splits its list at the commas and keeps the spaces
        if name and name in self._library:
            with blaming("voice"):
                return named_voice(name)
        if not name or name.casefold() in STOCK_VOICES:
            return self.default
        if name.casefold() in self._bundled:
            return _bundled_voice(name.casefold())
        known = ", ".join([*self.names(), *sorted(STOCK_VOICES)])
        raise ApiError(400, "unknown_voice", f"There is no voice named {name!r}. Use one of: {known}.", param="voice")

    def add(self, name: str, recording: bytes) -> tuple[VoiceEntry, tuple[str, ...]]:
        """The new voice, and any warnings about its recording. No voice is ever replaced."""
        with blaming("name"):
            self._library.check_new(name, force=True)
        with blaming("audio_sample"):
            reference = load_reference(recording)
        try:
            return self._library.add(name, reference.samples), reference.warnings
        except InputError:
            if name not in self._library:
                raise
            message = f"There is already a voice named {name!r}. Choose another name, or remove that voice first."
            raise ApiError(409, "voice_exists", message, param="name") from None

    def remove(self, name: str) -> None:
        with suppress(InputError):
            return self._library.remove(name)
        if name.strip().casefold() in self._bundled:
            raise ApiError(400, "invalid_value", f"{name!r} comes with the demo model, and stays.", param="name")
        raise ApiError(404, "unknown_voice", f"The library has no voice named {name!r}.", param="name")


@functools.cache
def _bundled_voice(name: str) -> Voice:
    return recorded_voice(demo_voices()[name])
