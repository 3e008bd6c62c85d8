"""A page's characters, gathered into runs along a line. Distances are in points, from the left and from the top."""

import ctypes
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pypdfium2
import pypdfium2.raw as pdfium

from echo_cpu.reading.documents.document import Omissions
from echo_cpu.reading.documents.marks import raised

_WIDE_GAP = 0.8  # of the font's size; columns are further apart, and words mostly closer
_BOLD = re.compile(rb"bold|black|heavy|demi|-medi|cmbx|sfbx", re.IGNORECASE)
_MONOSPACED = re.compile(rb"mono(?!type)|courier|consol|menlo|cmtt|sftt|nimbusmon", re.IGNORECASE)
_ACCENTS = dict(zip("´`¨ˆ˜ˇ˘˙˚¯", "\u0301\u0300\u0308\u0302\u0303\u030c\u0306\u0307\u030a\u0304", strict=True))
_LOOSE_ACCENT = re.compile(f"([{''.join(_ACCENTS).replace('`', '')}]|(?<=[a-z])`(?=[aeiou])) ?([A-Za-zı])")
_MOST_INITIALS = 50  # on a page
_LINE_END_HYPHEN = 2  # PDFium's own code for one


@dataclass(slots=True)
class Line:
    """Text on one baseline. It is a `row` of a table if wide gaps divide it."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    bold: bool
    monospaced: bool
    drawn: int  # its place in the order in which the file draws the page
    row: bool = False


class _Word(NamedTuple):
    """Characters of one size with no gap between them. `spaced` tells of a space before them."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    font: bytes
    angle: int
    spaced: bool
    unmapped: bool  # its font does not say which characters its shapes are


def page_lines(page: pypdfium2.PdfPage, omissions: Omissions) -> list[Line]:
    """A line is broken at every wide gap, since that may lie between two columns."""
    text = page.get_textpage()
    try:
        words = list(_words(text))
    finally:
        text.close()
    words = _legible(words, omissions)
    angles: Counter[int] = Counter()
    for word in words:
        angles[word.angle] += len(word.text)
    upright = max(angles, key=angles.__getitem__, default=0)
    omissions.add("slanted or sideways text", "".join(" " * w.spaced + w.text for w in words if w.angle != upright))
    runs = _runs(word for word in words if word.angle == upright)
    return _with_initials([line for number, run in enumerate(runs) if (line := _line(run, number, omissions)).text])


def rows(lines: Iterable[Line]) -> list[list[Line]]:
    """The lines that share a baseline, from the top down and from left to right."""
    found: list[list[Line]] = []
    for line in sorted(lines, key=lambda line: line.baseline):
        if found and line.baseline - found[-1][0].baseline < 0.5 * max(line.size, found[-1][0].size):
            found[-1].append(line)
        else:
            found.append([line])
    return [sorted(row, key=lambda line: line.left) for row in found]


def _words(page: pypdfium2.PdfTextPage) -> Iterator[_Word]:
    handle, box, matrix = page.raw, pdfium.FS_RECTF(), pdfium.FS_MATRIX()
    x, y, name = ctypes.c_double(), ctypes.c_double(), ctypes.create_string_buffer(128)
    word: _Word | None = None
    letters: list[str] = []
    right, spaced = 0.0, False
    for index in range(page.count_chars()):
        code = pdfium.FPDFText_GetUnicode(handle, index)
        letter = "-" if code in (_LINE_END_HYPHEN, 0xFFFE, 0xAD) else chr(code) if code < 0x110000 else "\ufffd"
        if letter.isspace():
            spaced = spaced or letter not in "\r\n"  # PDFium also ends a line after a raised character
            continue
        pdfium.FPDFText_GetLooseCharBox(handle, index, box)
        pdfium.FPDFText_GetCharOrigin(handle, index, x, y)
        pdfium.FPDFText_GetMatrix(handle, index, matrix)
        size = abs(pdfium.FPDFText_GetFontSize(handle, index)) * math.hypot(matrix.c, matrix.d) or 1.0
        turn = math.atan2(matrix.b, matrix.a)
        angle = round(math.degrees(turn) / 15) * 15 % 360  # a scanned line is never quite level
        cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
        left, baseline = x.value * cos + y.value * sin, x.value * sin - y.value * cos
        is_level = word and abs(baseline - word.baseline) < 0.1 * size and abs(size - word.size) < 0.1 * size
        if spaced or not is_level or not -1.5 * size < left - right < 0.25 * size:
            if word:
                yield word._replace(text="".join(letters), right=right)
            name.value = b""
            pdfium.FPDFText_GetFontInfo(handle, index, name, len(name), None)
            unmapped = pdfium.FPDFText_HasUnicodeMapError(handle, index) == 1
            word, letters = _Word("", left, left, baseline, size, name.value, angle, spaced, unmapped), []
        letters.append(letter)
        right, spaced = max(box.left * cos, box.right * cos) + max(box.top * sin, box.bottom * sin), False
    if word:
        yield word._replace(text="".join(letters), right=right)


