"""What every format is read into."""

from dataclasses import dataclass
from typing import Literal

from echo_cpu.text.planning import Passage

CodeBlocks = Literal["skip", "speak"]


@dataclass(frozen=True)
class Document:
    passages: tuple[Passage, ...]
    title: str | None = None
