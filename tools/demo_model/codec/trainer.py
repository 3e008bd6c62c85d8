"""The encoder and decoder stages."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor, nn

from ..latent.space import Space
from ..plan import DECODER_SHARDS, ENCODER_SHARDS, SPACE_SHARDS
from ..tensors import DEVICE, Shards
from ..training.loop import Loop
from ..training.optimiser import Optimiser
from ..training.speed import Losses, Speed, Step
from ..upstream import Module, autoencoder, build_codec
from ..work import Work
from .crops import Crops
from .decoder import DecoderLoss
from .encoder import EncoderLoss

HALVES = {
    "encoder": ("encoder.", "quantizer.downsample.", "quantizer.pre_module."),
    "decoder": ("decoder.", "quantizer.upsample.", "quantizer.post_module."),
}


def train_codec(work: Work, half: str, speed: Speed) -> None:
    torch.backends.cudnn.benchmark = True
    loop, sizes = Loop(work, half, speed), work.sizes
    codec = build_codec(weight_norm=False)
    initialise(codec)
    codec.to(DEVICE)
    weights = {name: p for name, p in codec.named_parameters() if name.startswith(HALVES[half])}
    loop.resume(weights)
    optimiser = Optimiser(weights, decay=0.02, loss_scale=1024.0)
    space, ramp = Space.load(work.wait_for_tensors("space")), torch.zeros((), device=DEVICE)

    def capture(shards: int, recordings: int) -> Step:
        crops = Crops(Shards(work, "utterance", shards), sizes.row_frames)
        loss: Callable[[], tuple[Tensor, Losses]]
        if half == "encoder":
            loss = EncoderLoss(codec, space, crops, sizes.encoder_rows, Shards(work, "recording", recordings))
        else:
            loss = functools.partial(DecoderLoss(codec, space, crops, sizes.decoder_rows), ramp)

        def step() -> Losses:
            total, losses = loss()
            optimiser.step(total)
            return {name: value.detach() for name, value in losses.items()}

        return speed.graphed(step)

    capture(SPACE_SHARDS, 1)  # compiles while more speech is made; the learning rate is still zero
    replay = capture(ENCODER_SHARDS if half == "encoder" else DECODER_SHARDS, sizes.recordings)

    def scheduled(fraction: float) -> Losses:
        ramp.fill_(min(1.5 * fraction, 1))
        return replay()

    loop.run(scheduled, optimiser, weights)


@torch.no_grad()
def initialise(codec: Module) -> None:
    """Layers of unit variance, so that Snake is non-linear from the first step."""
    for name, module in codec.named_modules():
        if isinstance(module, (nn.Conv1d, nn.ConvTranspose1d, nn.Linear)):
            weight = module.weight
            fan_in: float = weight[0].numel()
            if isinstance(module, nn.ConvTranspose1d):
                fan_in = weight[:, 0].numel() / module.stride[0]
            ends_a_branch = name.endswith("block.3.conv")
            weight.normal_(0, (0.3 if ends_a_branch else 0.8) / fan_in**0.5)
            if module.bias is not None:
                module.bias.zero_()
        elif isinstance(module, (autoencoder.LayerScale, autoencoder.ConvNeXtBlock)):
            module.gamma.fill_(0.5)
    first = codec.encoder.block[0].conv.weight
    first.copy_(15 * (first - 0.9 * first.mean(2, keepdim=True)))  # speech is quiet, and mostly low in pitch
    codec.decoder.model[-2].conv.weight.mul_(0.02)
