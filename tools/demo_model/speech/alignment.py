"""Ties phones to the bytes that spell them, and speech to a fixed rate of bytes."""

import functools
import re

import numpy as np

from .features import FRAME_SECONDS
from .flite import Spoken, without_tags

# The ratio of neighbouring RoPE frequencies at head size 64, so that the rotations of bytes and of frames
# line up. It makes 16.1 bytes a second.
FRAMES_PER_BYTE = 10000 ** (1 / 32)
LEAD = 2 * FRAME_SECONDS  # of silence

# The letters that usually spell each of flite's phones.
SPELLINGS = {
    "pau": "", "aa": "oa", "ae": "a", "ah": "uo", "ao": "oa", "aw": "o", "ax": "aeiou", "ay": "iy", "b": "b",
    "ch": "ct", "d": "d", "dh": "t", "eh": "ea", "er": "reiuo", "ey": "ae", "f": "fpg", "g": "gx", "hh": "h",
    "ih": "iey", "iy": "eiy", "jh": "jgd", "k": "ckqx", "l": "l", "m": "m", "n": "n", "ng": "n", "ow": "o",
    "oy": "o", "p": "p", "r": "r", "s": "scx", "sh": "stc", "t": "td", "th": "t", "uh": "ou", "uw": "uoew",
    "v": "vf", "w": "wuo", "y": "yui", "z": "zsx", "zh": "sg",
}  # fmt: skip
PHONES = {name: i for i, name in enumerate(SPELLINGS)}
NO_PHONE = len(PHONES)  # a silent letter, or a frame after the speech

Path = tuple[float, tuple[int, ...]]  # a score, and a letter for each phone so far


@functools.cache
def letters_of(word: str, phones: tuple[str, ...]) -> tuple[int, ...]:
    """The index of the letter that spells each phone, by a monotonic best path."""
    paths: list[Path] = [(0.0, ())] * len(word)  # the best that ends on each letter
    for i, phone in enumerate(phones):
        earlier: Path = (-1e9, ())
        extended = []
        for j, (score, path) in enumerate(paths):
            best = max(earlier, (score - 0.7 * bool(path), path))  # two phones rarely share a letter
            earlier = max(earlier, (score, path))
            fit = (word[j] in SPELLINGS.get(phone, "")) - 2 * (not word[j].isalnum())
            extended.append((best[0] + fit - 0.3 * abs(j / len(word) - i / len(phones)), (*best[1], j)))
        paths = extended
    return max(paths)[1]


def can_align(text: str, spoken: Spoken) -> bool:
    """False if flite said nothing, or split the text elsewhere than at its spaces."""
    words = len(without_tags(text).split())
    return len(spoken.phones) >= 3 and spoken.words.max() < words and spoken.words[1] >= 0


def retime(text: str, spoken: Spoken) -> tuple[np.ndarray, np.ndarray]:
    """Each phone's new end in seconds, and its byte. Words speed up or slow down to stay near the rate."""
    words = list(re.finditer(r"\S+", without_tags(text)))
    owners: list[int] = spoken.words.tolist()
    natural = np.diff(spoken.neutral_ends, prepend=0).tolist()
    ends, places, i = [LEAD], [-1], 1
    while i < len(owners):
        if owners[i] < 0:
            word = words[max(owners[:i])]
            ends.append(ends[-1] + (0.14 if i == len(owners) - 1 else _pause_after(word[0])))
            places.append(word.end() - 1)
            i += 1
            continue
        word, j = words[owners[i]], i
        while owners[j] == owners[i]:  # a pause ends every utterance
            j += 1
        lag = ends[-1] - LEAD - word.start() * FRAMES_PER_BYTE * FRAME_SECONDS
        stretch = min(max(np.exp(-lag), 0.72), 1.3)
        letters = letters_of(word[0].lower(), tuple(spoken.phones[i:j]))
        for duration, letter in zip(natural[i:j], letters, strict=True):
            ends.append(ends[-1] + max(duration * stretch, 0.035))
            places.append(word.start() + letter)
        i = j
    return np.array(ends), np.array(places)


def _pause_after(word: str) -> float:
    mark = word.rstrip("\"')")[-1:]
    return 0.28 if mark in ".?!" else 0.16 if mark == "," else 0.06
