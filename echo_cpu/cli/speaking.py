"""What `say` and `read` share: their options, and the way from a checked request to its output."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..errors import InputError
from ..presets import DEVICES, PRECISIONS, check_choice
from ..weights.locate import is_demo
from .idle import idle_options
from .options import Json, ModelOptions, Preset, SamplingOptions, Seed
from .terminal import logged_warnings, warn

if TYPE_CHECKING:
    from ..echo import Echo
    from ..pipeline.request import Request
    from ..pipeline.speech import Stats
    from ..reading.output import Output
    from ..reading.verifying import Verifier
    from ..text.planning import Passage


def _repair(text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Resume and repair", **more)


@dataclass(frozen=True)
class SpeakingOptions:
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", help="A .wav, .flac, .mp3, .opus, .aac, .m4a or .m4b file; - for a pipe."),
    ] = None
    voice: Annotated[str | None, typer.Option(help="A name from the library, or a recording to clone.")] = None
    voice_seconds: Annotated[
        float | None, typer.Option(help="Use this much of the recording: 30 by default, 300 at most.")
    ] = None
    preset: Preset = "auto"
    seed: Seed = 0
    speed: Annotated[float, typer.Option(help="From 0.25 to 4. The pitch stays the same.")] = 1.0
    play: Annotated[bool, typer.Option("--play", help="Play the speech as it is made.")] = False
    format: Annotated[str | None, typer.Option(help="The audio format. By default the extension's, else wav.")] = None
    subtitles: Annotated[str | None, typer.Option(help="Also write this .srt or .vtt file.")] = None
    normalize: Annotated[bool, typer.Option(help="Put numbers, dates and abbreviations into words.")] = True
    pronunciations: Annotated[str | None, typer.Option(help="A file of lines such as: SQL = sequel")] = None
    low_latency: Annotated[
        bool | None,
        typer.Option(help="Start with a short chunk. By default with --play, or --block-frames into a pipe."),
    ] = None
    as_json: Json = False
    cache: Annotated[bool, _repair("Keep finished chunks, so that no chunk is made twice.")] = True
    redo: Annotated[
        list[int] | None, _repair("Make chunk N again with another seed. Can be repeated.", metavar="N")
    ] = None
    verify: Annotated[bool, _repair("Have Whisper check each chunk, and reroll wrong ones.", "--verify")] = False
    whisper: Annotated[str | None, _repair("The Whisper model for --verify: a Hub id or a folder.")] = None


class Session:
    """One command's voice and models. The models are loaded only when there is something to say."""

    def __init__(
        self, options: SpeakingOptions, model: ModelOptions, sampling: SamplingOptions, raw: bool = False
    ) -> None:
        from ..storage.cache import Cache
        from ..text.pronunciations import Pronunciations
        from ..voices.voice import find_voice

        if options.output == "-" and options.as_json:
            raise InputError("--json and -o - both need standard output. Write the audio to a file.")
        if options.redo and not options.cache:
            raise InputError("--redo keeps the other chunks in the cache, so it cannot go with --no-cache.")
        if options.whisper and not options.verify:
            raise InputError("--whisper names the model for --verify. Add --verify, or leave it out.")
        check_choice("device", model.device, DEVICES)
        check_choice("precision", model.precision, PRECISIONS)
        self.options, self.model, self.cache = options, model, Cache()
        demo, voice, words = is_demo(model.model), options.voice, options.pronunciations
        live = options.play or (options.output == "-" and sampling.block_frames is not None)
        self._arguments = {
            "voice": None
            if voice is None
            else find_voice(voice, demo=demo, max_seconds=options.voice_seconds, raw=raw),
            "preset": options.preset,
            "seed": options.seed,
            "raw": raw,
            "speed": options.speed,
            "normalize": options.normalize,
            "pronunciations": None if words is None else Pronunciations.load(words),
            "low_latency": live if options.low_latency is None else options.low_latency,
            "demo": demo,
            **sampling.overrides(),
        }
        for message in idle_options(options, sampling):
            warn(message)
        self._echo: Echo | None = None
        self._verifier: Verifier | None = None

    def request(self, text: "str | Sequence[Passage]", **more: Any) -> "Request":
        from ..pipeline.reading_state import check_redo
        from ..pipeline.request import Request

        request = Request(text, **self._arguments, **more)
        check_redo(self.options.redo or (), request.plan.chunks)
        return request

    def output(self, *inputs: str | None) -> "Output":
        """Where the options send one text, checked."""
        from ..reading.output import Output

        options = self.options
        path = None if options.output in (None, "-") else Path(str(options.output)).expanduser()
        subtitles = None if options.subtitles is None else Path(options.subtitles).expanduser()
        if path and path.name and options.subtitles in ("srt", "vtt"):
            subtitles = path.with_suffix(f".{options.subtitles}")
        output = Output(path, options.output == "-", options.format, options.play, subtitles)
        self.check(output, *inputs)
        return output

    def check(self, output: "Output", *inputs: str | None) -> None:
        """Refuse an output that cannot be written, or that would replace `inputs` or a file that the options name."""
        names = filter(None, (*inputs, self.options.voice, self.options.pronunciations))
        output.check(Path(os.path.expanduser(name)) for name in names)  # noqa: PTH111 (a voice may be named ~me)

    def load(self) -> "Echo":
        if self._echo is None:
            from ..echo import Echo

            if self.options.verify:  # first, since a missing extra should not wait for a download of 7.5 GB
                from ..reading.verifying import Verifier

                self._verifier = Verifier(self.options.whisper)
            self._echo = Echo.load(**asdict(self.model))
        return self._echo

    def speak(self, request: "Request", output: "Output", name: str | None, title: str | None = None) -> "Stats":
        """`name` says which text this is, from one run to the next. Without one, the cache is not used."""
        from ..pipeline.reading_state import remembered_state
        from ..pipeline.stream import Stream
        from .report import showing_progress

        engine = self.load().engine
        cache, choices = None, None
        if name is not None and self.options.cache:
            cache, choices = self.cache, remembered_state(self.cache, name, request, self.options.redo or ())
        with showing_progress() as show:
            stream = Stream(engine, request, on_progress=show, cache=cache, choices=choices, listener=self._verifier)
            output.write(stream, title)
        stats = stream.stats
        if self.options.cache and not stats.reused_chunks and stats.chunks > 1:
            self.cache.put("notes", self._pace_key(request), facts={"rtf": stats.rtf * request.speed})
        return stats

    def expected_work(self, request: "Request") -> float | None:
        """Seconds, at the pace of the last reading that was made in the same way."""
        entry = self.cache.get("notes", self._pace_key(request))
        return entry.facts["rtf"] * request.plan.expected_seconds if entry else None

    def _pace_key(self, request: "Request") -> str:
        from ..storage.cache import digest

        return digest("pace", self.model, request.following, self.options.verify)


def as_result(stats: "Sequence[Stats]") -> dict[str, Any]:
    """The `--json` fields for one text, or the totals of several. Warnings include those from loading."""
    result: dict[str, Any] = dict(stats[-1]) if stats else {"preset": None, "precision": None}
    for name in ("audio_seconds", "total_seconds", "load_seconds", "passes", "retries", "chunks", "reused_chunks"):
        result[name] = sum(one[name] for one in stats)
    stages = dict.fromkeys(stage for one in stats for stage in one.stages)
    return result | {
        "rtf": result["total_seconds"] / result["audio_seconds"] if stats else 0.0,
        "stages": {stage: sum(one.stages.get(stage, 0.0) for one in stats) for stage in stages},
        "first_audio_seconds": stats[0].first_audio_seconds if stats else None,
        "cut_off": [text for one in stats for text in one.cut_off],
        "warnings": list(dict.fromkeys(logged_warnings)),
    }
