"""Finds the written words behind each piece of a text that was put into spoken words and then cut."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence

from echo_cpu.text.cleaning import SPEAKER_TAG

_LOOK_AHEAD = 4  # written words for each spoken one, since the user's list may shorten a phrase


def as_written(written: str, pieces: Sequence[str], say: Callable[[str], str]) -> Iterator[str]:
    """Divide `written` where its spoken form was divided into `pieces`. `say` gives the spoken form of any part."""
    words, start, owed = written.split(), 0, 0

    def spoken_count(length: int) -> int:
        return _count(say(SPEAKER_TAG.sub("", " ".join(words[start : start + length]))))

    for piece in pieces[:-1]:
        owed += _count(piece)  # less what the last piece took beyond its own, if a cut fell inside a number
        most = min(len(words) - start, _LOOK_AHEAD * owed)
        length = bisect_left(range(most), owed, key=spoken_count)
        yield " ".join(words[start : start + length])
        owed -= spoken_count(length)
        start += length
    yield " ".join(words[start:])


def _count(text: str) -> int:
    return sum(any(map(str.isalnum, word)) for word in SPEAKER_TAG.sub(" ", text).split())
