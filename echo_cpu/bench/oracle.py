"""Upstream's own classes, filled with a checkpoint's weights: the oracle of tests and the baseline of benchmarks."""

import importlib
import importlib.util
import sys
from types import ModuleType
from typing import Any

import torch

from ..errors import EchoError
from ..weights.checkpoint import Checkpoint
from ..weights.layout import Stack
from ..weights.tensors import TABLES, Tensors

INSTALL = "pip install --no-deps echo-tts==0.1.4"


def require_upstream() -> None:
    if not importlib.util.find_spec("echo_tts"):
        raise EchoError(f"Comparing with upstream needs its package. Install it with: {INSTALL}")


def upstream(module: str) -> Any:
    """A module of upstream's package, which wants torchaudio only for file I/O that we never call."""
    if "echo_tts" not in sys.modules and "torchaudio" not in sys.modules:
        require_upstream()
        sys.modules["torchaudio"] = ModuleType("torchaudio")
        try:
            importlib.import_module("echo_tts")
        finally:
            del sys.modules["torchaudio"]  # or other libraries would take it for the real one
    return importlib.import_module(f"echo_tts.{module}")


def upstream_dit(checkpoint: Checkpoint, dtype: torch.dtype = torch.float32, *, blockwise: bool = True) -> Any:
    size = checkpoint.dit_size
    stacks = {
        f"{prefix}{name}": value
        for prefix, s in (("", size.main), ("text_", size.text), ("speaker_", size.speaker))
        for name, value in zip(
            ("model_size", "num_layers", "num_heads", "intermediate_size"),
            (s.width, s.blocks, s.heads, s.mlp),
            strict=True,
        )
    }
    with torch.device("meta"):
        model = upstream("model").EchoDiT(
            latent_size=size.latent,
            norm_eps=1e-5,
            text_vocab_size=256,
            speaker_patch_size=size.patch,
            timestep_embed_size=size.time,
            adaln_rank=size.rank,
            **stacks,
        )
    if not (blockwise and size.blockwise):
        del model.latent_encoder, model.latent_norm
        for block in model.blocks:
            del block.attention.wk_latent, block.attention.wv_latent
    names = model.state_dict()
    model.load_state_dict({name: checkpoint.dit[name].to(dtype) for name in names}, assign=True)
    return model.eval().requires_grad_(False)


def upstream_codec(checkpoint: Checkpoint, dtype: torch.dtype = torch.float32) -> Any:
    size, module = checkpoint.codec_size, upstream("autoencoder")
    encoder_stacks = {stack.width: stack for stack in size.encoder_stacks if stack}

    def config(stack: Stack) -> Any:
        return module.ModelArgs(
            block_size=4096, n_layer=stack.blocks, n_head=stack.heads, dim=stack.width, intermediate_size=stack.mlp
        )

    def transformer() -> Any:
        return module.WindowLimitedTransformer(config(size.quantiser_stack), input_dim=size.width, window_size=128)

    with torch.device("meta"):
        quantiser = module.DownsampleResidualVectorQuantize(
            input_dim=size.width,
            n_codebooks=len(size.codebooks) - 1,
            codebook_dim=size.code_size,
            codebook_size=size.codebooks[1],
            semantic_codebook_size=size.codebooks[0],
            pre_module=transformer(),
            post_module=transformer(),
        )
        codec = module.DAC(
            encoder_dim=size.encoder_channels,
            encoder_rates=list(size.encoder_strides),
            latent_dim=size.width,
            decoder_dim=size.decoder_channels,
            decoder_rates=list(size.decoder_strides),
            quantizer=quantiser,
            encoder_transformer_layers=[stack.blocks if stack else 0 for stack in size.encoder_stacks],
            decoder_transformer_layers=[0] * len(size.decoder_strides),
            transformer_general_config=lambda dim, **_: config(encoder_stacks[dim]),
        )
    _fill(codec, checkpoint.codec, dtype)
    for part in codec.modules():
        if isinstance(part, module.Transformer):
            part.freqs_cis = module.precompute_freqs_cis(part.config.block_size, part.config.head_dim)
            part.causal_mask = None  # never read, since each call brings its mask; on `meta` it would stop `to`
    return codec.eval().requires_grad_(False)


def upstream_pca(checkpoint: Checkpoint, device: torch.device | None = None) -> Any:
    pca = checkpoint.pca
    return upstream("inference").PCAState(pca.components.to(device), pca.mean.to(device), pca.scale)


def _fill(codec: Any, tensors: Tensors, dtype: torch.dtype) -> None:
    missing, unknown = codec.load_state_dict({n: tensors[n].to(dtype) for n in tensors}, strict=False, assign=True)
    if wrong := [name for name in missing + unknown if not name.endswith(TABLES)]:
        raise EchoError(f"Upstream's codec does not take this checkpoint: see {wrong[0]}.")
