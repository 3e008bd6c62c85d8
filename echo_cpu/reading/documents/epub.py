"""EPUB 2 and 3: the spine's documents, in order. Nothing is unpacked to disk."""

import posixpath
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from echo_cpu.errors import InputError
from echo_cpu.reading.documents.document import CodeBlocks, Document
from echo_cpu.reading.documents.markup import read_html
from echo_cpu.text.decoding import check_size, decode_text
from echo_cpu.text.planning import SECTION_PAUSE, Passage

MAX_UNPACKED_BYTES = 100_000_000  # of markup; pictures and fonts are never unpacked

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ParseError, DefusedXmlException)


def read_epub(source: Path | BinaryIO, name: str, code: CodeBlocks) -> Document:
    try:
        with zipfile.ZipFile(source) as archive:
            return _Book(archive, name).read(code)
    except _DAMAGE as error:
        raise InputError(f"{name} is not a readable EPUB ({error}). Download or export it again.") from error
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}. Check the path.") from error


def _resolve(base: str, link: str) -> str:
    path = posixpath.join(posixpath.dirname(base), unquote(link.partition("#")[0]))
    return posixpath.normpath(path).lstrip("/")


def _text(element: Element | None) -> str:
    return "" if element is None else " ".join("".join(element.itertext()).split())


class _Book:
    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        self.archive, self.name = archive, name
        self.unpacked = 0
        self.locked: set[str] = set()
        if "META-INF/encryption.xml" in archive.namelist():  # which also lists mere obfuscated fonts
            references = self._xml("META-INF/encryption.xml").iterfind(".//{*}CipherReference")
            self.locked = {_resolve("", reference.get("URI", "")) for reference in references}

    def read(self, code: CodeBlocks) -> Document:
        root = self._xml("META-INF/container.xml").find(".//{*}rootfile")
        base = _resolve("", "" if root is None else root.get("full-path", ""))
        package = self._xml(base)
        items = {item.get("id"): item for item in package.iterfind("{*}manifest/{*}item")}
        spine = list(self._spine(package, items, base))
        self._check_size(sum(self._entry(path).file_size for path in spine))
        titles = self._titles(list(items.values()), base)
        passages: list[Passage] = []
        for path in spine:
            where = f"{path} in {self.name}"
            found = list(read_html(decode_text(self._bytes(path), where, markup=True), where, code))
            if found and not any(passage.heading for passage in found):
                found.insert(0, Passage("", 0.0, titles.get(path)))
            if found:
                passages += [*found[:-1], replace(found[-1], pause_after=SECTION_PAUSE)]
        return Document(tuple(passages), _text(package.find("{*}metadata//{*}title")) or None)

    def _spine(self, package: Element, items: dict[str | None, Element], base: str) -> Iterator[str]:
        for reference in package.iterfind("{*}spine/{*}itemref"):
            item = items.get(reference.get("idref"))
            if item is None:
                raise zipfile.BadZipFile(f"its manifest lacks {reference.get('idref')!r}")
            if not item.get("media-type", "").startswith("image/") and not _is_navigation(item):
                yield _resolve(base, item.get("href", ""))

    def _titles(self, items: list[Element], base: str) -> dict[str, str]:
        """Each file's name in the table of contents, for books that style paragraphs as headings."""
        titles: dict[str, str] = {}
        for item in filter(_is_navigation, items):
            path = _resolve(base, item.get("href", ""))
            try:
                contents = self._xml(path)
            except _DAMAGE:
                continue  # the words matter more than the chapters' names
            for link in contents.iterfind(".//{*}a"):
                titles.setdefault(_resolve(path, link.get("href", "")), _text(link))
            for point in contents.iterfind(".//{*}navPoint"):
                for target in point.iterfind("{*}content"):
                    titles.setdefault(_resolve(path, target.get("src", "")), _text(point.find("{*}navLabel")))
        return titles

    def _entry(self, path: str) -> zipfile.ZipInfo:
        try:
            entry = self.archive.getinfo(path)
        except KeyError:
            raise zipfile.BadZipFile(f"{path} is missing") from None
        if path in self.locked or entry.flag_bits & 1:
            raise InputError(f"{self.name} is encrypted (DRM), so it cannot be read. Use a DRM-free copy.")
        return entry

    def _check_size(self, more: int) -> None:
        check_size(self.unpacked + more, f"The unpacked text of {self.name}", MAX_UNPACKED_BYTES)

    def _bytes(self, path: str) -> bytes:
        entry = self._entry(path)
        self._check_size(entry.file_size)
        self.unpacked += entry.file_size
        with self.archive.open(entry) as file:
            return file.read(entry.file_size)

    def _xml(self, path: str) -> Element:
        return fromstring(decode_text(self._bytes(path), f"{path} in {self.name}", markup=True).lstrip())


def _is_navigation(item: Element) -> bool:
    return "nav" in item.get("properties", "").split() or item.get("media-type") == "application/x-dtbncx+xml"
