"""A numbered, tagged file for each chapter of a document."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ..audio.tags import Tags, tag_text
from .chapters import Section
from .folders import caption_format
from .output import Output
from .recording import Track

DEFAULT_FORMAT = "mp3"  # every player shows its tags

_FORBIDDEN = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*]')  # on Windows, and on the FAT of a player's card
_LONGEST_NAME = 120  # bytes


def chapter_tracks(
    folder: Path, output: Output, tags: Tags, sections: Sequence[Section], count: int
) -> Iterator[Track]:
    """`count` is that of all the chapters, so that a file's name does not depend on which others were chosen."""
    format, captions, start = output.format or DEFAULT_FORMAT, caption_format(output), 0
    for section in sections:
        stem = f"{section.number:0{max(2, len(str(count)))}} {_file_name(section.name)}".strip()
        path, subtitles = folder / f"{stem}.{format.removesuffix('-float')}", folder / f"{stem}.{captions}"
        yield Track(
            Output(path, format=format, played=output.played, subtitles=subtitles if captions else None),
            replace(
                tags, title=section.name, book=tags.book or folder.resolve().name, track=f"{section.number}/{count}"
            ),
            slice(start, start := start + len(section.places)),
            section.number,
        )


def _file_name(title: str) -> str:
    return tag_text(_FORBIDDEN.sub(" ", title)).encode()[:_LONGEST_NAME].decode(errors="ignore").strip(". ")
