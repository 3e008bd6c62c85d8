"""Each optimisation alone on top of `baseline`, for `bench --ablate` and `evaluate --ablate`."""

from dataclasses import asdict, replace
from typing import Any

from ..presets import PRESETS, Settings

_BASELINE, _FAST, _TURBO = PRESETS["baseline"], PRESETS["fast"], PRESETS["turbo"]

# `baseline` itself is not among them.
ABLATIONS: tuple[tuple[str, Settings], ...] = (
    ("+joint-guidance", replace(_BASELINE, guidance="joint")),
    ("+fast-codec", replace(_BASELINE, fp32_codec=False)),
    ("+narrow-window", replace(_BASELINE, cfg_min_t=_FAST.cfg_min_t)),
    ("+frames-from-text", replace(_BASELINE, frames=None)),
    ("+tight-estimate", replace(_BASELINE, frames=None, frames_per_byte=_TURBO.frames_per_byte)),
    ("+drop-silence", replace(_BASELINE, drop_silence=True)),
    ("+int8", replace(_BASELINE, int8=True)),
)
ALL_FIVE = replace(_FAST, drop_silence=False, int8=False)  # the article's, once it is compiled


def as_options(settings: Settings) -> dict[str, Any]:
    """An option cannot unpin a preset's window, so settings that do start from one that estimates it."""
    start = PRESETS[settings.preset if settings.frames or not PRESETS[settings.preset].frames else "clone-safe"]
    changes = {name: value for name, value in asdict(settings).items() if value != getattr(start, name)}
    return {**changes, "preset": start.preset}
