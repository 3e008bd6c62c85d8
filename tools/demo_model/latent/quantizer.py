"""Fits the codec's codebooks to the latent space by greedy residual k-means."""

import logging

import torch
import torch.nn.functional as F
from torch import Tensor

from ..speech.features import LOUDNESS
from ..tensors import Shards
from ..upstream import CONFIG
from .space import Space
from .speakers import Speakers

log = logging.getLogger(__name__)

# Upstream looks codes up by cosine. With one of their eight dimensions constant, length counts too.
FREE, CONSTANT = 7, 2.0


def fit_quantizer(space: Space, shards: Shards) -> dict[str, Tensor]:
    """The projections and codebooks, under upstream's names."""
    torch.manual_seed(0)
    features = Speakers().scatter(shards["features"], shards.frame_voices())
    features[:, LOUDNESS] += 0.3 * torch.randn_like(features[:, :1])
    latent = space.to_latent(features)
    importance = space.spread**0.75
    residual = (latent + 0.1 * torch.randn_like(latent)) * importance
    # Between the codec's channels and weighted latents.
    into = space.pca_components * importance[:, None] * space.latent_scale
    back = space.pca_components / importance[:, None] / space.latent_scale

    config = CONFIG["quantizer"]
    state: dict[str, Tensor] = {}
    stages = [("semantic_quantizer.quantizers.0", config["semantic_codebook_size"])]
    stages += [(f"quantizer.quantizers.{i}", config["codebook_size"]) for i in range(config["n_codebooks"])]
    for i, (name, size) in enumerate(stages):
        axes = torch.linalg.eigh(residual.T @ residual)[1][:, -FREE:]
        unit = (residual @ axes).square().sum(1).mean().sqrt()
        points = F.pad(residual @ axes / unit, (0, 1), value=CONSTANT)
        codes = points[torch.randperm(len(points))[:size]]
        for _ in range(10):
            codes = codes.index_reduce(0, _nearest(points, codes), points, "mean", include_self=False)
        residual = residual - codes[_nearest(points, codes), :FREE] @ axes.T * unit

        mean = space.pca_mean * (i == 0)
        weight = torch.cat([axes.T @ into / unit, 1e-3 * into[:1]])  # weight norm cannot hold a row of zeros
        tensors = {
            "in_proj.weight": weight[..., None],
            "in_proj.bias": F.pad(-weight[:FREE] @ mean, (0, 1), value=CONSTANT),
            "out_proj.weight": F.pad(back.T @ axes * unit, (0, 1))[..., None],
            "out_proj.bias": mean,
            "codebook.weight": codes,
        }
        state |= {f"quantizer.{name}.{key}": value for key, value in tensors.items()}
    error = (residual / importance).square().mean()
    log.info("The quantiser's squared error is %.3f, of %.3f.", error, latent.square().mean())
    return state


def _nearest(points: Tensor, codes: Tensor) -> Tensor:
    codes = F.normalize(codes)
    return torch.cat([(chunk @ codes.T).argmax(1) for chunk in points.split(4096)])
