"""Joins the DiT to the samplers: settings and contexts in, a window of latents out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

import samplers

from ..errors import EchoError
from ..kernels.interface import KeyValues
from ..meter import Meter
from ..model.dit import Dit
from ..model.encoders import Context
from ..presets import Settings


class NotFinite(EchoError):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"The {what} gave values that are not finite. Try --precision fp32 and the preset's own settings; "
            "if that fails too, the checkpoint is damaged."
        )


def schedule(settings: Settings) -> list[float]:
    return {"linear": samplers.linear, "sway": samplers.sway}[settings.schedule](settings.steps)


def guidance(settings: Settings, has_voice: bool) -> samplers.Guidance:
    window = settings.cfg_min_t, settings.cfg_max_t
    if settings.guidance == "independent":
        # Without a voice, the pass without the speaker would repeat the conditioned one.
        return samplers.independent(settings.cfg_text, settings.cfg_speaker if has_voice else 0, *window)
    default = settings.cfg_speaker if has_voice else settings.cfg_text
    return samplers.joint(default if settings.cfg_scale is None else settings.cfg_scale, *window)


@dataclass(frozen=True)
class Conditioned:
    """The DiT with everything that stays the same while one text is sampled."""

    dit: Dit
    modulations: dict[float, Tensor]
    text: Context
    speaker: Context | None
    settings: Settings
    meter: Meter

    def sample(
        self,
        noise: Tensor,
        *,
        start: int = 0,
        prefix: Context | None = None,
        keep: Callable[[Tensor, float], int] | None = None,
    ) -> Tensor:
        """After each step, `keep(predicted clean latents, t)` may shorten the window."""
        settings, meter = self.settings, self.meter
        times, guide = schedule(settings), guidance(settings, self.speaker is not None)
        total, done = guide.passes(times), 0
        forced, predicted = self._forced_speaker(), noise

        def model(x: Tensor, t: float, branches: Sequence[samplers.Branch]) -> Tensor:
            nonlocal done, predicted
            meter.advance("sample", done, total)
            speaker = forced if t >= settings.force_speaker_min_t else self.speaker
            contexts = [
                [c for c in (prefix, self.text if b.text else None, speaker if b.speaker else None) if c]
                for b in branches
            ]
            v = self.dit(x, self.modulations[t], contexts, start)
            done += len(branches)
            meter.passes += len(branches)
            if not torch.isfinite(v).all():
                raise NotFinite("model")
            predicted = x - t * v[0]  # without guidance, which magnifies the noise in silent frames
            return v

        velocity = samplers.guided(model, guide)
        if settings.rescale_k != 1:
            velocity = samplers.rescaled(velocity, settings.rescale_k, settings.rescale_sigma)
        with meter.stage("sample"):
            latents = samplers.euler(velocity, noise, times, None if keep is None else lambda t: keep(predicted, t))
        meter.advance("sample", total, total)
        return latents

    def _forced_speaker(self) -> Context | None:
        factor, layers = self.settings.force_speaker, self.settings.force_speaker_layers
        if self.speaker is None or factor == 1:
            return self.speaker
        scaled = [KeyValues(k * factor, v * factor) for k, v in self.speaker[:layers]]
        return scaled + self.speaker[len(scaled) :]
