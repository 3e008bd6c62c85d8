"""Small checkpoints in the published layout, with every tensor random."""

from dataclasses import replace

import torch
from safetensors.torch import save_file

from echo_cpu.weights.checkpoint import synthetic
from echo_cpu.weights.layout import CodecSize, DitSize, Stack

# No two dimensions alike, so that a mix-up cannot go unseen.
DIT = DitSize(main=Stack(128, 3, 4, 200), text=Stack(72, 2, 3, 104), speaker=Stack(40, 2, 2, 56), time=32, rank=8)
# Tiny codebooks, because a near tie may fall either way.
CODEC = CodecSize(
    width=128,
    encoder_channels=4,
    encoder_stacks=(None, None, None, Stack(64, 1, 1, 96)),
    decoder_channels=96,
    quantiser_stack=Stack(128, 2, 2, 160),
    codebooks=(4, 3, 3),
)
# Wide enough for Winograd's convolutions in every arithmetic that has them.
WIDE_CODEC = replace(CODEC, decoder_channels=384)


def published_name(name):
    if ".conv." not in name:
        return name
    return name.replace("weight_g", "parametrizations.weight.original0").replace(
        "weight_v", "parametrizations.weight.original1"
    )


def write_model(folder, dit=DIT, codec=CODEC):
    checkpoint = synthetic(dit, codec)
    (folder / "codec").mkdir(parents=True)
    tensors = {published_name(name): checkpoint.codec[name] for name in checkpoint.codec}
    tensors["quantizer.post_module.causal_mask"] = torch.ones(8, 8, dtype=torch.bool)
    save_file(tensors, folder / "codec/pytorch_model.safetensors")
    save_file(dict(checkpoint.dit), folder / "pytorch_model.safetensors")
    pca = checkpoint.pca
    state = {"pca_components": pca.components, "pca_mean": pca.mean, "latent_scale": torch.tensor([pca.scale])}
    save_file(state, folder / "pca_state.safetensors")
    return folder


def random(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def latents(frames, seed=0):
    return random(frames, 80, seed=seed).numpy()
