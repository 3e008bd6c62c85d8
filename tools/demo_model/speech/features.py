"""A frame's 109 features: four steps of 25 mel-cepstra and two voicing strengths, then the pitch."""

import numpy as np

from .flite import MEAN_PITCH, TRACK_STEP

RATE, FRAME = 44100, 2048
FRAME_SECONDS = FRAME / RATE

STEPS, CEPSTRA, STEP_SIZE = 4, 25, 27
PITCH = STEPS * STEP_SIZE  # the last feature, after the spectral ones
FEATURES = PITCH + 1
LOUDNESS = slice(0, PITCH, STEP_SIZE)  # each step's first cepstrum, a log amplitude
VOICING = slice(CEPSTRA, PITCH, STEP_SIZE)  # each step's strength in the low bands


def warped(hz: np.ndarray, alpha: float = 0.42) -> np.ndarray:
    """flite's mel-like frequency axis, 0 to pi over 0 to 8 kHz."""
    w = hz * np.pi / 8000
    return w + 2 * np.arctan(alpha * np.sin(w) / (1 - alpha * np.cos(w)))


def step_times(frames: int) -> np.ndarray:
    """The end of each step, in seconds."""
    return np.arange(1, STEPS * frames + 1) * FRAME_SECONDS / STEPS


def sample_track(track: np.ndarray, voice: int, times: np.ndarray) -> np.ndarray:
    """[frames, 109] from a track at `times`, four to a frame. Pitch is relative to the voice's mean."""
    f0, cepstra, strengths = track[:, 0], track[:, 1 : 1 + CEPSTRA], track[:, 1 + CEPSTRA :]
    voiced = f0 > 0
    last_voiced = np.maximum.accumulate(np.where(voiced, np.arange(len(f0)), 0))
    pitch = np.where(voiced[last_voiced], f0[last_voiced] / MEAN_PITCH[voice], 1)
    pitch = np.convolve(np.pad(pitch, 10, "edge"), np.ones(21) / 21, "valid")
    voicing = np.stack([strengths[:, :2].mean(1), strengths[:, 2:].mean(1)], 1) * voiced[:, None]
    table = np.column_stack([cepstra, voicing, pitch])

    at = np.clip(times / TRACK_STEP, 0, len(table) - 1.001)
    low, part = at.astype(int), (at % 1)[:, None]
    steps = table[low] * (1 - part) + table[low + 1] * part

    # flite's postfilter, which sharpens formants at constant energy.
    before = _log_level(steps[:, :CEPSTRA])
    steps[:, 2:CEPSTRA] *= 1.4
    steps[:, 0] += before - _log_level(steps[:, :CEPSTRA])

    spectra, pitch = steps[:, :STEP_SIZE].reshape(-1, PITCH), steps[:, STEP_SIZE].reshape(-1, STEPS).mean(1)
    return np.column_stack([spectra, pitch]).astype(np.float16)


def _log_level(cepstra: np.ndarray) -> np.ndarray:
    cosines = np.cos(np.outer(np.arange(CEPSTRA), warped(np.arange(40, 8000, 80))))
    return np.log(np.exp(2 * cepstra @ cosines).mean(1)) / 2
