"""Finding documents, telling their format, and reading them."""

import io
import logging
import os
import re
from pathlib import Path
from typing import BinaryIO, Literal, get_args

from echo_cpu.errors import InputError
from echo_cpu.reading.documents.document import CodeBlocks, Document
from echo_cpu.text.cleaning import paragraphs
from echo_cpu.text.decoding import decode_text, read_limited
from echo_cpu.text.planning import HEADING_PAUSE, Passage

log = logging.getLogger(__name__)

Kind = Literal["text", "markdown", "html", "epub"]

_KINDS: dict[str, Kind] = {
    ".txt": "text",
    ".text": "text",
    ".md": "markdown",
    ".markdown": "markdown",
    ".html": "html",
    ".htm": "html",
    ".xhtml": "html",
    ".epub": "epub",
}
# What a folder gives: its HTML files are mostly renderings of the documents beside them.
_FOLDER_SUFFIXES = [suffix for suffix, kind in _KINDS.items() if kind != "html"]
_MARKDOWN = re.compile(r"^(?:#{1,6} \S|```|\|[ :]?---)|\A---\n\w+:|\w\]\([\w#./]|\*\*\w", re.MULTILINE)
_CHAPTER = re.compile(
    r"(?:(?:Chapter|CHAPTER|Part|PART|Book|BOOK) (?:[0-9]+|[IVXLC]+|(?i:one|two|three|four|five|six|seven"
    r"|eight|nine|ten|eleven|twelve|[a-z]+teen|[a-z]+ty(?:-[a-z]+)?))|Prologue|PROLOGUE|Epilogue|EPILOGUE)"
    r"(?:[.:]?|[.:]? [^a-z].{0,80})"
)


def load_document(
    source: str | os.PathLike[str] | BinaryIO,
    *,
    kind: Kind | None = None,
    code: CodeBlocks = "skip",
    encoding: str | None = None,
) -> Document:
    """Read a file, or a binary stream such as standard input."""
    if not isinstance(source, str | os.PathLike):
        return parse_document(read_limited(source, "The input"), kind=kind, code=code, encoding=encoding)
    path = Path(source)
    if (kind or _KINDS.get(path.suffix.lower())) == "epub":
        from echo_cpu.reading.documents.epub import read_epub

        return read_epub(path, str(path), _checked(code))  # from the file, so that its pictures are never read
    return parse_document(read_limited(path, str(path)), name=str(path), kind=kind, code=code, encoding=encoding)


def parse_document(
    data: bytes,
    *,
    name: str = "The input",
    kind: Kind | None = None,
    code: CodeBlocks = "skip",
    encoding: str | None = None,
) -> Document:
    """The format is `kind`, else that of the name's extension, else what the content looks like."""
    code = _checked(code)
    if kind not in (None, *get_args(Kind)):
        raise InputError(f"Unknown format {kind!r}. Choose one of {', '.join(get_args(Kind))}.")
    kind = kind or _KINDS.get(Path(name).suffix.lower())
    # Each parser is imported when it is needed: plain text should not wait for them.
    if kind == "epub" or (data.startswith(b"PK\x03\x04") and b"META-INF/container.xml" in data):
        from echo_cpu.reading.documents.epub import read_epub

        return read_epub(io.BytesIO(data), name, code)
    text = decode_text(data, name, encoding, markup=kind in ("html", None))
    if kind == "html" or (kind is None and text[:100].lstrip().lower().startswith(("<!doctype h", "<html"))):
        from echo_cpu.reading.documents.markup import read_html

        return Document(read_html(text, name, code))
    if kind == "markdown" or (kind is None and _MARKDOWN.search(text)):
        from echo_cpu.reading.documents.markdown import read_markdown

        return read_markdown(text, name, code)
    passages = (Passage(p, HEADING_PAUSE, p) if _CHAPTER.fullmatch(p) else Passage(p) for p in paragraphs(text))
    return Document(tuple(passages))


def _checked(code: CodeBlocks) -> CodeBlocks:
    if code not in get_args(CodeBlocks):
        raise InputError(f"Code blocks can be 'skip' or 'speak', not {code!r}.")
    return code


def find_documents(folder: str | os.PathLike[str]) -> list[Path]:
    """Every document in a tree, with 2 before 10. Hidden files and folders are left out."""

    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot list {error.filename}: {error.strerror}. Check the path.") from error

    known = []
    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "node_modules"]
        paths = (Path(parent, name) for name in files if not name.startswith("."))
        known += [path for path in paths if path.suffix.lower() in _KINDS]
    found = [path for path in known if path.suffix.lower() in _FOLDER_SUFFIXES]
    if not found:
        raise InputError(f"{folder} holds no {', '.join(_FOLDER_SUFFIXES)} files. Name another folder or a file.")
    stems = {path.with_suffix("") for path in found}
    if pages := sorted(path for path in known if path.with_suffix("") not in stems):
        more = f" and {len(pages) - 1} more" if pages[1:] else ""
        log.warning("A folder's HTML is not read: %s%s. Name such a file by itself to read it.", pages[0], more)
    return sorted(found, key=lambda path: ([_natural(part) for part in path.parts], path))


def _natural(name: str) -> str:
    return re.sub("[0-9]+", lambda match: match[0].zfill(20), name.casefold())
