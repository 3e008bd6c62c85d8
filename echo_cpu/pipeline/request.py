"""What to say and how, checked in full before any model is needed. No torch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from ..audio.loudness import MAX_LOUDNESS, MIN_LOUDNESS
from ..audio.speed import MAX_SPEED, MIN_SPEED
from ..errors import InputError, option
from ..presets import CLONE_SAFE_MIN_T, check_range, check_seed, resolve
from ..text.chunks import Chunk, Passage, Plan
from ..text.cleaning import has_words
from ..text.planning import NO_WORDS, PAUSE_TAG, NoWordsError, plan, split_in_two
from ..text.pronunciations import Pronunciations
from ..text.splitting import speaking_cost
from ..text.tokens import tokenize
from ..units import FRAME_SAMPLES, MAX_REFERENCE_SECONDS
from ..voices.finding import VoiceSource, find_voice
from ..voices.voice import Voice
from .idle import idle_options
from .job import in_one_line
from .options import SamplingOptions, SpeechOptions, check_known
from .roles import Roles

MAX_CONTINUED_SECONDS = 20
CAST_LOUDNESS = -20.0  # LUFS; a fixed level matches the voices, and keeps one from changing the others
_SHARED_SECONDS = 25  # for a recording and the speech after it, of the window's 29.7
_WINDOW_COST = 420  # beyond this the model rushes
_PATCH_SAMPLES = 4 * FRAME_SAMPLES


@dataclass(frozen=True)
class Continuation:
    recording: Voice
    transcript: str


class Request:
    def __init__(
        self,
        text: str | Sequence[Passage],
        voice: VoiceSource | None = None,
        *,
        demo: bool = False,
        roles: Roles | None = None,
        keep_written: bool = False,
        **options: Unpack[SpeechOptions],
    ) -> None:
        """`demo` lets the demo model's voices be named. `roles` are those of the options, if already loaded."""
        check_known(options, SpeechOptions)
        overrides = {name: value for name, value in options.items() if name in SamplingOptions.__annotations__}
        given = [name for name, value in options.items() if value is not None]
        preset, raw = options.get("preset", "auto"), options.get("raw", False)
        recording, transcript = options.get("continue_from"), options.get("transcript")
        self.seed, self.raw = check_seed(options.get("seed", 0)), raw
        self.low_latency, self.on_progress = options.get("low_latency", False), options.get("on_progress")
        self.speed: float = check_range("speed", options.get("speed", 1.0), MIN_SPEED, MAX_SPEED)
        self.caches_chunks = bool(options.get("cache"))
        self.caches_voice = self.caches_chunks or "cache" not in given
        self.pinned = raw or "frames" in given  # each chunk is generated exactly once

        if raw and "int8" not in given and preset != "turbo":
            overrides["int8"] = False  # `raw` takes no approximation unasked
        has_voice = voice is not None or recording is not None
        self.settings = resolve(preset, has_voice, **overrides)
        # For the chunks that are given a voice, and for those that take theirs from the opening.
        self.cloning = self.following = resolve(preset, True, **overrides)
        if not has_voice and "cfg_min_t" not in given:
            self.following = replace(self.following, cfg_min_t=min(self.following.cfg_min_t, CLONE_SAFE_MIN_T))

        is_document = isinstance(text, list | tuple) and all(isinstance(passage, Passage) for passage in text)
        if not (isinstance(text, str) or is_document):
            raise InputError(f"The text must be a string, not {type(text).__name__}.")
        for name in ("pronunciations", "cast", "quotes", "loudness") if raw else ():
            if name in given:
                raise InputError(f"{option('raw')} adds nothing, so it cannot take {option(name)}. Leave one out.")
        seconds = options.get("voice_seconds")
        roles = roles or Roles(options.get("cast"), options.get("quotes"), demo=demo, max_seconds=seconds)
        wording: dict[str, Any] = {
            "normalize": options.get("normalize", True),
            "pronunciations": Pronunciations.load(options.get("pronunciations")),
        }
        cutting: dict[str, Any] = {"short_opening": self.low_latency and not self.pinned, "keep_written": keep_written}
        self.plan = _as_given(text) if raw else plan(text, parts=roles.parts, **cutting, **wording)
        self.voices = roles.voices(self.plan)  # by role
        if self.pinned and isinstance(text, str) and not PAUSE_TAG.search(text) and not self.voices:
            self.plan = _in_one_window(self.plan)

        self.continuation: Continuation | None = None
        if (recording is None) != (transcript is None):
            raise InputError(
                f"To continue a recording, give both {option('continue_from')} and {option('transcript')}."
            )
        if recording is not None and transcript is not None:
            if self.voices:
                raise InputError(f"{option('continue_from')} goes on in one voice, and this text has others.")
            said = _as_given(transcript) if raw else plan(transcript, **wording)
            self.continuation = Continuation(_whole(recording, demo, raw), _text_of(said))
            if not raw:
                self.plan = _with_room(self.plan, self.continuation.recording.seconds)
            tokenize(in_one_line([self.continuation.transcript, self.plan.chunks[0].text]))

        self.whole = self.plan  # of which `plan` may be made a part
        self.numbers: Sequence[int] = range(1, len(self.plan.chunks) + 1)  # of the plan's chunks, in the whole
        self.loudness: float | None = CAST_LOUDNESS if self.voices else None
        if "loudness" in given:
            self.loudness = check_range("loudness", options["loudness"], MIN_LOUDNESS, MAX_LOUDNESS)

        self.voice = self.continuation.recording if self.continuation else None
        if voice is not None:
            self.voice = find_voice(voice, demo=demo, max_seconds=seconds, raw=raw)
        voices = dict.fromkeys(filter(None, [self.voice, *self.voices.values()]))
        has_voice = bool(voices)
        self.warnings = [
            *self.plan.warnings,
            *roles.silent(self.plan),
            *(warning for each in voices for warning in each.warnings),
            *idle_options(given, self.settings, has_voice=has_voice, continues=recording is not None),
        ]
        if has_voice and (warning := self.cloning.cloning_warning()):
            self.warnings.append(warning)

    @property
    def is_live(self) -> bool:
        """Whether audio is handed on before its chunk has been sampled to the end."""
        return self.low_latency and self.settings.block_frames is not None

    @property
    def preset(self) -> str:
        """The one that most of the speech is made with."""
        return (self.following if len(self.whole.chunks) > 1 or self.voices else self.settings).preset


