"""What to say and how, checked in full before any model is needed. No torch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from ..audio.speed import MAX_SPEED, MIN_SPEED
from ..errors import InputError, option
from ..presets import CLONE_SAFE_MIN_T, check_range, check_seed, resolve
from ..text.cleaning import has_words
from ..text.planning import NO_WORDS, PAUSE_TAG, Chunk, NoWordsError, Passage, Plan, plan, split_in_two
from ..text.pronunciations import Pronunciations
from ..text.splitting import speaking_cost
from ..text.tokens import tokenize
from ..units import FRAME_SAMPLES, MAX_REFERENCE_SECONDS
from ..voices.finding import VoiceSource, find_voice
from ..voices.voice import Voice
from .idle import idle_options
from .job import in_one_line
from .options import SamplingOptions, SpeechOptions, check_known

MAX_CONTINUED_SECONDS = 20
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
        **options: Unpack[SpeechOptions],
    ) -> None:
        """`demo` lets the demo model's voices be named."""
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
        # For the chunks that take their voice from the opening.
        self.following = resolve(preset, True, **overrides)
        if not has_voice and "cfg_min_t" not in given:
            self.following = replace(self.following, cfg_min_t=min(self.following.cfg_min_t, CLONE_SAFE_MIN_T))

        is_document = isinstance(text, list | tuple) and all(isinstance(passage, Passage) for passage in text)
        if not (isinstance(text, str) or is_document):
            raise InputError(f"The text must be a string, not {type(text).__name__}.")
        if raw and "pronunciations" in given:
            raise InputError(
                f"{option('raw')} leaves the text alone, so it cannot take {option('pronunciations')}. Leave one out."
            )
        wording: dict[str, Any] = {
            "normalize": options.get("normalize", True),
            "pronunciations": Pronunciations.load(options.get("pronunciations")),
        }
        self.plan = (
            _as_given(text) if raw else plan(text, short_opening=self.low_latency and not self.pinned, **wording)
        )
        if self.pinned and isinstance(text, str) and not PAUSE_TAG.search(text):
            self.plan = _in_one_window(self.plan)

        self.continuation: Continuation | None = None
        if (recording is None) != (transcript is None):
            raise InputError(
                f"To continue a recording, give both {option('continue_from')} and {option('transcript')}."
            )
        if recording is not None and transcript is not None:
            said = _as_given(transcript) if raw else plan(transcript, **wording)
            self.continuation = Continuation(_whole(recording, demo, raw), _text_of(said))
            if not raw:
                self.plan = _with_room(self.plan, self.continuation.recording.seconds)
            tokenize(in_one_line([self.continuation.transcript, self.plan.chunks[0].text]))

        self.voice = self.continuation.recording if self.continuation else None
        if voice is not None:
            self.voice = find_voice(voice, demo=demo, max_seconds=options.get("voice_seconds"), raw=raw)
        self.warnings = [
            *self.plan.warnings,
            *(self.voice.warnings if self.voice else ()),
            *idle_options(given, self.settings, has_voice=has_voice, continues=recording is not None),
        ]
        if has_voice and (warning := self.settings.cloning_warning()):
            self.warnings.append(warning)

    @property
    def is_live(self) -> bool:
        """Whether audio is handed on before its chunk has been sampled to the end."""
        return self.low_latency and self.settings.block_frames is not None

    @property
    def preset(self) -> str:
        """The one that most of the speech is made with."""
        return (self.following if len(self.plan.chunks) > 1 else self.settings).preset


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
    return replace(whole, chunks=(Chunk(_text_of(whole)),))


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
        chunks = (*halves, *chunks[1:])
    return replace(whole, chunks=chunks)
