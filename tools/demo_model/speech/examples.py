"""From one prompt to the arrays that a shard holds of it."""

import numpy as np

from .alignment import NO_PHONE, PHONES, can_align, retime
from .features import FRAME, FRAME_SECONDS, sample_track, step_times
from .flite import Flite

PREFIX = b"\0[S1] "  # what the tokeniser puts before any text

Example = dict[str, np.ndarray]


def utterance(flite: Flite, text: str, voice: int) -> Example | None:
    """Retimed features, with the phone and byte of each frame and the phone and time of each byte."""
    spoken = flite.speak(text, voice)
    if not can_align(text, spoken):
        return None
    ends, places = retime(text, spoken)
    places += len(PREFIX)
    frames, size = int(np.ceil(ends[-1] / FRAME_SECONDS)), len(PREFIX) + len(text)
    times = np.interp(step_times(frames), np.r_[0, ends], np.r_[0, spoken.ends])
    current = np.searchsorted(ends, (np.arange(frames) + 0.5) * FRAME_SECONDS).clip(max=len(ends) - 1)
    phones = np.array([PHONES.get(name, PHONES["ax"]) for name in spoken.phones], np.uint8)
    byte_phone = np.full(size, NO_PHONE, np.uint8)
    byte_phone[places[::-1]] = phones[::-1]  # backwards, so that a byte keeps its first phone
    centres = (ends + np.r_[0, ends[:-1]]) / 2 / FRAME_SECONDS - 0.5
    return {
        "features": sample_track(spoken.track, voice, times),
        "frame_phone": phones[current],
        "frame_byte": places[current].astype(np.int16),
        "text": np.frombuffer(PREFIX + text.encode(), np.uint8),
        "byte_phone": byte_phone,
        "byte_time": np.interp(np.arange(size), places, centres).astype(np.float32),
        "sizes": np.array([[frames, size, voice]]),
    }


def recording(flite: Flite, text: str, voice: int) -> Example:
    """flite's own waveform with its features, for the codec's encoder."""
    spoken = flite.speak(text, voice, with_wave=True)
    frames = len(spoken.wave) // FRAME
    return {
        "features": sample_track(spoken.track, voice, step_times(frames)),
        "wave": spoken.wave[: frames * FRAME].astype(np.float16),
        "voice": np.full(frames, voice, np.uint8),
    }
