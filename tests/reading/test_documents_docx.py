import pytest

from echo_cpu.errors import InputError
from echo_cpu.reading.documents import docx as reader
from echo_cpu.reading.documents import parse_document
from tests.reading.samples import chapters, docx, paragraph, run, said, zipped

RAISED = '<w:vertAlign w:val="superscript"/>'


def test_headings_lists_tables_and_notes():
    rows = "".join(
        f"<w:tr>{''.join(f'<w:tc>{paragraph(cell)}</w:tc>' for cell in row)}</w:tr>"
        for row in (("Port", "Tide"), ("Leith", "High"))
    )
    body = [
        paragraph("Tides", style="Title"),
        paragraph("Rising", style="Heading1"),
        paragraph("In 1850", '<w:r><w:footnoteReference w:id="1"/></w:r>', " it rose 5 m", run("2", RAISED), "."),
        paragraph("Wait", level=0),
        paragraph("Look", level=1),
        paragraph("Meanwhile, rest."),
        paragraph("Sail", level=0),
        f"<w:tbl>{rows}</w:tbl>",
    ]
    document = parse_document(docx("".join(body), f'<w:footnote w:id="1">{paragraph("Or so.")}</w:footnote>'))
    assert said(document).split(" | ") == [
        "Tides.",
        "Rising.",
        "In eighteen fifty it rose five square meters.",
        "one: Wait. one: Look.",
        "Meanwhile, rest.",
        "two: Sail.",
        "Port, Tide. Leith, High.",
        "one: Or so.",
    ]
    assert [passage.text for passage in document.passages if passage.note] == ["1: Or so."]
    assert (chapters(document), document.title, document.author) == (["Tides", "Rising"], "Tides", "Zoë")
    assert not document.warnings


def test_fields_and_tracked_changes_are_read_as_they_are_shown():
    field = f'<w:fldSimple w:instr="REF a">{run("the map")}</w:fldSimple>'
    changes = f"<w:del><w:r><w:delText>never</w:delText></w:r></w:del><w:ins>{run(' now')}</w:ins>"
    document = parse_document(docx(paragraph("See ", field, changes, '<w:r><w:br w:type="page"/></w:r>', "please.")))
    assert said(document) == "See the map now please."


def test_a_large_initial_joins_its_word():
    initial = f'<w:p><w:pPr><w:framePr w:dropCap="drop"/></w:pPr>{run("W")}</w:p>'
    assert said(parse_document(docx(initial + paragraph("hen we left.")))) == "When we left."


def test_what_is_left_out_is_named():
    body = paragraph("So", run(" secretly", "<w:b/><w:vanish/>"), "<m:oMath><m:r><m:t>x+y</m:t></m:r></m:oMath>", ".")
    document = parse_document(docx(body, header1=paragraph("Draft"), comments=paragraph("Why?")))
    assert said(document) == "So."
    assert all(f"'{text}'" in " ".join(document.warnings) for text in ("secretly", "x+y", "Draft", "Why?"))


def test_chapters_are_found_without_heading_styles():
    assert chapters(parse_document(docx(paragraph("Chapter 1") + paragraph("We left.")))) == ["Chapter 1"]


@pytest.mark.parametrize(
    "data",
    [docx("<w:p>"), docx("")[:-30], docx("")[:40] + docx("")[90:], zipped({"a.xml": "<a/>"}), b"Text"],
    ids=range(5),
)
def test_a_damaged_document_is_refused(data):
    with pytest.raises(InputError, match="not a readable Word document"):
        parse_document(data, name="a.docx")


def test_the_unpacked_size_is_limited(monkeypatch):
    monkeypatch.setattr(reader, "MAX_UNPACKED_BYTES", 10_000)
    with pytest.raises(InputError, match="unpacked"):
        parse_document(docx(paragraph("word " * 2000)))
