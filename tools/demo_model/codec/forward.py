"""Faster equivalents of upstream's forward passes, run on upstream's modules, without the codebooks."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..tensors import CUDA, DEVICE
from ..training.speed import compiled
from ..upstream import Module
from ..upstream import autoencoder as ae


def encode(codec: Module, wave: Tensor) -> Tensor:
    """[batch, samples] to [batch, frames, channels]."""
    *early, last, snake, conv = codec.encoder.block
    *late, transformer = last.block
    x = _transform(transformer, _convolve(early + late, wave[:, None]))
    x = _run([snake, conv], x[:, :, None])[:, :, 0]
    return _transform(codec.quantizer.pre_module, codec.quantizer.downsample(x)).mT


def decode(codec: Module, z: Tensor) -> Tensor:
    """[batch, frames, channels] to [batch, samples]."""
    x = codec.quantizer.upsample(_transform(codec.quantizer.post_module, z.mT))
    return _convolve(list(codec.decoder.model)[:-1], x)[:, 0].tanh()


@compiled(dynamic=False, options={"force_layout_optimization": True})
def _convolve(layers: list[Module], x: Tensor) -> Tensor:
    with torch.autocast(DEVICE, torch.float16, enabled=CUDA, cache_enabled=False):
        return _run(layers, x[:, :, None].contiguous(memory_format=torch.channels_last))[:, :, 0].float()


def _run(module: Module, x: Tensor) -> Tensor:
    """On [batch, channels, 1, time], a layout that keeps cuDNN on tensor cores."""
    if isinstance(module, (nn.Sequential, list)):
        for child in module:
            x = _run(child, x)
        return x
    if isinstance(module, ae.ResidualUnit):
        return x + _run(module.block, x)
    if isinstance(module, (ae.EncoderBlock, ae.DecoderBlock)):
        return _run(module.block, x)
    if isinstance(module, ae.Snake1d):
        alpha = module.alpha[..., None]
        return (x + torch.sin(alpha * x).square() / (alpha + 1e-9)).to(x.dtype)
    if isinstance(module, ae.CausalConvNet):
        c = module.conv
        x = F.pad(x, (module.padding, 0))
        return F.conv2d(x, c.weight[:, :, None], c.bias, (1, c.stride[0]), 0, (1, c.dilation[0]))
    if isinstance(module, ae.CausalTransConvNet):
        c = module.conv
        return F.conv_transpose2d(x, c.weight[:, :, None], c.bias, (1, c.stride[0]))[..., : -c.stride[0]]
    return module(x)


def _transform(module: Module, x: Tensor) -> Tensor:
    position = torch.arange(x.shape[2], device=x.device)
    distance = position[:, None] - position
    mask = (distance >= 0) & (distance < module.window_size)
    return ae.Transformer.forward(module, x.mT, position, mask).mT
