"""Signals and measurements that the audio tests share."""

import io
from functools import cache
from importlib.resources import files

import av
import numpy as np
import pyloudnorm
import soundfile
from scipy.signal import resample_poly

RATE = 44_100


@cache
def speech(voice="slt"):
    samples, _ = soundfile.read(files("echo_cpu") / "demo" / "voices" / f"{voice}.flac", dtype="float32")
    samples.flags.writeable = False  # no stage may change its input
    return samples


def tone(seconds, hertz=440, rate=RATE, amplitude=0.3):
    return (amplitude * np.cos(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)).astype("f4")


def zeros(seconds):
    return np.zeros(round(seconds * RATE), "f4")


def rms(samples):
    return float(np.sqrt(np.mean(np.square(samples, dtype="f8"))))


def pitch(samples, rate=RATE):
    return np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples)


def cut(samples, points):
    return np.split(samples, sorted(points))


def sound_file(samples, rate=RATE, format="WAV", subtype="FLOAT"):
    data = io.BytesIO()
    soundfile.write(data, samples, rate, format=format, subtype=subtype)
    return data.getvalue()


def av_file(samples, rate, format, codec):
    data = io.BytesIO()
    with av.open(data, "w", format=format) as container:
        stream = container.add_stream(codec, rate=rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
        frame.sample_rate, frame.pts = rate, 0
        container.mux(stream.encode(frame) + stream.encode(None))
    return data.getvalue()


def decode(data):
    """Return samples, their rate, the tags, and the length in seconds that the header claims."""
    with av.open(io.BytesIO(data)) as container:
        stream = container.streams.audio[0]
        samples = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(stream)])
        if samples.dtype == np.int16:
            samples = samples / 32768
        return samples, stream.rate, container.metadata | stream.metadata, (container.duration or 0) / 1e6


def lufs(samples):
    return pyloudnorm.Meter(44_100).integrated_loudness(samples)


def true_peak(samples):
    """In dB."""
    return 20 * np.log10(np.abs(resample_poly(samples, 8, 1)).max())
