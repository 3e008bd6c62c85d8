"""Join separately generated chunks into one even stream of speech.

All decisions are made on a fixed grid of blocks counted from the start of the chunk, so the result
does not depend on how the samples arrive.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from echo_cpu.audio.loudness import at_loudness
from echo_cpu.audio.samples import Samples, checked, fade_in, fade_out, silence
from echo_cpu.errors import InputError
from echo_cpu.units import SAMPLE_RATE

CEILING = 0.98

_BLOCK = 1024  # 23 ms; longer than a fade
_LIVE_BLOCKS = 64  # 1.5 s of look-ahead, from which a live chunk's level is first judged
_DEAD_BAND = 10 ** (4.5 / 20)  # Echo's speech can start 4 dB louder than it goes on, and that is to be kept
_MAX_GAIN = 10 ** (12 / 20)  # either way; beyond it a chunk is not speech at the wrong level
_SLEW = 10 ** (8 / 20 * _BLOCK / SAMPLE_RATE)  # 8 dB a second
_SILENT = 10 ** (-55 / 20)


class Joiner:
    """One per utterance. Pass every chunk through it in order, whether fresh or from a cache."""

    def __init__(self, loudness: float | None = None) -> None:
        """With a `loudness`, in LUFS, every chunk is brought to that instead of to the first one's level."""
        self._loudness = loudness
        self._target: float | None = None  # the level of the first chunk that was not silent

    def chunk(self, tiles: Iterable[Samples], *, live: bool = False) -> Iterator[Samples]:
        """Yield one chunk's samples, as many as came in: faded, levelled and kept from clipping.

        A chunk gets one gain, for which all of it is read first. A `live` chunk cannot wait for that.
        """
        if self._loudness is not None:
            if len(whole := checked(np.concatenate([silence(), *tiles]))):
                fade_in(whole)
                fade_out(whole)
                yield at_loudness(whole, self._loudness)
            return
        leveller = _Leveller(self._target, live)
        yield from filter(len, map(leveller.feed, tiles))
        rest = leveller.finish()
        if self._target is None:
            self._target = leveller.output.level
        if len(rest):
            yield rest

    def pause(self, seconds: float) -> Iterator[Samples]:
        """Yield silence, at most a second at a time."""
        if not 0 <= seconds < math.inf:
            raise InputError(f"A pause must be zero or more seconds, not {seconds}.")
        for left in range(round(seconds * SAMPLE_RATE), 0, -SAMPLE_RATE):
            yield silence(min(left, SAMPLE_RATE))


class _Meter:
    """The level of speech: the mean RMS of blocks, each weighted by itself so that pauses do not count."""

    def __init__(self) -> None:
        self._power = self._weight = 0.0

    def add(self, block: Samples) -> None:
        power = float(np.square(block, dtype=np.float64).sum()) / _BLOCK
        self._power += power
        self._weight += math.sqrt(power)

    @property
    def level(self) -> float | None:
        return self._power / self._weight if self._power > _SILENT * self._weight else None


class _Leveller:
    """One chunk's gain. It aims at the level of all that has been seen, and aims anew only if that leaves a band."""

    def __init__(self, target: float | None, live: bool) -> None:
        self._target, self._band, self._aim = target, _DEAD_BAND if live else 1.0, 1.0
        # The limiter and the fade-out need one block ahead. With no level to match, that is all.
        self._look_ahead = 1 if target is None else _LIVE_BLOCKS if live else math.inf
        self._partial = silence()
        self._blocks: deque[Samples] = deque()
        self._gain: float | None = None  # at the start of the next block out
        self._input = _Meter()
        self.output = _Meter()

    def feed(self, tile: Samples) -> Samples:
        samples = np.concatenate([self._partial, checked(tile)])
        whole = len(samples) - len(samples) % _BLOCK
        self._partial = samples[whole:]
        ready = [silence()]
        for block in samples[:whole].reshape(-1, _BLOCK):
            self._admit(block)
            if len(self._blocks) > self._look_ahead:
                ready.append(self._release())
        return np.concatenate(ready)

    def finish(self) -> Samples:
        if len(self._partial):
            self._admit(self._partial)
        rest = np.concatenate([silence(), *(self._release() for _ in range(len(self._blocks)))])
        fade_out(rest)
        return rest

    def _admit(self, block: Samples) -> None:
        self._input.add(block)
        self._blocks.append(block)

    def _release(self) -> Samples:
        block = self._blocks.popleft()
        level = self._input.level
        wanted = _within(self._target / level, 1, _MAX_GAIN) if self._target and level else 1.0
        if _within(wanted, self._aim, self._band) != wanted:
            self._aim = wanted
        # Both ends of the ramp leave this block room, and its end leaves the next block room too.
        room = _headroom(block)
        start = min(self._aim, room) if self._gain is None else self._gain
        end = min(_within(self._aim, start, _SLEW), room, _headroom(self._blocks[0]) if self._blocks else room)
        block = (block * (start + (end - start) / len(block) * np.arange(len(block)))).astype(np.float32)
        if self._gain is None:
            fade_in(block)
        self._gain = end
        self.output.add(block)
        return block


def _within(value: float, centre: float, ratio: float) -> float:
    return min(max(value, centre / ratio), centre * ratio)


def _headroom(block: Samples) -> float:
    return CEILING / max(float(np.abs(block).max()), 1e-9)
