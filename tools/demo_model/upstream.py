"""Upstream's own classes at the sizes in config.json, so that checkpoints have upstream's layout."""

import importlib
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

from torch.nn.utils import parametrize

from .work import read_json

Module: TypeAlias = Any  # one of upstream's, whose children a type checker cannot see

CONFIG = read_json(Path(__file__).with_name("config.json"))

# The package imports torchaudio for file I/O alone.
_stub = ModuleType("torchaudio")
sys.modules.setdefault("torchaudio", _stub)
try:
    autoencoder: Any = importlib.import_module("echo_tts.autoencoder")
finally:
    if sys.modules["torchaudio"] is _stub:
        del sys.modules["torchaudio"]


def build_dit() -> Module:
    return importlib.import_module("echo_tts.model").EchoDiT(**CONFIG["echo"])


def build_codec(*, weight_norm: bool) -> Module:
    quantizer = autoencoder.DownsampleResidualVectorQuantize(
        **CONFIG["quantizer"], pre_module=_quantizer_transformer(), post_module=_quantizer_transformer()
    )
    codec = autoencoder.DAC(
        **CONFIG["codec"],
        quantizer=quantizer,
        transformer_general_config=lambda **sizes: _arguments("encoder_transformer", **sizes),
    )
    if not weight_norm:
        for module in filter(parametrize.is_parametrized, list(codec.modules())):
            parametrize.remove_parametrizations(module, "weight")
    return codec


def _arguments(transformer: str, **changes: int) -> Any:
    sizes = {name: value for name, value in CONFIG[transformer].items() if name != "window_size"}
    return autoencoder.ModelArgs(**sizes | changes, dropout_rate=0.0, attn_dropout_rate=0.0)


def _quantizer_transformer() -> Module:
    sizes = CONFIG["quantizer_transformer"]
    arguments = _arguments("quantizer_transformer")
    return autoencoder.WindowLimitedTransformer(arguments, sizes["dim"], sizes["window_size"])
