"""Takes texts through the pipeline to their outputs, with one voice, one model and one set of options."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from ..engine.lazy import LazyEngine
from ..errors import InputError, option
from ..pipeline.options import SpeechOptions
from ..pipeline.request import Request
from ..pipeline.speech import Stats
from ..pipeline.stream import Stream
from ..pipeline.verifying import Listener
from ..storage.cache import Cache, digest, speech_limit
from ..text.planning import Passage
from ..text.pronunciations import Pronunciations
from ..voices.finding import VoiceSource, find_voice
from .history import Name, continuing
from .output import Destination, Output, is_file_object


class Reader:
    """Everything is checked when it is given. The models are loaded only when there is something to say."""

    def __init__(
        self, engine: LazyEngine, destination: Destination, voice: VoiceSource | None, options: Mapping[str, Any]
    ) -> None:
        self._engine, self.destination, self.options = engine, destination, options
        self.redo: Sequence[int] = options.get("redo") or ()
        if not isinstance(self.redo, Sequence):
            raise InputError(f"{option('redo')} takes a list of chunks' numbers, not {self.redo!r}.")
        self._caches = options.get("cache") is not False
        if self.redo and not self._caches:
            raise InputError(
                f"{option('redo')} keeps the other chunks in the cache, so it cannot go with {option('cache', False)}."
            )
        if options.get("whisper") and not options.get("verify"):
            verify = option("verify", True)
            raise InputError(f"{option('whisper')} names the model for {verify}. Add {verify}, or leave it out.")
        speech_limit()  # refuses a bad one

        named = [voice, options.get("pronunciations"), options.get("continue_from")]
        self._inputs = [item for each in named for item in (each if isinstance(each, list | tuple) else [each])]
        seconds, raw = options.get("voice_seconds"), options.get("raw", False)
        self._voice = None if voice is None else find_voice(voice, demo=engine.is_demo, max_seconds=seconds, raw=raw)
        is_live = options.get("play") or (is_file_object(destination) and options.get("block_frames") is not None)
        self._arguments: dict[str, Any] = {
            "low_latency": bool(is_live),
            **{name: value for name, value in options.items() if name in SpeechOptions.__annotations__},
            "cache": self._caches,
        }
        if options.get("pronunciations") is not None:  # read once for a whole folder
            self._arguments["pronunciations"] = Pronunciations.load(options["pronunciations"])
        self._listener: Listener | None = None

    def request(self, text: str | Sequence[Passage]) -> Request:
        request = Request(text, self._voice, demo=self._engine.is_demo, **self._arguments)
        count = len(request.plan.chunks)
        for number in self.redo:
            if not (isinstance(number, int) and 1 <= number <= count):
                raise InputError(
                    f"There is no chunk {number!r} to redo: they are numbered from 1 to {count}. "
                    "`echo-cpu read --dry-run` and `echo_cpu.plan` list them."
                )
        request.warnings += Output.of(self.destination, self.options).warnings()
        return request

    def check(self, output: Output, *inputs: object) -> Output:
        """Refuse an output that cannot be written, or that would replace `inputs` or a file that the options name."""
        names = (name for name in (*inputs, *self._inputs) if isinstance(name, str | os.PathLike))
        output.check(Path(os.path.expanduser(name)) for name in names)  # noqa: PTH111 (a voice may be named ~me)
        return output

    def load(self) -> None:
        if self.options.get("verify") and self._listener is None:
            from ..listening.judge import WhisperJudge

            # First, since a missing extra should not wait for a download of 7.5 GB.
            self._listener = WhisperJudge(self.options.get("whisper"))
        self._engine.get()

    def speak(self, request: Request, output: Output, name: Name | None, title: str | None = None) -> Stats:
        """Without a `name`, the chunks are not kept."""
        self.load()
        cache = Cache()
        request.caches_chunks &= name is not None
        with nullcontext() if name is None else continuing(name, request, self.redo, cache) as state:
            stream = Stream(self._engine.get(), request, cache=cache, state=state, listener=self._listener)
            output.write(stream, title)
        stats = stream.stats
        if self._caches and not stats.reused_chunks and stats.chunks > 1:
            cache.put("memo", self._pace_key(request), facts={"rtf": stats.rtf * request.speed})
        return stats

    def expected_work(self, request: Request) -> float | None:
        """Seconds, at the pace of the last reading that was made in the same way."""
        entry = Cache().get("memo", self._pace_key(request))
        return entry.facts["rtf"] * request.plan.expected_seconds if entry else None

    def _pace_key(self, request: Request) -> str:
        return digest("pace", self._engine.options, request.following, bool(self.options.get("verify")))
