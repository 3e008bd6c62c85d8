import io
import zipfile

import pytest

from echo_cpu.errors import InputError
from echo_cpu.reading.documents import epub, load_document, parse_document
from echo_cpu.text.planning import plan

FILES = {
    "META-INF/container.xml": """<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container">
        <rootfiles><rootfile full-path="OPS/book.opf"/></rootfiles></container>""",
    "OPS/book.opf": """<?xml version="1.0" encoding="UTF-8"?>
        <package xmlns="http://www.idpf.org/2007/opf" xmlns:dc="http://purl.org/dc/elements/1.1/">
        <metadata><dc:title>The Lamp</dc:title><dc:creator>Zoë</dc:creator></metadata>
        <manifest><item id="a" href="a.xhtml"/><item id="z" href="text/z%20z.xhtml"/>
        <item id="toc" href="toc.ncx" media-type="application/x-dtbncx+xml"/></manifest>
        <spine><itemref idref="z"/><itemref idref="a"/></spine></package>""",
    "OPS/toc.ncx": """<ncx><navPoint><navLabel><text>Dawn</text></navLabel>
        <content src="a.xhtml#top"/></navPoint></ncx>""",
    "OPS/text/z z.xhtml": """<?xml version="1.0"?><!DOCTYPE html><html><head><title>Unseen</title></head>
        <body><h1>The<br/>Storm</h1><p><span>I</span>t&nbsp;rained<a epub:type="noteref">1</a>
        <span epub:type="pagebreak" title="7"/>hard.</p></body></html>""",
    "OPS/a.xhtml": "<html><head><title/></head><body><p>It cleared.</p></body></html>",
}


def book(changes=None):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in (FILES | (changes or {})).items():
            if text is not None:
                archive.writestr(name, text)
    return data.getvalue()


def encrypting(path):
    return {"META-INF/encryption.xml": f'<encryption><CipherReference URI="{path}"/></encryption>'}


def test_spine_order_chapters_and_metadata(tmp_path):
    (tmp_path / "a.epub").write_bytes(book())
    document = load_document(tmp_path / "a.epub")
    assert document == parse_document(book())
    assert document.title == "The Lamp"
    assert [(chunk.text, chunk.pause_after, chunk.chapter) for chunk in plan(document.passages).chunks] == [
        ("[S1] The Storm.", 1.0, "The Storm"),
        ("[S1] It rained hard.", 1.5, None),
        ("[S1] It cleared.", 0.0, "Dawn"),
    ]


def test_obfuscated_fonts_are_not_drm():
    assert parse_document(book(encrypting("OPS/font.otf"))) == parse_document(book())


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (encrypting("OPS/a.xhtml"), "DRM"),
        ({"OPS/a.xhtml": None}, "a.xhtml is missing"),
        ({"OPS/book.opf": "<package"}, "not a readable EPUB"),
        ({"OPS/book.opf": '<!DOCTYPE p [<!ENTITY a "b">]><p>&a;</p>'}, "not a readable EPUB"),
    ],
)
def test_a_book_that_cannot_be_read_whole_is_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        parse_document(book(changes))


def test_a_truncated_book_is_refused():
    with pytest.raises(InputError, match="not a readable EPUB"):
        parse_document(book()[:-40], name="a.epub")


def test_the_unpacked_size_is_limited(monkeypatch):
    monkeypatch.setattr(epub, "MAX_UNPACKED_BYTES", 10_000)
    with pytest.raises(InputError, match="unpacked"):
        parse_document(book({"OPS/a.xhtml": "word " * 2000}))
