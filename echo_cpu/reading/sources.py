"""The documents that a source stands for: a file, a file object, or all those in a folder."""

import io
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ..errors import CheckpointError, InputError, option
from ..pipeline.old_keys import name_of_stream
from .book import book_tags, given_tags
from .chapter_files import chapter_tracks
from .chapters import Choice, Section, chosen_plan, find_sections, skipping_hint
from .documents import find_documents, load_document, parse_document
from .documents.document import listed
from .history import Name
from .output import Output
from .reader import Reader, Task
from .recording import Track

log = logging.getLogger(__name__)

DocumentSource = str | os.PathLike[str] | BinaryIO
_PARSING = ("kind", "code", "encoding", "article")


def name_of_file(path: str) -> str:
    return str(Path(path).resolve())


class Prepared(NamedTuple):
    task: Task
    sections: list[Section]  # the chosen chapters


class Sources:
    def __init__(self, source: DocumentSource, reader: Reader) -> None:
        self._reader, self._tags = reader, given_tags(reader.options)
        self._unmatched = list(reader.pronunciations)
        self._parsing = {name: value for name, value in reader.options.items() if name in _PARSING}
        # Not Path.expanduser, which raises for a file whose name begins with a tilde.
        path = os.path.expanduser(source) if isinstance(source, str | os.PathLike) else None  # noqa: PTH111
        if path is None and (isinstance(source, io.TextIOBase) or not hasattr(source, "read")):
            raise InputError(f"A document is a path or a binary file object, not {type(source).__name__}.")
        self._file = None if isinstance(source, str | os.PathLike) else source
        self.folder = Path(path) if path and Path(path).is_dir() else None
        found, self.warnings = find_documents(self.folder) if self.folder else ([], [])
        self.paths = list(map(str, found)) or ["-" if path is None else path]
        for warning in self.warnings:
            log.warning(warning)
        self.failures: dict[str, Exception] = {}
        if self.folder:
            if reader.repairs or reader.choice.ranges:
                counting = reader.repairs.option if reader.repairs else option("chapters")
                raise InputError(f"{counting} counts within one document. Name that file, not its folder.")
            # A bad option is the caller's fault, and is not to be reported once for every document.
            parse_document(b"", **self._parsing)
            reader.request("Options.")

    def prepare(self, path: str, output: Output) -> Prepared:
        reader, document = self._reader, load_document(self._file or path, **self._parsing)
        request, voice = reader.request(document.passages), reader.voice_name(None)
        tags, warnings = book_tags(document, self._tags, voice and Path(voice).stem, in_folder=bool(self.folder))
        request.warnings[:0] = [*document.warnings, *warnings]
        self._unmatched = [entry for entry in self._unmatched if entry not in request.whole.pronounced]
        if self._unmatched and path == self.paths[-1]:
            request.warnings.append(f"These pronunciations matched nothing: {listed(map(repr, self._unmatched), 20)}.")

        whole = request.whole
        sections = find_sections(whole.chunks)
        chosen = reader.choice.among(sections, whole.chunks)
        request.plan = chosen_plan(whole, chosen)
        request.numbers = [place + 1 for section in chosen for place in section.places]
        if reader.choice == Choice() and (hint := skipping_hint(whole, sections, request.speed)):
            log.info(hint)

        tracks = [Track(output, tags, slice(None))]
        if output.is_folder and output.path and not self.folder:
            tracks = list(chapter_tracks(output.path, output, tags, chosen, len(sections)))
        if self._tags.cover and not tracks[0].output.holds_cover():
            request.warnings.append(
                f"{option('cover')} has no effect here. Only M4B, M4A, MP3 and FLAC files hold one."
            )
        name = Name(name_of_stream(whole.chunks), is_stream=True) if self._file else Name(name_of_file(path))
        return Prepared(Task(request, name, tracks), chosen)

    @contextmanager
    def isolating(self, path: str) -> Iterator[None]:
        """In a folder, one bad document does not stop the rest."""
        try:
            yield
        except Exception as error:  # a foreign file can trip its parser in any way
            if not self.folder or isinstance(error, CheckpointError):
                raise
            self.failures[path] = error
            log.error("Skipped %s: %s", path, error)
