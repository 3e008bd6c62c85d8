"""The decoder's loss: from noisy latents to the pinned vocoder's waveform, with no discriminator."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..latent.space import Space
from ..latent.vocoder import Vocoder
from ..speech.features import LOUDNESS, RATE, VOICING
from ..tensors import DEVICE, chance, rand
from ..training.speed import Losses
from ..upstream import Module
from .crops import Crops
from .forward import decode

CROP = 10  # frames
SCALES = {256: 20, 1024: 64, 2048: 128}  # window size: mel bands


class DecoderLoss:
    def __init__(self, codec: Module, space: Space, crops: Crops, rows: int) -> None:
        self.codec, self.space, self.crops, self.rows = codec, space, crops, rows
        self.vocoder = Vocoder()
        self.scales = [(torch.hann_window(n, device=DEVICE), _mel_filters(n, m)) for n, m in SCALES.items()]

    def __call__(self, ramp: Tensor) -> tuple[Tensor, Losses]:
        """As `ramp` goes from 0 to 1, quieter sounds come to count."""
        features = self.crops.draw(self.rows, CROP)
        latent, count = self.space.to_latent(features), self.rows * self.crops.frames // CROP

        def per_frame(per_crop: Tensor) -> Tensor:
            return per_crop.expand(-1, CROP).reshape(self.rows, -1, 1)

        tail = per_frame(chance(0.05, count, 1))  # all-zero latents follow speech, and must be silent
        features[..., LOUDNESS] -= 10 * tail
        target = self.vocoder.pinned(features).clamp(-0.98, 0.98)
        noise = per_frame(0.3 * rand(count, 1) ** 2)
        # Under half a level, so that the decoder can round it away.
        pitch_noise = (1.7 * noise.sqrt()).clamp(max=0.96) * (torch.rand_like(noise) - 0.5)
        latent = latent * ~tail + torch.cat([pitch_noise, noise * torch.randn_like(latent[..., 1:])], -1)
        wave = decode(self.codec, self.space.to_codec(latent))

        voiced = (features[..., VOICING].flatten(1) * 2).clamp(0, 1)[:, None]
        floor = 10 ** (-5.3 - 2.2 * ramp)
        distances = [_distances(wave, target, voiced, floor, *scale) for scale in self.scales]
        mel, magnitude, phase = torch.stack(distances).mean(0)
        snr = 10 * (target.square().sum() / (wave - target).square().sum()).log10()
        total = (0.2 + 0.2 * ramp) * mel + 30 * magnitude + 20 * phase
        return total, {"mel": mel, "magnitude": magnitude, "phase": phase, "snr": snr}


def _distances(wave: Tensor, target: Tensor, voiced: Tensor, floor: Tensor, window: Tensor, filters: Tensor) -> Tensor:
    """Of log mel amplitudes, compressed magnitudes up to 8 kHz, and voiced complex spectra up to 4 kHz."""
    size = len(window)
    a, b = (
        torch.view_as_real(torch.fft.rfft(x.unfold(1, size, size // 4) * window)) / size**0.5 for x in (wave, target)
    )
    power_a, power_b = a.square().sum(-1) + floor, b.square().sum(-1) + floor
    mel = ((power_a @ filters.T).log() - (power_b @ filters.T).log()).abs().mean() / 2
    band, low = size * 8000 // RATE, size * 4000 // RATE
    magnitude = (power_a[..., :band] ** 0.2 - power_b[..., :band] ** 0.2).square().mean()
    a, b = (x[:, :, :low] * power[..., :low, None] ** -0.25 for x, power in ((a, power_a), (b, power_b)))
    phase = ((a - b).square().sum(-1).mean(-1) * F.interpolate(voiced, a.shape[1])[:, 0]).mean()
    return torch.stack([mel, magnitude, phase])


def _mel_filters(size: int, count: int) -> Tensor:
    mel = torch.log1p(torch.arange(size // 2 + 1) * RATE / size / 700)
    centres = torch.linspace(0, float(mel[-1]), count + 2)
    filters = (1 - (mel - centres[1:-1, None]).abs() / centres[1]).clamp(min=0)
    return (filters / filters.sum(1, keepdim=True).clamp(min=1e-3)).to(DEVICE)
