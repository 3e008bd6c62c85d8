"""Play samples as they are made."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any

from echo_cpu.audio.samples import Resampler, Samples, checked, silence
from echo_cpu.errors import EchoError
from echo_cpu.units import SAMPLE_RATE

_BLOCK = SAMPLE_RATE // 10  # an interruption waits for at most one block
_MAX_QUEUED = 1200  # blocks: generation may run up to two minutes ahead


def check_playback() -> None:
    """Say now, before a model is loaded, if nothing could be played."""
    with play():
        pass


class Player:
    """The device that `play` has opened. A thread feeds it, so generation goes on meanwhile."""

    def __init__(self, stream: Any, thread: ThreadPoolExecutor) -> None:
        self._stream = stream
        self._thread = thread
        self._resampler = Resampler(SAMPLE_RATE, round(stream.samplerate))
        self._queued: deque[Future[object]] = deque()

    def write(self, samples: Samples) -> None:
        samples = checked(samples)
        for start in range(0, len(samples), _BLOCK):
            self._queue(self._resampler.feed(samples[start : start + _BLOCK]))

    def _queue(self, block: Samples) -> None:
        self._queued.append(self._thread.submit(self._stream.write, block.clip(-1, 1)))
        while self._queued and (len(self._queued) > _MAX_QUEUED or self._queued[0].done()):
            self._queued.popleft().result()

    def _drain(self) -> None:
        self._queue(self._resampler.feed(silence(), last=True))
        for played in self._queued:
            played.result()
        self._stream.stop()  # waits for the device's own buffer


@contextmanager
def play() -> Iterator[Player]:
    """Yield a player for the default device. Leaving the block waits for the end; an error stops at once."""
    try:
        import sounddevice
    except ImportError as error:
        raise EchoError("Playback needs the sounddevice package: pip install 'echo-cpu[play]'") from error
    except OSError as error:
        raise EchoError(
            "Playback needs the PortAudio library. On Debian or Ubuntu: apt install libportaudio2"
        ) from error

    try:
        rate = SAMPLE_RATE
        try:
            sounddevice.check_output_settings(samplerate=rate, channels=1, dtype="float32")
        except sounddevice.PortAudioError:  # some devices run at one rate only
            rate = sounddevice.query_devices(kind="output")["default_samplerate"]
        with closing(sounddevice.OutputStream(samplerate=rate, channels=1, dtype="float32")) as stream:
            stream.start()
            thread = ThreadPoolExecutor(1, "playback")
            try:
                player = Player(stream, thread)
                yield player
                player._drain()
            finally:
                thread.shutdown(cancel_futures=True)
    except sounddevice.PortAudioError as error:
        raise EchoError(
            f"No sound device can be used ({error}). Connect one, or write the speech to a file."
        ) from error
