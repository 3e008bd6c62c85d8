"""What every format is read into."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from echo_cpu.text.chunks import Passage

CodeBlocks = Literal["skip", "speak"]
CODE_MENTION = "Code block skipped."

_EXAMPLES = 3
_EXAMPLE_LENGTH = 60


@dataclass(frozen=True)
class Cover:
    """A picture as the book holds it. `media_type` is such as `image/jpeg`."""

    data: bytes = field(repr=False)
    media_type: str


@dataclass(frozen=True)
class Document:
    """`warnings` tell of what was left out and of defects, and give hints. Showing them is up to the caller."""

    passages: tuple[Passage, ...]
    title: str | None = None
    warnings: tuple[str, ...] = ()
    author: str | None = None
    cover: Cover | None = None


class Omissions:
    """Collects the text that a reader leaves out, for one warning about each kind."""

    def __init__(self) -> None:
        self._texts: dict[str, dict[str, None]] = {}

    def add(self, kind: str, text: str) -> None:
        if any(map(str.isalnum, text)):
            text = " ".join(text.split())
            shown = text if len(text) <= _EXAMPLE_LENGTH else f"{text[:_EXAMPLE_LENGTH]}..."
            self._texts.setdefault(kind, {})[repr(shown)] = None

    def warnings(self, name: str) -> tuple[str, ...]:
        return tuple(f"Left out of {name} as {kind}: {listed(texts)}." for kind, texts in self._texts.items())


def listed(items: Iterable[object], most: int = _EXAMPLES) -> str:
    """The first few items, and how many more there are."""
    names = list(map(str, items))
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")
