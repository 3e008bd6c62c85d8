"""The ways in which a job's audio is put into a body."""

import base64
import json
import math
from typing import Any

from ..units import FRAME_SAMPLES
from .errors import ApiError
from .jobs import Audio, Done, Job

KEEP_ALIVE_SECONDS = 5.0


class Framing:
    """Bare audio. Its status is held back for a while, so that an early failure is a proper error."""

    starts_at_once = False
    states_length = False
    aborts = True  # a failed body is left unterminated, which every HTTP client reports

    def __init__(self, media_type: str) -> None:
        self.media_type = media_type
        self.idle_seconds = KEEP_ALIVE_SECONDS

    def judged(self, outcome: Done | ApiError) -> Done | ApiError:
        """Audio has no place for a warning, so speech that may lack words is a failure."""
        if isinstance(outcome, Done) and outcome.stats and (doubtful := outcome.stats.cut_off):
            message = f'Words may be missing from the speech of "{doubtful[0]}". Try another seed.'
            return ApiError(500, "failed", message)
        return outcome

    def idle(self) -> bytes:
        return b""

    def audio(self, audio: Audio) -> bytes:
        return audio[0]

    def done(self, done: Done) -> bytes:
        return b""

    def failed(self, error: ApiError) -> bytes:
        return b""


class WholeFile(Framing):
    """Nothing is sent until the end, so every failure is a proper error."""

    states_length = True
    _file = b""

    def audio(self, audio: Audio) -> bytes:
        self._file += audio[0]
        return b""

    def done(self, done: Done) -> bytes:
        return self._file


class SpeechEvents(Framing):
    """OpenAI's server-sent events. It aborts too, for the clients that skip events which they do not know."""

    starts_at_once = True

    def __init__(self, text: str) -> None:
        super().__init__("text/event-stream")
        self._input_tokens = len(text.encode())

    def idle(self) -> bytes:
        return b": keep-alive\n\n"

    def audio(self, audio: Audio) -> bytes:
        return _event("speech.audio.delta", audio=_base64(audio[0]))

    def done(self, done: Done) -> bytes:
        given, made = self._input_tokens, math.ceil(done.samples / FRAME_SAMPLES)
        usage = {"input_tokens": given, "output_tokens": made, "total_tokens": given + made}
        return _event("speech.audio.done", usage=usage, warnings=done.stats.warnings if done.stats else [])

    def failed(self, error: ApiError) -> bytes:
        return _event("error", **error.body())


class PageEvents(Framing):
    """For the web page: progress, and the audio twice, as the file to keep and as PCM to play at once."""

    starts_at_once = True
    aborts = False  # a browser would drop the event that gives the reason

    def __init__(self, job: Job) -> None:
        super().__init__("text/event-stream")
        self.idle_seconds = 0.5
        self._job = job

    def judged(self, outcome: Done | ApiError) -> Done | ApiError:
        return outcome  # the page names each doubtful sentence

    def idle(self) -> bytes:
        if not (self._job.started and self._job.stream):
            return _event("waiting")
        return _event("progress", **self._job.stream.progress._asdict())

    def audio(self, audio: Audio) -> bytes:
        return _event("audio", file=_base64(audio[0]), pcm=_base64(audio[1])) + self.idle()

    def done(self, done: Done) -> bytes:
        return _event("done", stats=dict(done.stats or {}))

    def failed(self, error: ApiError) -> bytes:
        return _event("error", **error.body())


def _event(kind: str, **fields: Any) -> bytes:
    return f"data: {json.dumps({'type': kind, **fields})}\n\n".encode()


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
