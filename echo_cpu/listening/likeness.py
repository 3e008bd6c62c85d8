"""How alike two voices are, by the GE2E speaker encoder (Wan et al. 2018) that Resemble AI trained.

Its weights are bundled because the Resemblyzer package needs a C compiler and an old setuptools to install.
"""

import math
from pathlib import Path

import numpy as np
import soxr
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import max_pool1d, normalize, pad

from ..audio.samples import Samples, checked
from ..units import SAMPLE_RATE
from .extra import require

NAME = "Resemblyzer 0.1.4"
WEIGHTS = Path(__file__).parent / "encoder" / "weights.safetensors"

_RATE, _FFT, _HOP, _MELS, _WIDTH = 16_000, 400, 160, 40, 256
_SPAN = 160  # frames: it was trained on 1.6 s at a time
_LEVEL = 10 ** (-30 / 10)  # its input is power, not log power, so the level matters
_BELOW_SPEECH = 10 ** (-35 / 10)  # relative to the loudest frame
_MARGIN = 9  # frames kept on each side of speech


class SpeakerEncoder:
    def __init__(self) -> None:
        require("transformers")
        from transformers.audio_utils import mel_filter_bank

        filters = mel_filter_bank(_FFT // 2 + 1, _MELS, 0, _RATE / 2, _RATE, norm="slaney", mel_scale="slaney")
        self._filters = torch.tensor(filters, dtype=torch.float32)
        self._layers = nn.ModuleDict(
            {"lstm": nn.LSTM(_MELS, _WIDTH, 3, batch_first=True), "linear": nn.Linear(_WIDTH, _WIDTH)}
        )
        self._layers.load_state_dict(load_file(WEIGHTS))

    @torch.inference_mode()
    def embed(self, samples: Samples) -> Samples:
        """A unit vector for mono 44.1 kHz speech, so that likeness is a dot product. Zeros for silence."""
        audio = torch.from_numpy(soxr.resample(checked(samples), SAMPLE_RATE, _RATE))
        if len(audio) < _FFT or audio.abs().max() < 1e-4:
            return np.zeros(_WIDTH, np.float32)
        power = pad(audio, (_FFT // 2, _FFT // 2)).unfold(0, _FFT, _HOP).square().mean(1)  # of each frame
        nearby = max_pool1d(power[None], 2 * _MARGIN + 1, stride=1, padding=_MARGIN)[0]
        speech = nearby > power.max() * _BELOW_SPEECH
        mels = self._mels(audio)[speech] * _LEVEL / power[speech].mean()
        mels = pad(mels, (0, 0, 0, max(0, _SPAN - len(mels))))
        starts = np.linspace(0, len(mels) - _SPAN, math.ceil(2 * len(mels) / _SPAN) - 1).astype(int)
        _, (hidden, _) = self._layers["lstm"](torch.stack([mels[at : at + _SPAN] for at in starts]))
        spans = normalize(self._layers["linear"](hidden[-1]).relu())
        return normalize(spans.mean(0), dim=0).numpy()

    def _mels(self, audio: Tensor) -> Tensor:
        """[frames, mels]"""
        window = torch.hann_window(_FFT)
        spectrum = torch.stft(audio, _FFT, _HOP, window=window, pad_mode="constant", return_complex=True)
        return spectrum.abs().square().T @ self._filters
