"""What is timed, and the form of one timing."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import psutil

from ...presets import Settings
from ...units import FRAME_RATE


@dataclass(frozen=True)
class Text:
    words: str
    seconds: float  # what the published model took for a text of this length, in the article

    @property
    def frames(self) -> int:
        return round(self.seconds * FRAME_RATE)


# 63, 207 and 545 bytes, like the article's.
TEXTS = {
    "short": Text("The morning train was late, so we walked along the river today.", 4.3),
    "medium": Text(
        "If the bridge is closed, we should take the ferry instead. It leaves every hour, it costs less than the "
        "toll, and we can eat lunch on the way. The only risk is the wind, which often rises in late afternoons.",
        12.9,
    ),
    "long": Text(
        "The keeper climbed the stairs for the last time on a cold evening in March. He had trimmed the lamp for "
        "thirty years, and he knew each step by its sound. From the top he watched the boats come home, one by one, "
        "until the harbour was full and the sea was empty. Then he wrote the weather in the book, as he always did, "
        "and added a line for whoever might read it next. Keep the glass clean, he wrote, and never trust a quiet "
        "sky. He locked the door, left the key under the usual stone, and walked slowly down the hill to his own warm "
        "supper alone.",
        28.5,
    ),
}


@dataclass(frozen=True)
class Case:
    """One row of the table, before it has been timed."""

    label: str
    text: str  # a key of TEXTS
    device: str
    settings: Settings
    upstream: bool = False
    compile: bool | None = None  # None leaves it as the options have it


@dataclass
class Timing:
    stages: dict[str, float]  # seconds
    audio_seconds: float
    passes: int
    precision: str
    first_audio_seconds: float
    retries: int = 0
    peak_bytes: int = 0
    warnings: list[str] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return sum(self.stages.values())


@contextmanager
def peak_memory() -> Iterator[list[int]]:
    """Watch this process's resident memory. The list's one item is the most seen so far."""
    process, finished = psutil.Process(), threading.Event()
    peak = [process.memory_info().rss]

    def watch() -> None:
        while not finished.wait(0.05):
            peak[0] = max(peak[0], process.memory_info().rss)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield peak
    finally:
        finished.set()
        watcher.join()
