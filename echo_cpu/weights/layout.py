"""The name and shape of every tensor in a checkpoint of given dimensions.

There is no config file, so `infer_*` read the dimensions from a few shapes, and the layout of those
dimensions then says what all the others must be.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

Shape = tuple[int, ...]
Shapes = dict[str, Shape]

UPSAMPLERS = 2  # stride-2 stages between the quantiser and the convolutions


@dataclass(frozen=True)
class Stack:
    """A transformer."""

    width: int
    blocks: int
    heads: int
    mlp: int


@dataclass(frozen=True)
class DitSize:
    """The defaults are those of the published model."""

    latent: int = 80
    main: Stack = Stack(2048, 24, 16, 5888)
    text: Stack = Stack(1280, 14, 10, 3328)
    speaker: Stack = Stack(1280, 14, 10, 3328)
    patch: int = 4
    time: int = 512
    rank: int = 256
    blockwise: bool = True  # has the latent-prefix encoder

    def pass_flops(self, frames: int, context: int) -> int:
        """Of the blocks' products and attention, for one guidance branch."""
        width, mlp = self.main.width, self.main.mlp
        return 2 * frames * self.main.blocks * width * (5 * width + 3 * mlp + 2 * (frames + context))


@dataclass(frozen=True)
class CodecSize:
    """The defaults are those of the published codec."""

    width: int = 1024
    encoder_channels: int = 64
    encoder_strides: tuple[int, ...] = (2, 4, 8, 8)
    encoder_stacks: tuple[Stack | None, ...] = (None, None, None, Stack(1024, 4, 16, 3072))
    decoder_channels: int = 1536
    decoder_strides: tuple[int, ...] = (8, 8, 4, 2)
    quantiser_stack: Stack = Stack(1024, 8, 16, 3072)
    codebooks: tuple[int, ...] = (4096, *[1024] * 9)  # entries in the semantic one, then in each residual one
    code_size: int = 8

    def frame_samples(self) -> set[int]:
        return {math.prod(strides) << UPSAMPLERS for strides in (self.encoder_strides, self.decoder_strides)}


def _under(prefix: str, shapes: Shapes) -> Shapes:
    return {f"{prefix}.{name}": shape for name, shape in shapes.items()}


def _weights(**shapes: Shape) -> Shapes:
    return {f"{name}.weight": shape for name, shape in shapes.items()}


def _biased(name: str, *shape: int) -> Shapes:
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}


def _mlp(s: Stack) -> Shapes:
    return _weights(w1=(s.mlp, s.width), w2=(s.width, s.mlp), w3=(s.mlp, s.width))


