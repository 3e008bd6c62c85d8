"""What the streaming stages share: the sample type, its check, fades and resampling."""

from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np
import soxr
from numpy.typing import NDArray

from echo_cpu.errors import InputError
from echo_cpu.units import SAMPLE_RATE

if TYPE_CHECKING:
    import av

Samples = NDArray[np.float32]

FADE = SAMPLE_RATE // 100  # 10 ms: no click, and shorter than any speech sound
_RAMP = (np.sin(np.linspace(0, np.pi / 2, FADE)) ** 2).astype(np.float32)


def silence(count: int = 0) -> Samples:
    return np.zeros(count, np.float32)


def checked(samples: Samples) -> Samples:
    """Return contiguous float32 samples, refusing whatever would come out as noise."""
    samples = np.asarray(samples)
    if samples.ndim != 1 or samples.dtype.kind != "f":
        raise InputError(f"Audio must be one channel of floats, not {samples.dtype} of shape {samples.shape}.")
    if not np.isfinite(samples).all():
        raise InputError("The audio holds NaN or infinite samples. If a model made it, try another seed or precision.")
    return np.ascontiguousarray(samples, np.float32)


def fade_in(samples: Samples) -> None:
    samples[:FADE] *= _RAMP[: len(samples)]


def fade_out(samples: Samples) -> None:
    fade_in(samples[::-1])


def av_frame(samples: Samples | NDArray[np.int16], rate: int, position: int) -> "av.AudioFrame":
    """Wrap mono samples that begin `position` samples into their stream."""
    import av

    frame = av.AudioFrame.from_ndarray(
        samples[None], format="s16" if samples.dtype == np.int16 else "flt", layout="mono"
    )
    frame.sample_rate = rate
    frame.time_base = Fraction(1, rate)
    frame.pts = position
    return frame


class Resampler:
    """A streaming change of rate that leaves the samples untouched when the rates agree."""

    def __init__(self, source: int, target: int, channels: int = 1) -> None:
        self._stream = None if source == target else soxr.ResampleStream(source, target, channels)

    def feed(self, samples: Samples, *, last: bool = False) -> Samples:
        return samples if self._stream is None else self._stream.resample_chunk(samples, last=last)
