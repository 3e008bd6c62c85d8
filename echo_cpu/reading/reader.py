"""Takes texts through the pipeline to their outputs, with one set of voices, one model and one set of options."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..audio.tags import Tags
from ..engine.lazy import LazyEngine
from ..errors import InputError, option
from ..pipeline.caching import ModelKeys
from ..pipeline.options import SpeechOptions
from ..pipeline.reading_state import ReadingState
from ..pipeline.request import Request
from ..pipeline.roles import Roles
from ..pipeline.speech import Stats
from ..pipeline.stream import Spoken, Stream
from ..pipeline.verifying import Listener
from ..storage.cache import Cache, digest, speech_limit
from ..text.chunks import Chunk, Passage
from ..text.cleaning import SPEAKER_TAG
from ..text.pronunciations import Pronunciations
from ..text.script import QUOTES
from ..units import clock
from ..voices.finding import VoiceSource, find_voice
from ..voices.voice import voice_key
from .chapters import Choice
from .history import History, Name
from .output import Destination, Output, is_file_object
from .pace import Pace
from .recording import Track, record
from .repairs import Repairs, Timeline

if TYPE_CHECKING:
    from ..engine.engine import Engine

log = logging.getLogger(__name__)


class Task(NamedTuple):
    """One text, checked and ready to speak."""

    request: Request
    name: Name | None  # without one, its chunks are not kept
    tracks: Sequence[Track]


class Reader:
    """Everything is checked when it is given. The models are loaded only when there is something to say."""

    def __init__(
        self, engine: LazyEngine, destination: Destination, voice: VoiceSource | None, options: Mapping[str, Any]
    ) -> None:
        self._engine, self.destination, self.options = engine, destination, options
        self.repairs, self.choice = Repairs.of(options), Choice.of(options)
        self._caches = options.get("cache") is not False
        if self.repairs and not self._caches:
            raise InputError(
                f"{self.repairs.option} keeps the other chunks in the cache, "
                f"so it cannot go with {option('cache', False)}."
            )
        if options.get("whisper") and not options.get("verify"):
            verify = option("verify", True)
            raise InputError(f"{option('whisper')} names the model for {verify}. Add {verify}, or leave it out.")
        speech_limit()  # refuses a bad one

        seconds, raw = options.get("voice_seconds"), options.get("raw", False)
        self._voice = None if voice is None else find_voice(voice, demo=engine.is_demo, max_seconds=seconds, raw=raw)
        self._roles = Roles(options.get("cast"), options.get("quotes"), demo=engine.is_demo, max_seconds=seconds)
        self._given_voices = {None: voice, QUOTES: options.get("quotes")}
        named = [voice, *self._roles.sources.values(), *map(options.get, ("pronunciations", "continue_from", "cover"))]
        self._inputs = [item for each in named for item in (each if isinstance(each, list | tuple) else [each])]
        is_live = options.get("play") or (is_file_object(destination) and options.get("block_frames") is not None)
        self._arguments: dict[str, Any] = {
            "low_latency": bool(is_live),
            **{name: value for name, value in options.items() if name in SpeechOptions.__annotations__},
            "cache": self._caches,
        }
        self.pronunciations = Pronunciations.load(options.get("pronunciations"))
        if options.get("pronunciations") is not None:  # read once for a whole folder
            self._arguments["pronunciations"] = self.pronunciations
        self._listener: Listener | None = None

    def request(self, text: str | Sequence[Passage]) -> Request:
        demo, written = self._engine.is_demo, bool(self.repairs or self.options.get("subtitles"))
        request = Request(text, self._voice, demo=demo, roles=self._roles, keep_written=written, **self._arguments)
        request.warnings += Output.of(self.destination, self.options).warnings()
        return request

    def voice_name(self, role: str | None) -> str | None:
        """What the user calls the voice of a role. One that was given as data has no name."""
        given = self._given_voices.get(role, role)
        return os.fspath(given) if isinstance(given, str | os.PathLike) else None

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
        self._opened()

    def say(self, text: str) -> Stats:
        output, request = self.check(Output.of(self.destination, self.options)), self.request(text)
        name = Name(text) if len(request.plan.chunks) > 1 or self.repairs else None
        return self.speak(Task(request, name, [Track(output, Tags(), slice(None))]))

    def redone(self, task: Task) -> dict[int, Chunk]:
        """The chunks to make again, by number."""
        timeline = self._timeline(task, task.tracks[0], Cache()) if len(task.tracks) == 1 else None
        return self.repairs.chunks(task.request, timeline)

    def speak(self, task: Task, finished: list[int] | None = None) -> Stats:
        """The number of each chunk is added to `finished` as it ends."""
        (request, name, tracks), redone, cache = task, self.redone(task), Cache()
        self.load()
        engine, pace, chunks = self._opened(), self._pace(request, cache), request.plan.chunks
        request.caches_chunks &= name is not None

        def on_chunk() -> None:
            if finished is not None:
                finished.append(request.numbers[len(stream.timeline) - 1])
            if request.caches_chunks:
                pace.note_chunk(stream, ModelKeys.of(engine))

        def on_track(track: Track, spoken: list[Spoken]) -> None:
            numbers = request.numbers[track.span]
            if request.caches_chunks and (timeline := self._timeline(task, track, cache)):
                timeline.keep(chunks[track.span], numbers, spoken)
            if track.chapter:
                log.info("Wrote %s", track.output.path)
            _tell_of_retakes(redone, zip(numbers, spoken, strict=True), track.output.path)

        with nullcontext() if name is None else History(name, request, cache).continuing(redone.values()) as state:
            stream = self._stream(request, cache, state)
            record(stream, chunks, tracks, on_chunk, on_track)
        return stream.stats

    def expected_work(self, task: Task) -> float | None:
        """Seconds for the chunks that are not in the cache, at the pace of the last reading made in the same way."""
        assert task.name
        cache, redone = Cache(), self.redone(task)
        state = History(task.name, task.request, cache).foreseen(redone.values())
        return self._pace(task.request, cache).seconds_left(state)

    def _opened(self) -> "Engine":
        return self._engine.get()

    def _stream(self, request: Request, cache: Cache, state: ReadingState | None) -> Stream:
        return Stream(self._opened(), request, cache=cache, state=state, listener=self._listener)

    def _way(self) -> object:
        """What decides the pace, beside the request."""
        return self._engine.options, bool(self.options.get("verify"))

    def _pace(self, request: Request, cache: Cache) -> Pace:
        return Pace(request, self._way(), cache)

    def _timeline(self, task: Task, track: Track, cache: Cache) -> Timeline | None:
        """A chapter's own file has the times of a reading of that chapter alone."""
        request, choice = task.request, self.choice
        if task.name is None:
            return None
        ranges = ((track.chapter, track.chapter),) if track.chapter else choice.ranges
        part = ranges, choice.body_only and not track.chapter, choice.notes
        voices = sorted((role.casefold(), voice_key(voice)) for role, voice in request.voices.items())
        return Timeline(
            digest("timeline", History(task.name, request, cache).key, float(request.speed), voices, part), cache
        )


def _tell_of_retakes(redone: Mapping[int, Chunk], spoken: Iterable[tuple[int, Spoken]], path: Path | None) -> None:
    for number, (_, start, end, _) in spoken:
        if chunk := redone.get(number):
            place = f"{clock(start)} to {clock(end)}{f' in {path}' if path else ''}"
            log.info(
                'Remade chunk %d, at %s: "%s"', number, place, SPEAKER_TAG.sub("", chunk.written or chunk.text).strip()
            )
