"""Running heads and page numbers: what stands apart at a page's top or bottom, and repeats or counts the pages."""

import re
from collections import Counter
from collections.abc import Iterator

from echo_cpu.reading.documents.document import Omissions
from echo_cpu.reading.documents.pdf.lines import Line, rows
from echo_cpu.reading.documents.plain import is_chapter_title

_DEEPEST = 3  # rows in a margin
_APART = 1.6  # from baseline to baseline, in sizes of the body's font
_PAGE_NUMBER = re.compile(r"\W*(?:(?i:page|p\.) ?)?(?:([0-9]{1,4})|[ivxl]{1,7})(?: ?(?:of|/) ?[0-9]{1,4})?\W*")
_NUMBER = re.compile(r"(?<![0-9])[0-9]{1,4}(?![0-9])")

# What a row has in common with its like on other pages: its text without the page's number, and how far that
# number is from the page's place in the file.
_Pattern = tuple[str, int | None]


def without_margins(pages: list[list[Line]], body_size: float, omissions: Omissions) -> list[list[Line]]:
    margins = [list(_margin_rows(lines, body_size)) for lines in pages]
    seen = Counter(
        pattern for page, found in enumerate(margins) for pattern in {p for row in found for p in _patterns(row, page)}
    )
    enough = 2 if len(pages) < 6 else 3
    kept = []
    for page, (lines, found) in enumerate(zip(pages, margins, strict=True)):
        dropped = set()
        for row in found:
            text = " ".join(line.text for line in row)
            number = _PAGE_NUMBER.fullmatch(text)
            is_own_number = number and (not number[1] or int(number[1]) == page + 1) and row[0].size <= 1.1 * body_size
            if is_own_number or any(seen[pattern] >= enough for pattern in _patterns(row, page)):
                dropped |= {line.drawn for line in row}
                omissions.add("running heads and feet", "" if number else re.sub(r"^[0-9]+ | [0-9]+$", "", text))
        kept.append([line for line in lines if line.drawn not in dropped])
    return kept


def _margin_rows(lines: list[Line], body_size: float) -> Iterator[list[Line]]:
    ordered = rows(lines)
    for inwards in (ordered, ordered[::-1]):
        for count in range(1, min(_DEEPEST, len(inwards) - 1) + 1):
            if abs(inwards[count][0].baseline - inwards[count - 1][0].baseline) > _APART * body_size:
                yield from (row for row in inwards[:count] if max(line.size for line in row) < 1.3 * body_size)
                break
        else:  # a browser prints its head close to the text, but in another size
            yield from (row for row in inwards[:1] if row[0].size < 0.9 * body_size)
    if len(ordered) == 1 and _PAGE_NUMBER.fullmatch(ordered[0][0].text):
        yield ordered[0]


def _patterns(row: list[Line], page: int) -> Iterator[_Pattern]:
    text = " ".join(line.text for line in row)
    yield f"{round(row[0].baseline / 6)} {text}", None
    if not is_chapter_title(text):  # short chapters also count up with the pages
        for number in _NUMBER.finditer(text[:200]):
            yield text[: number.start()] + text[number.end() :], int(number[0]) - page
    # A head that names the section changes often, but the number that stands apart from it keeps count.
    for end in (row[0], row[-1]):
        if _NUMBER.fullmatch(end.text) and len(row) <= 3:
            yield "", int(end.text) - page
