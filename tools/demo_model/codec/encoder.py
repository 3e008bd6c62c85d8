"""The encoder's loss: from waveforms of several kinds to the latents that they were made from."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..latent.space import Space
from ..latent.vocoder import Vocoder
from ..speech.features import CEPSTRA, FEATURES, FRAME, LOUDNESS, PITCH, STEP_SIZE, VOICING
from ..speech.flite import MEAN_PITCH
from ..tensors import Shards, arange, constant, rand, randint, randn, uniform
from ..training.speed import Losses
from ..upstream import Module
from .crops import Crops
from .forward import encode

CROP = 20  # frames
LOOKAHEAD = 512  # samples that the causal encoder sees past a frame. A round trip is that much late.
ECHO = 8192  # samples


class EncoderLoss:
    """The last three rows are plain speech from the free vocoder, the pinned one and flite. The rest are rough."""

    def __init__(self, codec: Module, space: Space, crops: Crops, rows: int, recordings: Shards) -> None:
        self.codec, self.space, self.crops, self.rows = codec, space, crops, rows
        self.vocoder = Vocoder()
        self.recorded, self.waves = recordings["features"].float(), recordings["wave"].view(-1, FRAME)
        self.recorded[:, PITCH] *= constant(MEAN_PITCH)[recordings["voice"].long()]

    def __call__(self) -> tuple[Tensor, Losses]:
        features, wave = self._examples()
        z = encode(self.codec, F.pad(wave[:, LOOKAHEAD:], (0, LOOKAHEAD)))
        latent, target = self.space.from_codec(z), self.space.to_latent(features)
        error = F.smooth_l1_loss(latent, target, reduction="none", beta=0.3)
        voiced = (features[..., VOICING].mean(-1) * 2).clamp(0.1, 1)
        spectrum, pitch = (error[..., 1:] * self.space.spread[1:]).mean(), (error[..., 0] * voiced).mean()
        squares = (latent - target).detach().square()
        report = {"spectrum": spectrum, "pitch": pitch, "mse": squares.mean(), "mse_flite": squares[-1].mean()}
        return spectrum + 0.15 * pitch, report

    def _examples(self) -> tuple[Tensor, Tensor]:
        rows, count = self.rows, self.crops.frames // CROP
        free = torch.cat([_roughened(self.crops.draw(rows - 3, CROP)), self.crops.draw(1, CROP)])
        pinned = self.crops.draw(1, CROP)
        index = (randint(len(self.recorded) - CROP, count)[:, None] + arange(CROP)).view(1, -1)
        features = torch.cat([free, pinned, self.recorded[index]])
        breathy = self.vocoder.free(free, breath=uniform(0, 1.2, rows - 2, 1, 1))
        wave = torch.cat([breathy, self.vocoder.pinned(pinned), self.waves[index].flatten(1)])
        wave[:-3] = _in_a_room(wave[:-3])

        # Each crop has its own level, polarity and noise floor.
        gain = uniform(-1.2, 0.7, rows, count, 1)
        features[..., LOUDNESS] += gain.repeat_interleave(CROP, 1)
        wave = wave.view(rows, count, -1) * gain.exp() * uniform(-1, 3, rows, count, 1).sign()
        wave = wave + torch.randn_like(wave) * uniform(-14, -6, rows, count, 1).exp()
        return features, wave.flatten(1)


def _roughened(features: Tensor) -> Tensor:
    """Less regular pitch and spectra than flite's, so that the encoder can follow a human voice's pitch."""
    crops = features.view(-1, CROP, FEATURES)
    amount = rand(len(crops), 1)
    drift = 0.3 * torch.randn_like(amount) + 0.05 * amount * torch.randn_like(crops[..., PITCH]).cumsum(1)
    pitch = (crops[..., PITCH] * drift.exp()).clamp(65, 330)
    steps = crops[..., :PITCH].reshape(len(crops), -1, STEP_SIZE)
    change = torch.randn_like(steps[:, :1, :CEPSTRA]) + 0.4 * torch.randn_like(steps[..., :CEPSTRA])
    steps = steps + F.pad(change * amount[..., None] / (arange(CEPSTRA) / 2 + 2.5), (0, STEP_SIZE - CEPSTRA))
    return torch.cat([steps.view(-1, CROP, PITCH), pitch[..., None]], -1).view_as(features)


def _in_a_room(wave: Tensor) -> Tensor:
    """Adds a short random reverberation, and hiss that follows the signal."""
    rows, size = len(wave), wave.shape[1] + ECHO
    time_constant = uniform(4, 7.5, rows, 1).exp()
    echo = randn(rows, ECHO) * (-arange(ECHO) / time_constant).exp()
    echo = F.normalize(echo) * uniform(0, 0.8, rows, 1)
    wave = wave + torch.fft.irfft(torch.fft.rfft(wave, size) * torch.fft.rfft(echo, size))[:, :-ECHO]
    hiss = torch.randn_like(wave) * wave.diff(append=wave[:, :1]).abs()
    return wave + hiss * uniform(-4, -0.5, rows, 1).exp()
