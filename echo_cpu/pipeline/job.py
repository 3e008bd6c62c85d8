"""The unit of work: one chunk, with everything that decides how it sounds."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass

from ..engine.generation import Latents
from ..presets import Settings
from ..storage.cache import digest

# Raise this when a change makes the latents of earlier versions wrong, so that the cache no longer serves them.
ALGORITHM_VERSION = 1


@dataclass(frozen=True, eq=False)
class ChunkJob:
    """A plain value. It can be pickled, and `running.run` turns it into speech on any engine with its model."""

    text: str
    model: str  # an engine's `dit_identity`
    settings: Settings
    seed: int
    speaker: Latents | None = None
    prefix: Latents | None = None  # the recording that this chunk continues
    transcript: str | None = None  # of that recording
    raw: bool = False
    pinned: bool = False  # generate it exactly once, whatever comes of it

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ChunkJob) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    @property
    def digest(self) -> str:
        """The cache's key. It leaves out the preset's name and the codec, which do not reach the latents."""
        settings = sorted(item for item in asdict(self.settings).items() if item[0] not in ("preset", "fp32_codec"))
        words, voice = (self.text, self.transcript), (self.speaker, self.prefix)
        return digest(ALGORITHM_VERSION, self.model, settings, self.seed, self.raw, self.pinned, words, *voice)

    @property
    def prompt(self) -> str:
        """What the model reads."""
        return self.text if self.transcript is None else in_one_line([self.transcript, self.text])


def in_one_line(texts: Iterable[str]) -> str:
    """Chunks' texts joined, without the tags that only repeat who is speaking."""
    line = ""
    for text in texts:
        floor = line[line.rfind("[S") :][:4]
        line += " " + (text.removeprefix(f"{floor} ") if line else text)
    return line.lstrip()


def rerolled(seed: int, *counts: int) -> int:
    """Another seed, unrelated to those near `seed`, which a user would try next."""
    return int(digest(seed, counts)[:15], 16) if any(counts) else seed
