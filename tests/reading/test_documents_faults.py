"""Small files, each standing for a kind of fault that loses, changes or adds a word."""

from pathlib import Path

import pytest

from echo_cpu.reading.documents import load_document
from tests.reading.samples import chapters, said

FOLDER = Path(__file__).parent / "faults"
SPOKEN = {
    "br-paras.html": "The door shut | Morning came | Nobody spoke.",
    "code.txt": "Call one eight hundred FLOWERS today.",
    "digits-1.txt": "The film lasts an hour and forty-five minutes.",
    "digits-2.txt": "My number is zero four one two, three four five, six seven eight.",
    "dropcap-img.epub": "When the bell rang we left.",
    "frac-glued.html": "Add two and a half cups.",
    "hidden.html": "Shown. | End of line goes on.",
    "hyphen.txt": "The harbor was empty and the governor had gone.",
    "latin2.html": "Lech Wałęsa met Dvořák in Łódź.",
    "mac.html": '"It\'s a café," she said.',
    "math.html": "Add one half cup of milk.",
    "minus.txt": "The change was minus four point five percent this year.",
    "missing-cover.epub": "One. | The whole story is here.",
    "nonlinear.epub": "Main text. | More main text. | Answer key.",
    "note-glued.html": "The mill closed in eighteen fifty.",
    "notes.epub": "Tides. | It rose. It fell. It stood. It turned. "
    "It cost forty crowns in eighteen fifty. | See the almanac.",
    "opf-entity.epub": "Fine text.",
    "page.mhtml": "Hello",
    "pagenum.epub": "We walked to the end of the pier.",
    "range.txt": "The shop is open nine AM to five thirty PM.",
    "rule.md": "Alice: Hello there. Bob: Good morning. | Rest.",
    "span-lost.html": "These words open a new page. And go on.",
    "street.txt": "We live on Park Street. Come by at six.",
    "sup-lost.html": "A circle covers πr squared, and the sort takes N squared steps.",
    "suplink-lost.html": "See the appendix now.",
    "svg-page.epub": "First page. | The fox found the key. | Third page.",
    "times.txt": "Light is three times ten to the power of eight meters per second.",
    "toc-subhead.epub": "The Ferry. | We left. | The Island. | We landed. | A note on tides. | They turn. | Home.",
    "zero.md": "Chapter five. | We left.",
}
CHAPTERS = {
    "gutenberg.txt": ["CHAPTER I. The Ferry", "CHAPTER II.", "III.", "Chapter 4", "CHAPTER THE FIFTH"],
    "toc-anchors.epub": ["The Ferry", "The Island", "The Return"],
    "toc-numbers.epub": ["1. The Ferry", "2. The Island", "III", "I", "Chapter 05"],
    "toc-subhead.epub": ["The Ferry", "The Island", "The Return"],
    "txt-ch-1.txt": ["I.", "II."],
    "txt-ch-2.txt": ["Chapter 1", "Chapter 2"],
}
WARNINGS = {
    "gutenberg.txt": "'[1]'",
    "hidden.html": "'Secret draft.'",
    "missing-cover.epub": "cover.xhtml",
    "note-glued.html": "'7'",
    "notes.epub": "'6', '7'",
    "opf-entity.epub": "book.opf",
}


@pytest.mark.parametrize("name", SPOKEN)
def test_what_is_spoken(name):
    assert said(load_document(FOLDER / name)) == SPOKEN[name]


@pytest.mark.parametrize("name", CHAPTERS)
def test_the_chapters(name):
    assert chapters(load_document(FOLDER / name)) == CHAPTERS[name]


def test_only_these_files_get_a_warning():
    warnings = {path.name: found for path in FOLDER.iterdir() if (found := load_document(path).warnings)}
    assert warnings.keys() == WARNINGS.keys()
    assert all(WARNINGS[name] in warning for name, (warning,) in warnings.items())


def test_a_book_has_its_author_and_cover():
    book = load_document(FOLDER / "cover.epub")
    assert (book.author, book.cover.media_type, book.cover.data[:3]) == ("Ann Example", "image/jpeg", b"\xff\xd8\xff")
