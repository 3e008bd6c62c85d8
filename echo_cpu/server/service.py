"""The loaded model, as the routes see it."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request

from ..echo import Echo
from ..pipeline.progress import Progress
from ..pipeline.stream import Stream
from ..text.planning import NoWordsError
from ..text.pronunciations import Pronunciations
from ..voices.voice import Voice
from ..weights.locate import BASE_REPO
from .bodies import SpeechBody
from .errors import ApiError, blaming
from .turns import TurnQueue
from .voices import Voices

_PUBLISHED_LICENCE = "CC-BY-NC-SA-4.0, for the weights and for the audio made with them: no commercial use."


class Service:
    def __init__(
        self, tts: Echo, queue: TurnQueue, preset: str, voice: Voice | None, pronunciations: Pronunciations | None
    ) -> None:
        self.queue, self.preset, self.is_demo = queue, preset, tts.engine.is_demo
        self.voices = Voices(voice, demo=self.is_demo)
        self.model, self.licence = _describe(tts)
        self._tts, self._pronunciations = tts, pronunciations

    def warm_up(self, on_progress: Callable[[Progress], None] | None = None) -> None:
        """Calibrate, read the weights and encode the default voice, so that the first caller does not wait for that."""
        self._tts.say("The server is starting.", self.voices.default, preset=self.preset, on_progress=on_progress)

    def stream(self, body: SpeechBody) -> Stream | None:
        """Checked in full, with no work done yet. None if the text has no words."""
        voice = self.voices.find(body.voice)
        with blaming("input"):
            try:
                return self._tts.stream(
                    body.input,
                    voice,
                    preset=body.preset or self.preset,
                    seed=body.seed,
                    speed=body.speed,
                    pronunciations=self._pronunciations,
                )
            except NoWordsError:
                return None


def _describe(tts: Echo) -> tuple[str, str]:
    name = tts.engine.checkpoint.name
    if tts.engine.is_demo:
        return "demo", "Apache-2.0"
    if name in ("base", BASE_REPO):
        return BASE_REPO, _PUBLISHED_LICENCE
    shown = Path(name).resolve().name if Path(name).expanduser().is_dir() else name  # not where it is kept
    return shown, f"That of its publisher. Echo-TTS and its codec are under {_PUBLISHED_LICENCE}"


async def _loaded(request: Request) -> Service:
    service: Service | None = request.app.state.service
    if service is None:
        raise ApiError(503, "loading", "The model is still loading. Try again shortly.", headers={"Retry-After": "5"})
    return service


Loaded = Annotated[Service, Depends(_loaded)]
