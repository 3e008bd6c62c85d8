"""The keywords that `Echo` takes, with their types. Every one may be left out."""

from collections.abc import Callable, Iterable, Mapping
from typing import Literal, TypedDict

from ..errors import InputError
from ..text.pronunciations import Pronunciations, PronunciationSource
from ..voices.finding import VoiceSource
from .progress import Progress


class SamplingOptions(TypedDict, total=False):
    """Each of these changes one field of the preset. None leaves it as the preset has it."""

    steps: int | None
    """The number of Euler steps."""
    schedule: Literal["linear", "sway"] | None
    """The times of the steps."""
    guidance: Literal["joint", "independent"] | None
    """Two passes in a guided step, or three."""
    cfg_scale: float | None
    """The scale of joint guidance: by default `cfg_speaker` with a voice, and `cfg_text` without."""
    cfg_text: float | None
    """The scale of guidance towards the text (3)."""
    cfg_speaker: float | None
    """The scale of guidance towards the voice (8)."""
    cfg_min_t: float | None
    """Guide while t is at least this."""
    cfg_max_t: float | None
    """Guide while t is at most this (1)."""
    truncation: float | None
    """A factor on the initial noise (0.8)."""
    rescale_k: float | None
    """Temporal score rescaling; above 1 is flatter (1)."""
    rescale_sigma: float | None
    """The noise level at which rescaling sets in (3)."""
    force_speaker: float | None
    """Try 1.5 if the voice drifts from its reference (1)."""
    force_speaker_layers: int | None
    """Force the speaker in this many blocks (all)."""
    force_speaker_min_t: float | None
    """Force the speaker while t is at least this (0.9)."""
    frames: int | None
    """Pin the window to this many frames, up to 640. There is then no estimate and no retry."""
    frames_per_byte: float | None
    """For the estimate of the window (3)."""
    block_frames: int | None
    """Sample in blocks of this many frames, a multiple of 4."""
    fp32_codec: bool | None
    """Decode in fp32, whatever the precision."""
    drop_silence: bool | None
    """Stop computing the silence after the speech. By default, where the calibration allows it."""
    int8: bool | None
    """Use int8 in the layers that the calibration allows."""


class RequestOptions(SamplingOptions, total=False):
    preset: str
    """`fast`, `clone-safe`, `turbo`, `quality`, `baseline` or `reference`. `auto` is one of the first two."""
    seed: int
    """The same seed gives the same speech (0)."""
    speed: float
    """From 0.25 to 4. The pitch stays the same."""
    loudness: float | None
    """The integrated loudness in LUFS, from -40 to -12. By default -20 with several voices, else the model's own."""
    cast: Mapping[str, VoiceSource] | None
    """A voice for each name, as in `{"Ann": "ann.wav"}`. It speaks from a line that begins `Ann:`, or `[voice:Ann]`."""
    quotes: VoiceSource | None
    """The voice for whatever is in quotation marks."""
    normalize: bool
    """Put numbers, dates and abbreviations into words (True)."""
    pronunciations: PronunciationSource | Pronunciations | None
    """A mapping from written forms to spoken ones, or a file of lines such as `SQL = sequel`."""
    voice_seconds: float | None
    """Use this much of the voice: by default 30 s of a recording, and all of anything else."""
    low_latency: bool
    """Start with a short chunk. With `block_frames`, also return audio before a chunk is finished."""
    cache: bool | None
    """True keeps finished chunks on disk, so that none is made twice. False keeps not even a voice's encoding."""
    on_progress: Callable[[Progress], None] | None
    """Called with each new `Progress`; with a GPU from two threads."""


class SpeechOptions(RequestOptions, total=False):
    """The keywords of `Echo.say` and `Echo.stream`."""

    raw: bool
    """Make one generation exactly as upstream does, with nothing added."""
    continue_from: VoiceSource | None
    """A recording of up to 20 s to go on from. It needs its `transcript`."""
    transcript: str | None
    """What is said in `continue_from`."""


def check_known(options: Iterable[str], declared: type) -> None:
    """For callers without a type checker."""
    if unknown := sorted(set(options) - declared.__annotations__.keys()):
        raise InputError(f"There is no setting {unknown[0]!r}. The settings are {', '.join(declared.__annotations__)}.")