def _legible(words: list[_Word], omissions: Omissions) -> list[_Word]:
    """The codes of an unmapped font are often plain ASCII all the same. If they are not, few are small letters."""
    texts: defaultdict[bytes, list[str]] = defaultdict(list)
    for word in words:
        if word.unmapped:
            texts[word.font].append(word.text)
    garbled = set()
    for font, text in ((font, " ".join(parts)) for font, parts in texts.items()):
        if (
            len(text) > 20
            and len(re.findall(r"[!\"#$%&*+<=>?@^\x00-\x1f]", text)) > len(re.findall("[a-z]", text)) + len(text) / 10
        ):
            garbled.add(font)
            omissions.add("text in a font that does not name its letters, which only an OCR program can read", text)
    return [word for word in words if not (word.unmapped and word.font in garbled)]


def _runs(words: Iterable[_Word]) -> Iterator[list[_Word]]:
    run: list[_Word] = []
    for word in words:
        if run:
            last = run[-1]
            size, small = max(word.size, last.size), min(word.size, last.size)
            is_level = abs(word.baseline - last.baseline) < 0.6 * size and size < 2 * small
            if not (is_level and -size < word.left - last.right < _WIDE_GAP * size):
                yield run
                run = []
        run.append(word)
    if run:
        yield run


def _line(run: list[_Word], number: int, omissions: Omissions) -> Line:
    largest = max(word.size for word in run)
    main = max((word for word in run if word.size > 0.85 * largest), key=lambda word: len(word.text))
    parts: list[tuple[bool, str]] = []  # whether it is raised, and its text
    for last, word in zip([run[0], *run], run, strict=False):
        is_raised = word.size < 0.9 * main.size and word.baseline < main.baseline - 0.2 * main.size
        is_lowered = word.size < 0.9 * last.size and word.baseline > last.baseline + 0.1 * last.size
        gap = word.left - last.right
        space = " " * (
            gap > 0.2 * main.size or (word.spaced and (gap > 0.1 * main.size or not is_raised)) or is_lowered
        )
        if parts and parts[-1][0] == is_raised:
            parts[-1] = is_raised, parts[-1][1] + space + word.text
        else:
            parts += [(False, space)] * (is_raised and bool(space)) + [(is_raised, space * (not is_raised) + word.text)]
    text = ""
    for (is_raised, part), (_, after) in zip(parts, [*parts[1:], (False, "")], strict=True):
        if is_raised and not text.strip():  # the number of a footnote, or of a verse
            text += f"{part} "
        else:
            text += raised(text[-24:], part, after, omissions) if is_raised else part
    # Characters beyond 16 bits come in halves, and TeX draws an accent apart from its letter.
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    text = _LOOSE_ACCENT.sub(lambda match: match[2].replace("ı", "i") + _ACCENTS[match[1]], text)

    def is_set_in(font: re.Pattern[bytes]) -> bool:
        return sum(len(word.text) for word in run if font.search(word.font)) > 0.9 * sum(len(w.text) for w in run)

    text = " ".join(text.split())
    return Line(
        text, run[0].left, run[-1].right, main.baseline, main.size, is_set_in(_BOLD), is_set_in(_MONOSPACED), number
    )


def _with_initials(lines: list[Line]) -> list[Line]:
    """A large initial stands on a lower baseline than the word that it begins, and indents the lines beside it."""
    for initial in [line for line in lines if re.fullmatch('[“‘"]?[A-Z]', line.text)][:_MOST_INITIALS]:
        beside = [
            line
            for line in lines
            if initial.size > 1.8 * line.size
            and -line.size < line.left - initial.right < 1.5 * line.size
            and -0.5 * line.size < initial.baseline - line.baseline < 0.8 * initial.size
        ]
        if beside:
            first = min(beside, key=lambda line: line.baseline)
            is_word = initial.text[-1] in "AIO" and re.match(r"(?:[A-Z][a-z]|(?i:was|am|have|had|man)\b)", first.text)
            first.text, initial.text = initial.text + " " * bool(is_word) + first.text, ""
            for line in beside:
                line.left = initial.left
    return [line for line in lines if line.text]
