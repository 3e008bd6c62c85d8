"""What to say and how, checked in full before any model is needed. No torch."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..audio.speed import MAX_SPEED, MIN_SPEED
from ..errors import InputError
from ..presets import CLONE_SAFE_MIN_T, check_range, check_seed, resolve
from ..text.cleaning import has_words
from ..text.planning import NO_WORDS, PAUSE_TAG, Chunk, NoWordsError, Passage, Plan, plan, split_in_two
from ..text.pronunciations import Pronunciations, PronunciationSource
from ..text.splitting import load
from ..text.tokens import tokenize
from ..units import FRAME_SAMPLES, MAX_REFERENCE_SECONDS
from ..voices.voice import Voice, VoiceSource, find_voice

MAX_CONTINUED_SECONDS = 20
_SHARED_SECONDS = 25  # for a recording and the speech after it, of the window's 29.7
_WINDOW_LOAD = 420  # beyond this the model rushes
_PATCH_SAMPLES = 4 * FRAME_SAMPLES


@dataclass(frozen=True)
class Continuation:
    recording: Voice
    transcript: str

    def followed_by(self, text: str) -> str:
        return _joined([Chunk(self.transcript), Chunk(text)])


class Request:
    """The one declaration of the options of `Echo.say` and `Echo.stream`. docs/python.md explains them.

    `demo` lets the demo model's voices be named, and `overrides` are fields of `Settings`.
    """

    def __init__(
        self,
        text: str | Sequence[Passage],
        voice: VoiceSource | None = None,
        *,
        preset: str = "auto",
        seed: int = 0,
        raw: bool = False,
        speed: float = 1.0,
        normalize: bool = True,
        pronunciations: PronunciationSource | Pronunciations | None = None,
        low_latency: bool = False,
        continue_from: VoiceSource | None = None,
        transcript: str | None = None,
        demo: bool = False,
        **overrides: Any,
    ) -> None:
        self.seed, self.raw, self.low_latency = check_seed(seed), raw, low_latency
        self.speed: float = check_range("speed", speed, MIN_SPEED, MAX_SPEED)
        self.pinned = raw or overrides.get("frames") is not None  # each chunk is generated exactly once
        has_voice = voice is not None or continue_from is not None
        self.settings = resolve(preset, has_voice, **overrides)
        # For the chunks that take their voice from the opening.
        self.following = resolve(preset, True, **overrides)
        if not has_voice and overrides.get("cfg_min_t") is None:
            self.following = replace(self.following, cfg_min_t=min(self.following.cfg_min_t, CLONE_SAFE_MIN_T))

        is_document = isinstance(text, list | tuple) and all(isinstance(passage, Passage) for passage in text)
        if not (isinstance(text, str) or is_document):
            raise InputError(f"The text must be a string, not {type(text).__name__}.")
        if raw and pronunciations is not None:
            raise InputError("raw leaves the text as it is, so it cannot take pronunciations. Leave one out.")
        wording: dict[str, Any] = {"normalize": normalize, "pronunciations": Pronunciations.load(pronunciations)}
        self.plan = _as_given(text) if raw else plan(text, short_opening=low_latency and not self.pinned, **wording)
        if self.pinned and isinstance(text, str) and not PAUSE_TAG.search(text):
            self.plan = _in_one_window(self.plan)

        self.continuation: Continuation | None = None
        if (continue_from is None) != (transcript is None):
            raise InputError("To continue a recording, give both the recording and its transcript.")
        if continue_from is not None and transcript is not None:
            said = _as_given(transcript) if raw else plan(transcript, **wording)
            self.continuation = Continuation(_whole(continue_from, demo, raw), _joined(said.chunks))
            if not raw:
                self.plan = _with_room(self.plan, self.continuation.recording.seconds)
            tokenize(self.continuation.followed_by(self.plan.chunks[0].text))

        self.voice = self.continuation.recording if self.continuation else None
        if voice is not None:
            self.voice = find_voice(voice, demo=demo, raw=raw)
        self.warnings = [*self.plan.warnings, *(self.voice.warnings if self.voice else ())]
        if has_voice and (warning := self.settings.cloning_warning()):
            self.warnings.append(warning)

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


def _joined(chunks: Iterable[Chunk]) -> str:
    """Their text in one line, without the tags that only repeat who is speaking."""
    text = ""
    for chunk in chunks:
        floor = text[text.rfind("[S") :][:4]
        text += " " + (chunk.text.removeprefix(f"{floor} ") if text else chunk.text)
    return text.lstrip()


def _in_one_window(whole: Plan) -> Plan:
    if len(whole.chunks) == 1 or sum(load(chunk.text) for chunk in whole.chunks) > _WINDOW_LOAD:
        return whole
    return replace(whole, chunks=(Chunk(_joined(whole.chunks)),))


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
