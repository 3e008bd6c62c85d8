"""A latent is the pitch level, then 79 half-whitened principal components of a frame's spectra."""

import logging
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

from ..speech.features import FRAME, PITCH, RATE
from ..tensors import DEVICE, Shards
from .speakers import Speakers

log = logging.getLogger(__name__)

LATENT, CODEC_WIDTH = 80, 128
LEVEL = RATE / FRAME  # the pitch of one cycle a frame: 21.5 Hz
MID_LEVEL = 7


def pitch_levels(features: Tensor) -> Tensor:
    """Whole cycles a frame."""
    return (features[..., PITCH:] / LEVEL).round().clamp(4, 13)


@dataclass(frozen=True)
class Space:
    mean: Tensor  # [108]
    analysis: Tensor  # [108, 79]
    spread: Tensor  # [80]: each channel's standard deviation
    # Upstream's map between latents and the codec's channels. Any orthonormal one will do.
    pca_components: Tensor  # [80, 128]
    pca_mean: Tensor
    latent_scale: Tensor

    @classmethod
    def load(cls, path: Path) -> "Space":
        return cls(**{name: value.to(DEVICE) for name, value in load_file(path).items()})

    def to_latent(self, features: Tensor) -> Tensor:
        pitch = pitch_levels(features) - MID_LEVEL
        return torch.cat([pitch, (features[..., :PITCH] - self.mean) @ self.analysis], -1)

    def to_codec(self, latent: Tensor) -> Tensor:
        return latent / self.latent_scale @ self.pca_components + self.pca_mean

    def from_codec(self, z: Tensor) -> Tensor:
        return (z - self.pca_mean) @ self.pca_components.T * self.latent_scale


def fit_space(shards: Shards) -> Space:
    torch.manual_seed(0)
    spectra = Speakers().scatter(shards["features"], shards.frame_voices())[:, :PITCH].cpu()
    variance, axes = (x.flip(-1)[..., : LATENT - 1] for x in torch.linalg.eigh(spectra.double().T.cov()))
    log.info("The latent space keeps %.4f of the variance.", variance.sum() / spectra.var(0).sum())
    spread = variance**0.25 / variance.sqrt().mean().sqrt()
    torch.manual_seed(0)
    return Space(
        mean=spectra.mean(0),
        analysis=(axes * (spread / variance.sqrt())).float(),
        spread=F.pad(spread, (1, 0), value=2.0).float(),
        pca_components=torch.linalg.qr(torch.randn(CODEC_WIDTH, LATENT))[0].T,
        pca_mean=0.05 * torch.randn(CODEC_WIDTH),
        latent_scale=torch.tensor([2.0]),
    )
