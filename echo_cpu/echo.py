"""The one class to learn."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from .engine import Engine
from .meter import Meter
from .pipeline.progress import Progress
from .pipeline.request import Request
from .pipeline.speech import Speech
from .pipeline.stream import Stream
from .storage.cache import Cache
from .voices.voice import Voice, VoiceSource, encoded, find_voice
from .weights.locate import default_model


class Echo:
    """A model, ready to speak. docs/python.md lists the options of `say` and `stream`."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str] | None = None,
        codec: str | os.PathLike[str] | None = None,
        device: str = "cpu",
        precision: str = "auto",
        threads: int | None = None,
        compile: bool | None = None,
    ) -> "Echo":
        """Fetch and check a model: "base", "demo", a folder or a Hub id. Weights are read on first use."""
        model = default_model() if model is None else model
        return cls(Engine.open(model, codec, device=device, precision=precision, threads=threads, compile=compile))

    def voice(self, source: VoiceSource, *, max_seconds: float | None = None) -> Voice:
        """Encode a library name, a recording (a path or its bytes), a list of recordings or 44.1 kHz samples."""
        voice = find_voice(source, demo=self.engine.is_demo, max_seconds=max_seconds)
        encoded(voice, self.engine, Meter())
        return voice

    def stream(
        self,
        text: str,
        voice: VoiceSource | None = None,
        *,
        cache: bool = False,
        on_progress: Callable[[Progress], None] | None = None,
        **options: Any,
    ) -> Stream:
        """Samples as they are decoded. Bad input is refused here, before any are asked for."""
        request = Request(text, voice, demo=self.engine.is_demo, **{"low_latency": True, **options})
        return Stream(self.engine, request, cache=Cache() if cache else None, on_progress=on_progress)

    def say(self, text: str, voice: VoiceSource | None = None, **options: Any) -> Speech:
        """A stream, collected. Nobody is waiting for its first samples, so its first chunk is a full one."""
        with self.stream(text, voice, **{"low_latency": False, **options}) as stream:
            return Speech(np.concatenate(list(stream)), stream.stats)
