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
from ..pipeline.request import Request
from .documents import find_documents, load_document, parse_document
from .history import Name
from .reader import Reader

log = logging.getLogger(__name__)

DocumentSource = str | os.PathLike[str] | BinaryIO
_PARSING = ("kind", "code", "encoding", "article")


def name_of_file(path: str) -> str:
    return str(Path(path).resolve())


class Prepared(NamedTuple):
    request: Request
    title: str | None
    name: Name


class Sources:
    def __init__(self, source: DocumentSource, reader: Reader) -> None:
        self._reader = reader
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
            if reader.redo:
                raise InputError(f"{option('redo')} counts the chunks of one document. Name that file, not its folder.")
            # A bad option is the caller's fault, and is not to be reported once for every document.
            parse_document(b"", **self._parsing)
            reader.request("Options.")

    def prepare(self, path: str) -> Prepared:
        document = load_document(self._file or path, **self._parsing)
        request = self._reader.request(document.passages)
        request.warnings[:0] = document.warnings
        name = Name(name_of_stream(request.plan.chunks), is_stream=True) if self._file else Name(name_of_file(path))
        return Prepared(request, document.title, name)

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
