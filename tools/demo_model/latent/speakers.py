"""Synthetic speakers: flite's voices with other formants, pitch and colour."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..speech.features import CEPSTRA, FRAME, PITCH, RATE, STEP_SIZE, warped
from ..tensors import constant, rand, randn, uniform

PITCH_RANGES = ((145, 255), (86, 140), (95, 165))  # Hz, for each voice
FORMANT_SCALES = np.linspace(0.91, 1.09, 33)
COLOUR = (0.08, 0.12, 0.08, 0.05)  # standard deviations of the first cepstra


class Speakers:
    """A speaker is six numbers: an index into FORMANT_SCALES, a mean pitch and four cepstral offsets."""

    def __init__(self) -> None:
        hz = np.arange(FRAME // 2 + 1) * (RATE / FRAME)

        def cosines(scale: float) -> np.ndarray:
            return np.cos(np.outer(np.arange(CEPSTRA), warped(hz[hz < 8000] / scale)))

        inverse = np.linalg.pinv(cosines(1))
        self.warps = constant(np.stack([cosines(scale) @ inverse for scale in FORMANT_SCALES]))
        self.log_pitch_ranges = constant(np.log(PITCH_RANGES))
        self.colour = constant(COLOUR)

    def draw(self, voices: Tensor) -> Tensor:
        """[n, 6]: a random variant of each of `voices`."""
        n = len(voices)
        low, high = self.log_pitch_ranges[voices].unbind(1)
        warp = (rand(n, 2).sum(1) * (len(FORMANT_SCALES) / 2)).floor()  # most often near the original
        pitch = uniform(low, high, n).exp()
        return torch.column_stack([warp, pitch, randn(n, len(COLOUR)) * self.colour])

    def apply(self, features: Tensor, speakers: Tensor) -> Tensor:
        """[batch, frames, 109] as each row's speaker says it. Pitch is in Hz from here on."""
        features = features.float()
        steps = features[..., :PITCH].reshape(len(features), -1, STEP_SIZE)
        cepstra = steps[..., :CEPSTRA] @ self.warps[speakers[:, 0].long()]
        cepstra = cepstra + F.pad(speakers[:, None, 2:], (0, CEPSTRA - len(COLOUR)))
        spectra = torch.cat([cepstra, steps[..., CEPSTRA:]], -1).reshape(len(features), -1, PITCH)
        return torch.cat([spectra, features[..., PITCH:] * speakers[:, 1, None, None]], -1)

    def scatter(self, features: Tensor, voices: Tensor) -> Tensor:
        """[frames, 109] with another speaker for every frame, to fit statistics to."""
        return self.apply(features[:, None], self.draw(voices))[:, 0]
