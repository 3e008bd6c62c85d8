"""Makes the codec's training audio: pulses and noise through each step's spectral envelope."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..speech.features import CEPSTRA, FRAME, PITCH, RATE, STEP_SIZE, STEPS, warped
from ..tensors import arange, constant
from .space import LEVEL, pitch_levels

HOP = FRAME // STEPS
FLITE_RATE = 16000


class Vocoder:
    """From [batch, frames, 109] to [batch, samples] at 44.1 kHz."""

    def __init__(self) -> None:
        hz = np.arange(FRAME // 2 + 1) * LEVEL
        basis = np.exp(-1j * np.outer(np.arange(CEPSTRA), warped(hz.clip(max=8000))))
        self.log_gain, self.angle = constant(basis.real), constant(basis.imag)  # of a minimum-phase filter
        self.band = constant(((8000 - hz) / 500).clip(0, 1) * (hz > 30))
        self.high = constant(((hz - 1500) / 3000).clip(0, 1))  # from the low voicing strength to the high
        self.window = constant(np.hanning(2 * HOP + 1)[:-1])
        phases = np.random.default_rng(0).random(len(hz))
        self.frozen_noise = constant(np.fft.irfft(np.exp(2j * math.pi * phases)) * FRAME**0.5)

    def pinned(self, features: Tensor) -> Tensor:
        """Every frame holds a whole number of pitch cycles and the same noise.

        The waveform then depends on nearby latents alone, so the decoder can learn it by regression.
        """
        batch, frames, _ = features.shape
        levels = pitch_levels(features)
        f0 = (levels * LEVEL).expand(-1, -1, FRAME).flatten(1)
        cycles = (levels * arange(FRAME) / FRAME).flatten(1)
        return self._filter(features, _pulses(f0, cycles), self.frozen_noise.repeat(batch, frames), 0.0)

    def free(self, features: Tensor, breath: Tensor) -> Tensor:
        """Pitch glides and noise is fresh, as in a recording. `breath` weakens the voicing."""
        batch, frames, _ = features.shape
        f0 = F.interpolate(features[:, None, :, PITCH], scale_factor=FRAME, mode="linear")[:, 0]
        # Summed a frame at a time, or fp32 would lose the phase.
        within = (f0 / RATE).view(batch, frames, FRAME).cumsum(2)
        whole = within[..., -1:] % 1
        cycles = (within + whole.cumsum(1) - whole).flatten(1)
        return self._filter(features, _pulses(f0, cycles), torch.randn_like(f0), breath)

    def _filter(self, features: Tensor, pulses: Tensor, noise: Tensor, breath: Tensor | float) -> Tensor:
        batch, frames, _ = features.shape
        steps = features[..., :PITCH].reshape(batch, -1, STEP_SIZE)
        cepstra, low, high = steps.split([CEPSTRA, 1, 1], -1)
        envelope = torch.polar((cepstra @ self.log_gain).exp() * self.band, cepstra @ self.angle)
        voiced = (torch.lerp(low, high, self.high) * (2 - breath)).clamp(0, 1)
        unvoiced = ((1.002 - voiced**2) * RATE / FLITE_RATE).sqrt()
        source = self._spectra(pulses) * voiced + self._spectra(noise) * unvoiced
        pieces = torch.fft.irfft(source * envelope).view(batch, -1, STEPS, HOP)
        first, *rest = (F.pad(pieces[:, :, i], (0, 0, i, STEPS - 1 - i)) for i in range(STEPS))
        wave = sum(rest, first).flatten(1)  # overlap and add
        return wave[:, HOP // 2 : HOP // 2 + frames * FRAME] * (0.9 / 32768)

    def _spectra(self, signal: Tensor) -> Tensor:
        """One window centred on the end of each step, with room for the filter to ring."""
        pieces = F.pad(signal, (0, HOP)).unfold(1, 2 * HOP, HOP) * self.window
        return torch.fft.rfft(F.pad(pieces, (HOP // 2, 3 * HOP // 2)))


def _pulses(f0: Tensor, cycles: Tensor) -> Tensor:
    """Every harmonic up to 9 kHz, in phase."""
    x, count = cycles - cycles.round(), 2 * (9000 / f0).floor() + 1
    return (count * torch.sinc(count * x) / torch.sinc(x) - 1) * (f0 / FLITE_RATE).sqrt()