def _as_given(text: object) -> Plan:
    if not isinstance(text, str):
        raise InputError("raw speaks one piece of plain text, not a document.")
    if not has_words(text):
        raise NoWordsError(NO_WORDS)
    tokenize(text)
    return Plan((Chunk(text),))


def _text_of(whole: Plan) -> str:
    return in_one_line(chunk.text for chunk in whole.chunks)


def _in_one_window(whole: Plan) -> Plan:
    if len(whole.chunks) == 1 or sum(speaking_cost(chunk.text) for chunk in whole.chunks) > _WINDOW_COST:
        return whole
    written = " ".join(chunk.written or "" for chunk in whole.chunks).strip() or None
    return replace(whole, chunks=(Chunk(_text_of(whole), written=written),))


def _whole(source: VoiceSource, demo: bool, raw: bool) -> Voice:
    recording = find_voice(source, demo=demo, max_seconds=MAX_REFERENCE_SECONDS, raw=raw)
    if recording.seconds > MAX_CONTINUED_SECONDS:
        raise InputError(
            f"A recording to continue shares one window with the speech after it, so it can last up to "
            f"{MAX_CONTINUED_SECONDS} s, not {recording.seconds:.0f} s. Give its last sentences only."
        )
    # Encoding drops what is left over after whole patches, and here the very end matters most.
    return Voice(np.pad(recording.samples, (-len(recording.samples) % _PATCH_SAMPLES, 0)))


def _with_room(whole: Plan, taken: float) -> Plan:
    """Shorten the first chunk until it fits in a window after `taken` seconds."""
    chunks = whole.chunks
    while taken + chunks[0].expected_seconds > _SHARED_SECONDS and (halves := split_in_two(chunks[0])):
        chunks = (*(replace(half, written=None) for half in halves), *chunks[1:])
    return replace(whole, chunks=chunks)
