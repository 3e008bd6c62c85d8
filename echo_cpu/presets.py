"""The settings of one generation, and the named sets of them."""

from dataclasses import asdict, dataclass, fields, replace
from numbers import Integral, Real
from typing import Any

from .errors import InputError, option
from .units import MAX_FRAMES, ROOMY_FRAMES_PER_BYTE

PRECISIONS = ("auto", "fp32", "bf16", "int16", "int8")
DEVICES = ("cpu", "hybrid", "gpu")
CLONE_SAFE_MIN_T = 0.5


@dataclass(frozen=True)
class Settings:
    preset: str = "clone-safe"  # the name that these started from
    steps: int = 10
    schedule: str = "linear"
    guidance: str = "joint"
    cfg_scale: float | None = None  # of joint guidance: by default cfg_speaker with a voice, cfg_text without
    cfg_text: float = 3.0
    cfg_speaker: float = 8.0
    cfg_min_t: float = CLONE_SAFE_MIN_T
    cfg_max_t: float = 1.0
    truncation: float = 0.8
    rescale_k: float = 1.0  # 1 leaves the score as it is
    rescale_sigma: float = 3.0
    force_speaker: float = 1.0  # factor on the speaker's keys and values
    force_speaker_layers: int | None = None  # in how many leading blocks; by default all
    force_speaker_min_t: float = 0.9
    frames: int | None = None  # pins the window
    frames_per_byte: float = ROOMY_FRAMES_PER_BYTE
    block_frames: int | None = None  # sample in blocks of this many frames
    fp32_codec: bool = False
    drop_silence: bool | None = None  # skip the frames after the foreseen end; None is where the calibration allows
    int8: bool = True  # under `auto` precision, use int8 in the layers that the calibration allows

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name in _CHOICES:
                check_choice(field.name, value, _CHOICES[field.name])
            elif field.name in _RANGES and (value is not None or field.default is not None):
                object.__setattr__(self, field.name, check_range(field.name, value, *_RANGES[field.name]))
        if self.cfg_min_t > self.cfg_max_t:
            raise InputError(
                f"{option('cfg_min_t')} ({self.cfg_min_t}) must not be above {option('cfg_max_t')} ({self.cfg_max_t})."
            )
        if self.block_frames is not None and self.block_frames % 4:
            raise InputError(f"{option('block_frames')} must be a multiple of 4, not {self.block_frames}.")

    def changes(self) -> dict[str, Any]:
        """The fields that differ from the preset's. These name the settings even after the preset has changed."""
        preset = asdict(PRESETS[self.preset])
        return {name: value for name, value in asdict(self).items() if value != preset[name]}

    def cloning_warning(self) -> str | None:
        """What to tell someone who uses these settings with a voice."""
        if self.cfg_min_t <= CLONE_SAFE_MIN_T:
            return None
        return (
            f"Guidance stops at t = {self.cfg_min_t:g}, so short clips lose likeness to the voice. "
            f"The clone-safe preset keeps it by guiding down to t = {CLONE_SAFE_MIN_T:g}."
        )


_CHOICES: dict[str, tuple[Any, ...]] = {
    "schedule": ("linear", "sway"),
    "guidance": ("joint", "independent"),
    **dict.fromkeys(("fp32_codec", "int8"), (True, False)),
    "drop_silence": (True, False, None),
}
_RANGES: dict[str, tuple[float, float]] = {  # whole bounds ask for a whole number
    "steps": (1, 200),
    **dict.fromkeys(("cfg_scale", "cfg_text", "cfg_speaker"), (0.0, 50.0)),
    **dict.fromkeys(("cfg_min_t", "cfg_max_t", "force_speaker_min_t"), (0.0, 1.0)),
    "truncation": (0.01, 2.0),
    **dict.fromkeys(("rescale_k", "rescale_sigma", "force_speaker"), (0.1, 10.0)),
    "force_speaker_layers": (1, 1000),
    "frames": (1, MAX_FRAMES),
    "frames_per_byte": (0.1, 20.0),
    "block_frames": (16, MAX_FRAMES),
}


def check_choice(name: str, value: object, choices: tuple[Any, ...]) -> None:
    if value not in choices:
        raise InputError(f"{option(name)} must be one of {', '.join(map(str, choices))}; not {value!r}.")


def check_range(name: str, value: Any, low: float, high: float) -> Any:
    """`value` as a plain int or float, whichever the bounds are."""
    kind, noun = (Integral, "a whole number") if isinstance(low, int) else (Real, "a number")
    is_number = isinstance(value, kind) and not isinstance(value, bool)
    if not (is_number and low <= value <= high):  # false of NaN too
        raise InputError(f"{option(name)} must be {noun} from {low} to {high}, not {value!r}.")
    return type(low)(value)


def check_threads(threads: object) -> int | None:
    return None if threads is None else check_range("threads", threads, 1, 1024)


def check_seed(seed: object) -> int:
    if isinstance(seed, bool) or not isinstance(seed, Integral) or not 0 <= int(seed) < 2**64:
        raise InputError(f"{option('seed')} must be a whole number from 0 to 2**64 - 1, not {seed!r}.")
    return int(seed)


_AS_UPSTREAM: dict[str, Any] = {
    "guidance": "independent",
    "frames": MAX_FRAMES,
    "fp32_codec": True,
    "drop_silence": False,
    "int8": False,
}
PRESETS = {
    settings.preset: settings
    for settings in (
        Settings("fast", cfg_min_t=0.7),
        Settings("clone-safe"),
        Settings("turbo", frames_per_byte=1.9, drop_silence=True),
        Settings("baseline", **_AS_UPSTREAM),
        Settings("quality", steps=12, schedule="sway", guidance="independent", drop_silence=False),
        Settings("reference", steps=40, **_AS_UPSTREAM),
    )
}
DESCRIPTIONS = {
    "auto": "fast without a voice, clone-safe with one.",
    "fast": "The least guidance. With a voice, short clips lose likeness.",
    "clone-safe": "A little slower than fast, and keeps a cloned voice from drifting in short clips.",
    "turbo": "clone-safe in a tighter window, which nobody has heard on the published weights.",
    "baseline": "Echo's original settings at 10 steps, for comparison. Slow.",
    "quality": "More steps and separate guidance for text and voice. About twice as slow.",
    "reference": "Echo's original 40 steps. Very slow.",
}


def resolve(preset: str, has_voice: bool, **overrides: Any) -> Settings:
    """A preset with some fields changed. An override of None leaves its field alone."""
    check_choice("preset", preset, ("auto", *PRESETS))
    known = [field.name for field in fields(Settings)][1:]
    if unknown := sorted(overrides.keys() - set(known)):
        raise InputError(f"There is no setting {unknown[0]!r}. The settings are {', '.join(known)}.")
    if preset == "auto":
        preset = "clone-safe" if has_voice else "fast"
    return replace(PRESETS[preset], **{name: value for name, value in overrides.items() if value is not None})
