"""The codec's speed, beside upstream's code in fp32."""

import functools
from dataclasses import replace

import torch

from echo_cpu.bench.oracle import upstream, upstream_codec, upstream_pca
from echo_cpu.bench.speed.workload import TEXTS, assumed_frames
from echo_cpu.engine.engine import Engine
from echo_cpu.units import SAMPLE_RATE
from echo_cpu.weights.checkpoint import synthetic

from .common import SETTINGS, Rounds, seconds


def codec() -> Rounds:
    """Our encoder's time includes reading its weights, which it does for each new voice."""
    engine, audio = Engine.open(synthetic()), torch.randn(1, 10 * SAMPLE_RATE) / 8
    latents = torch.randn(assumed_frames(TEXTS["short"][0]), engine.checkpoint.dit_size.latent)
    theirs, inference = (upstream_codec(engine.checkpoint), upstream_pca(engine.checkpoint)), upstream("inference")

    def decode(fp32: bool) -> None:
        list(engine.decode(latents.numpy(), replace(SETTINGS, fp32_codec=fp32)))

    decoders = {"auto": functools.partial(decode, False), "fp32": functools.partial(decode, True)}
    seconds(**decoders)  # loads them
    for _ in range(3):  # TorchScript optimises upstream's Snake on its third call
        inference.ae_decode(*theirs, latents[None, :4])
    while True:
        times = seconds(
            **decoders,
            their_decoder=lambda: inference.ae_decode(*theirs, latents[None]),
            encoder=lambda: engine.encode(audio[0].numpy()),
            their_encoder=lambda: inference.get_speaker_latent_and_mask(*theirs, audio),
        )
        yield {
            "Decoding 4.3 s (s)": times["auto"],
            "Decoder against upstream's (times faster)": times["their_decoder"] / times["auto"],
            "Decoder in fp32 against upstream's (times faster)": times["their_decoder"] / times["fp32"],
            "Encoding a 10 s reference (s)": times["encoder"],
            "Encoder against upstream's (times faster)": times["their_encoder"] / times["encoder"],
        }