def _block(s: Stack) -> Shapes:
    square, per_head = (s.width, s.width), (s.heads, s.width // s.heads)
    attention = _weights(wq=square, wk=square, wv=square, wo=square, gate=square, q_norm=per_head, k_norm=per_head)
    return _under("attention", attention) | _under("mlp", _mlp(s))


def dit_layout(size: DitSize) -> Shapes:
    width = size.main.width
    shapes = _biased("in_proj", width, size.latent) | _biased("out_proj", size.latent, width)
    shapes |= _weights(out_norm=(width,))
    for i, shape in enumerate([(width, size.time), (width, width), (3 * width, width)]):
        shapes[f"cond_module.{2 * i}.weight"] = shape

    block = _block(size.main)
    for name in (f"{half}_adaln.{part}" for half in ("attention", "mlp") for part in ("shift", "scale", "gate")):
        block |= {f"{name}_down.weight": (size.rank, width)} | _biased(f"{name}_up", width, size.rank)
    encoders = {"text": size.text, "speaker": size.speaker} | ({"latent": size.speaker} if size.blockwise else {})
    for kind, stack in encoders.items():
        block |= {f"attention.{name}_{kind}.weight": (width, stack.width) for name in ("wk", "wv")}
        shapes[f"{kind}_norm.weight"] = (stack.width,)
        if kind == "text":
            shapes["text_encoder.text_embedding.weight"] = (256, stack.width)
        else:
            shapes |= _biased(f"{kind}_encoder.in_proj", stack.width, size.patch * size.latent)
        norms = _weights(attention_norm=(stack.width,), mlp_norm=(stack.width,))
        for i in range(stack.blocks):
            shapes |= _under(f"{kind}_encoder.blocks.{i}", _block(stack) | norms)
    for i in range(size.main.blocks):
        shapes |= _under(f"blocks.{i}", block)
    return shapes


def _normed(name: str, *shape: int, transposed: bool = False) -> Shapes:
    return {
        f"{name}.weight_g": (shape[0], 1, 1),
        f"{name}.weight_v": shape,
        f"{name}.bias": (shape[transposed],),
    }


def _snake_conv(snake: int, *shape: int, transposed: bool = False) -> Shapes:
    """Items `snake` and `snake + 1` of a sequence."""
    alpha = {f"{snake}.alpha": (1, shape[not transposed], 1)}
    return alpha | _normed(f"{snake + 1}.conv", *shape, transposed=transposed)


def _residual_units(first: int, channels: int) -> Shapes:
    unit = _snake_conv(0, channels, channels, 7) | _snake_conv(2, channels, channels, 1)
    return {f"{i}.block.{name}": shape for i in range(first, first + 3) for name, shape in unit.items()}


def _transformer(s: Stack) -> Shapes:
    vector = (s.width,)
    layer = _under("attention", _weights(wqkv=(3 * s.width, s.width), wo=(s.width, s.width)))
    layer |= _under("feed_forward", _mlp(s)) | _weights(attention_norm=vector, ffn_norm=vector)
    layer |= {"attention_layer_scale.gamma": vector, "ffn_layer_scale.gamma": vector}
    layers = {f"layers.{i}.{name}": shape for i in range(s.blocks) for name, shape in layer.items()}
    return layers | _weights(norm=vector)


def codec_layout(size: CodecSize) -> Shapes:
    """Weight norm is spelled `weight_g` and `weight_v` throughout."""
    width, channels = size.width, size.encoder_channels
    encoder = _normed("0.conv", channels, 1, 7)
    for i, (stride, stack) in enumerate(zip(size.encoder_strides, size.encoder_stacks, strict=True), start=1):
        stage = _residual_units(0, channels) | _snake_conv(3, 2 * channels, channels, 2 * stride)
        encoder |= _under(f"{i}.block", stage | (_under("5", _transformer(stack)) if stack else {}))
        channels *= 2
    encoder |= _snake_conv(len(size.encoder_strides) + 1, width, channels, 3)

    channels = size.decoder_channels
    decoder = _normed("0.conv", channels, width, 7)
    for i, stride in enumerate(size.decoder_strides, start=1):
        stage = _snake_conv(0, channels, channels // 2, 2 * stride, transposed=True)
        channels //= 2
        decoder |= _under(f"{i}.block", stage | _residual_units(2, channels))
    decoder |= _snake_conv(len(size.decoder_strides) + 1, 1, channels, 7)

    resampler = _biased("0.conv", width, width, 2) | _biased("1.dwconv.conv", width, 1, 7) | _biased("1.norm", width)
    resampler |= _biased("1.pwconv1", 4 * width, width) | _biased("1.pwconv2", width, 4 * width)
    resampler["1.gamma"] = (width,)
    quantiser: Shapes = {}
    for direction, module in (("downsample", "pre_module"), ("upsample", "post_module")):
        quantiser |= _under(module, _transformer(size.quantiser_stack))
        for i in range(UPSAMPLERS):
            quantiser |= _under(f"{direction}.{i}", resampler)
    for i, entries in enumerate(size.codebooks):
        book = _normed("in_proj", size.code_size, width, 1) | _normed("out_proj", width, size.code_size, 1)
        book |= _weights(codebook=(entries, size.code_size))
        quantiser |= _under(f"quantizer.quantizers.{i - 1}" if i else "semantic_quantizer.quantizers.0", book)
    return _under("encoder.block", encoder) | _under("decoder.model", decoder) | _under("quantizer", quantiser)


def pca_layout(dit: DitSize, codec: CodecSize) -> Shapes:
    return {"pca_components": (dit.latent, codec.width), "pca_mean": (codec.width,), "latent_scale": (1,)}


def _count(shapes: Mapping[str, Shape], prefix: str) -> int:
    """One more than the highest number under `prefix`, so that a gap shows up as missing tensors."""
    numbers = (name[len(prefix) + 1 :].partition(".")[0] for name in shapes if name.startswith(f"{prefix}."))
    return 1 + max((int(number) for number in numbers if number.isdecimal()), default=0)


def infer_dit(shapes: Mapping[str, Shape]) -> DitSize:
    def stack(prefix: str) -> Stack:
        mlp, width = shapes[f"{prefix}.0.mlp.w1.weight"]
        return Stack(width, _count(shapes, prefix), shapes[f"{prefix}.0.attention.q_norm.weight"][0], mlp)

    latent = shapes["in_proj.weight"][1]
    return DitSize(
        latent=latent,
        main=stack("blocks"),
        text=stack("text_encoder.blocks"),
        speaker=stack("speaker_encoder.blocks"),
        patch=shapes["speaker_encoder.in_proj.weight"][1] // latent,
        time=shapes["cond_module.0.weight"][1],
        rank=shapes["blocks.0.mlp_adaln.gate_down.weight"][0],
        blockwise=any(name.startswith("latent_encoder.") for name in shapes),
    )


def infer_codec(shapes: Mapping[str, Shape]) -> CodecSize:
    def stack(prefix: str) -> Stack:
        mlp, width = shapes[f"{prefix}.layers.0.feed_forward.w1.weight"]
        return Stack(width, _count(shapes, f"{prefix}.layers"), width // 64, mlp)

    def stages(prefix: str) -> list[str]:
        """All items but the first convolution, and the last with its Snake."""
        return [f"{prefix}.{i}.block" for i in range(1, _count(shapes, prefix) - 2)]

    decoder_channels, width, _ = shapes["decoder.model.0.conv.weight_v"]
    encoder = stages("encoder.block")
    semantic, code_size = shapes["quantizer.semantic_quantizer.quantizers.0.codebook.weight"]
    residual = "quantizer.quantizer.quantizers"
    return CodecSize(
        width=width,
        encoder_channels=shapes["encoder.block.0.conv.weight_v"][0],
        encoder_strides=tuple(shapes[f"{stage}.4.conv.weight_v"][2] // 2 for stage in encoder),
        encoder_stacks=tuple(
            stack(f"{stage}.5") if any(name.startswith(f"{stage}.5.") for name in shapes) else None for stage in encoder
        ),
        decoder_channels=decoder_channels,
        decoder_strides=tuple(shapes[f"{stage}.1.conv.weight_v"][2] // 2 for stage in stages("decoder.model")),
        quantiser_stack=stack("quantizer.post_module"),
        codebooks=(
            semantic,
            *(shapes[f"{residual}.{i}.codebook.weight"][0] for i in range(_count(shapes, residual))),
        ),
        code_size=code_size,
    )
