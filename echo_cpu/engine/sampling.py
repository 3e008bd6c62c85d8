"""Joins the DiT to the samplers: settings and contexts in, a window of latents out."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

import samplers

from ..kernels.interface import KeyValues
from ..meter import current_meter
from ..model.dit import Dit
from ..model.encoders import Context
from ..presets import Settings
from ..storage.cache import digest
from .ending import Ending
from .recovery import check_values

# recall(key, compute) gives what `compute` gives, perhaps from an earlier text.
Recall = Callable[[Hashable, Callable[[], Tensor]], Tensor]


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
    recall: Recall
    speaker_key: str | None  # tells this voice from others

    def sample(
        self, noise: Tensor, *, start: int = 0, prefix: Context | None = None, ending: Ending | None = None
    ) -> Tensor:
        """Latents from noise. With an `ending`, the silence that it foresees is dropped on the way.

        If speech then comes near the cut, sampling goes back to the step before the first cut and drops nothing.
        """
        settings, meter = self.settings, current_meter()
        times, guide = schedule(settings), guidance(settings, self.speaker is not None)
        forced, predicted = self._forced_speaker(), noise

        def model(x: Tensor, t: float, branches: Sequence[samplers.Branch]) -> Tensor:
            nonlocal predicted
            speaker = forced if t >= settings.force_speaker_min_t else self.speaker

            def passes(some: Sequence[samplers.Branch]) -> Tensor:
                contexts = [(prefix, self.text if b.text else None, speaker if b.speaker else None) for b in some]
                return self.dit(x, self.modulations[t], [list(filter(None, each)) for each in contexts], start)

            v = self._first_step(x, t, branches, passes) if x is noise and prefix is None else passes(branches)
            meter.passes += len(branches)
            check_values(v.transpose(0, 1), self.dit.ops, "model")
            predicted = x - t * v[0]  # without guidance, which magnifies the noise in silent frames
            return v

        velocity = samplers.guided(model, guide)
        if settings.rescale_k != 1:
            velocity = samplers.rescaled(velocity, settings.rescale_k, settings.rescale_sigma)

        def advance(x: Tensor, step: int) -> Tensor:
            meter.advance("sample", guide.passes(times[: step + 1]), guide.passes(times))
            return samplers.euler(velocity, x, times[step : step + 2])

        with meter.stage("sample"), self.dit.ops.running():
            x, uncut = noise, None
            for step in range(settings.steps):
                if step and ending and (kept := ending.frames_worth_keeping(predicted, times[step - 1])) < len(x):
                    x, uncut = x[:kept], uncut or (x, step)
                x = advance(x, step)
            if uncut and ending and not ending.is_clear_of_cut(x):
                meter.retries += 1
                x, first = uncut
                for step in range(first, settings.steps):
                    x = advance(x, step)
        meter.advance("sample", 1, 1)
        return x

    def _first_step(
        self,
        noise: Tensor,
        t: float,
        branches: Sequence[samplers.Branch],
        passes: Callable[[Sequence[samplers.Branch]], Tensor],
    ) -> Tensor:
        """On pure noise, a pass that sees no text is the same for every chunk with this seed and window.

        It always runs apart from the others, so that whether it is recalled cannot change their rounding.
        """
        textless = next((branch for branch in branches if not branch.text), None)
        if textless is None:
            return passes(branches)
        settings, place = self.settings, branches.index(textless)
        forcing = settings.force_speaker, settings.force_speaker_layers, settings.force_speaker_min_t
        voice = (self.speaker_key, forcing) if textless.speaker and self.speaker else None
        repeated = self.recall((digest(noise.numpy()), t, voice), lambda: passes([textless]))
        others = passes([branch for branch in branches if branch != textless])
        return torch.cat([others[:place], repeated, others[place:]])

    def _forced_speaker(self) -> Context | None:
        factor, layers = self.settings.force_speaker, self.settings.force_speaker_layers
        if self.speaker is None or factor == 1:
            return self.speaker
        scaled = [KeyValues(k * factor, v * factor) for k, v in self.speaker[:layers]]
        return scaled + self.speaker[len(scaled) :]
