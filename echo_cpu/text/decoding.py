"""Bytes to text, for every text file that a user can give."""

import codecs
import re
from pathlib import Path
from typing import BinaryIO

from echo_cpu.errors import InputError

MAX_TEXT_BYTES = 50_000_000  # about 900 hours of speech

# UTF-32 comes first: its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# These can begin with little or nothing that text would not hold.
_PRINTABLE_FORMATS = {
    b"%PDF-": "a PDF",
    b"\x89PNG": "a PNG image",
    b"{\\rtf": "an RTF document",
    b"%!PS": "a PostScript file",
}
_CONTROL = re.compile("[\x01-\x08\x0e-\x19\x1c-\x1f]")
_UNDECODED = re.compile("[\udc80-\udcff]")
_CP1252 = {0xDC00 + byte: bytes([byte]).decode("cp1252", "ignore") for byte in range(128, 256)}
_SAMPLE = 8192


def read_limited(source: Path | BinaryIO, name: str, limit: int = MAX_TEXT_BYTES) -> bytes:
    """Read a file or a stream to its end, refusing one that is longer than `limit` bytes."""
    try:
        if isinstance(source, Path):
            check_size(source.stat().st_size, name, limit)
            with source.open("rb") as file:
                return read_limited(file, name, limit)
        data = bytearray()
        while block := source.read(1 << 20):
            data += block
            check_size(len(data), name, limit)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}. Check the path.") from error
    return bytes(data)


def check_size(size: int, name: str, limit: int = MAX_TEXT_BYTES) -> None:
    if size > limit:
        raise InputError(f"{name} is over the limit of {limit / 1e6:g} MB. Divide it into smaller parts.")


def decode_text(data: bytes, name: str = "The input") -> str:
    """Decode UTF-8, UTF-16, UTF-32 or Windows-1252, with line ends made `\\n`. Binaries are refused."""
    check_size(len(data), name)
    for signature, kind in _PRINTABLE_FORMATS.items():
        if data.startswith(signature):
            raise _not_text(name, kind)
    wide = _wide_encoding(data[:_SAMPLE])
    try:
        text = data.decode(wide or "utf-8-sig", "strict" if wide else "surrogateescape")
    except UnicodeDecodeError as error:
        if _kind_of(data) and not data.startswith(tuple(mark for mark, _ in _MARKS)):
            raise _not_text(name, _kind_of(data)) from error
        raise InputError(f"{name} is damaged {wide} text (at byte {error.start}). Save it again as UTF-8.") from error
    sample = text[:_SAMPLE]
    controls, nuls = len(_CONTROL.findall(sample)), sample.count("\0")
    if controls + nuls > max(2, len(sample) // 50) or (controls and _UNDECODED.search(sample[:16])):
        raise _not_text(name, _kind_of(data))
    if _UNDECODED.search(text):
        text = _legacy(data, text, name)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _wide_encoding(head: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    # Without a mark, Latin text in UTF-16 has a zero in every other byte.
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 and min(even, odd) <= len(head) / 50:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _legacy(data: bytes, text: str, name: str) -> str:
    """Read what is not UTF-8 as Windows-1252. Statistical detectors take a short `café’s` for Chinese."""
    stray = len(_UNDECODED.findall(text))
    valid = len(text) - len(text.encode("ascii", "ignore")) - stray
    if valid >= stray:  # UTF-8 with something pasted in
        return text.translate(_CP1252)
    if stray > max(12, len(text) * 0.3):
        raise InputError(f"{name} is not UTF-8, UTF-16 or Windows-1252 text. Save it again as UTF-8.")
    return data.removeprefix(codecs.BOM_UTF8).decode("ascii", "surrogateescape").translate(_CP1252)


def _kind_of(data: bytes) -> str | None:
    import puremagic

    if data.startswith(b"PK\x03\x04"):
        return "a ZIP archive, such as a Word or OpenDocument file"
    try:
        best = puremagic.magic_string(data)[0]
    except (puremagic.PureError, IndexError):
        return None
    return f"{best.extension.lstrip('.').upper()} data ({best.name.strip()})".strip()


def _not_text(name: str, kind: str | None) -> InputError:
    return InputError(
        f"{name} seems to be {kind or 'binary data'}, not text. Convert it to plain text, Markdown or EPUB."
    )
