"""Each optimisation alone on top of `baseline`, for `bench --ablate` and `evaluate --ablate`."""

from dataclasses import replace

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
