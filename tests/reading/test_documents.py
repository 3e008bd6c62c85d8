import io

import pytest

from echo_cpu.errors import InputError
from echo_cpu.reading.documents import find_documents, load_document, parse_document
from echo_cpu.text.decoding import MAX_TEXT_BYTES
from echo_cpu.text.planning import Chunk, plan


def markdown(text, **options):
    return parse_document(text.encode(), name="a.md", **options)


def spoken(text, **options):
    chunks = plan(markdown(text, **options).passages, normalize=False).chunks
    return " | ".join(chunk.text.removeprefix("[S1] ") for chunk in chunks)


def test_a_heading_is_a_chapter_with_a_pause():
    assert plan(markdown("## Plan\nDo *not* open [this](a.md).").passages).chunks == (
        Chunk("[S1] Plan.", 1.0, "Plan"),
        Chunk("[S1] Do not open this."),
    )


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("---\ntitle: T\n---\nText.", "Text."),
        ('+++\ntitle = "T"\n+++\nText.', "Text."),
        ("---\n\nNot front matter.\n\n---\n\nText.", "Not front matter. | Text."),
        ("A <!-- no --> <b>bold</b><br>word &amp; 1 < 2.", "A bold word & 1 < 2."),
        ("<div><style>p {}</style><p>One</p><p>Two</p></div>", "One | Two"),
        ("[Alice]: Hello!\n\n> [Bob]: Well... (sighs)\n\nEnd.", "[Alice]: Hello! | [Bob]: Well... (sighs). | End."),
        ("[a], [b], [c].\n\n[a]: x.md\n[b]:\n  https://x.org 'T'\n[c]: #top", "a, b, c."),
        ("> | A | B |\n> |-|-|\n> | x | y | z |\n> u\\|v | w\n> | only", "A, B. x, y, z. u|v, w. only."),
        ("If a<b and c>d, send <your name>now.", "If a b and c d, send your name now."),
        ("Use the <script> tag.\n\nMore.", "Use the script tag. | More."),
        ("[![CI](a.svg)](b) ![v1](https://img.shields.io/x) ![A cat](c.png) sat.", "A cat sat."),
        ("True[^1][^x].\n\n[^1]: The note.", "True. | The note."),
        ("It<sup>3</sup>, 1987<sup>4</sup>, 10<sup>2</sup>.", "It, 1987, 10^2."),
        ("Write `[S2]` or `[pause:N]`.\n\nMore.", "Write S2 or pause:N. | More."),
        ("- [x] eggs\n- rice\n  - brown\n\nDone", "eggs. rice. brown. | Done"),
        ("3. Mix\n4. Bake!", "3: Mix. 4: Bake!"),
        ("> [!NOTE]\n> Quoted\n\nAfter", "Note. Quoted. | After"),
        ("| A | B |\n|---|---|\n| x | y |\n| | z |", "A, B. x, y. z."),
        ("Run `ls <dir>`:\n```sh\nrm x\n```", "Run ls <dir>: | Code block skipped."),
        (
            "    An indented paragraph.\n\nAnd\n\n    x = f(1)",
            "An indented paragraph. | And | Code block skipped.",
        ),
        ("[S1]: Hi\n\n[S2](laughs) Hello", "Hi | [S2] (laughs) Hello"),
        ("# Title {#id}\nSee [[page|the page]], hard\nwrapped.", "Title. | See the page, hard wrapped."),
    ],
)
def test_markdown_is_read_as_it_is_shown(source, expected):
    assert spoken(source) == expected


def test_code_can_be_spoken():
    assert spoken("```\nmake all\n```", code="speak") == "make all."


@pytest.mark.parametrize(
    ("source", "spoken"),
    [
        ("Replace <your name> here.", "Replace your name here."),
        ("Use List<String> for it.", "Use List String for it."),
        ("Press <kbd>Tab</kbd>,<br> <b>then wait.", "Press Tab, then wait."),
        ("Add 2<sup>1</sup>/<sub>2</sub> cups.", "Add 2 1/2 cups."),
        ("So a<sup>2</sup> and (x+y)<sup>2</sup>.", "So a^2 and (x+y)^2."),
    ],
)
def test_words_that_look_like_markup_are_kept(source, spoken):
    assert " ".join(markdown(source).passages[0].text.split()) == spoken


def test_front_matter_gives_the_title():
    document = markdown('---\ntitle: "A: B"\nauthor: Zoë\n---\nText.')
    assert document.title == "A: B"


@pytest.mark.parametrize("opening", ["<!--", "<script>"])
def test_an_unclosed_tag_cannot_silently_hide_the_rest(opening):
    with pytest.raises(InputError, match="hides the rest"):
        markdown(f"One.\n\n{opening}\n\nTwo.")


@pytest.mark.parametrize(("mark", "most"), [("> ", 64), ("- ", 32)])
def test_deep_nesting_is_read_or_refused_never_dropped(mark, most):
    assert spoken(mark * most + "deep") == "deep."
    for depth in (most + 1, most + 3, 5000):
        with pytest.raises(InputError, match="64 levels"):
            markdown(mark * depth + "deep")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_and_a_pipe_give_the_same(tmp_path, encoding):
    data = "# Menu\r\n\r\nThe café’s\r\nopen.\r\n".encode(encoding)
    (tmp_path / "a.md").write_bytes(data)
    document = load_document(tmp_path / "a.md")
    assert document == load_document(io.BytesIO(data))
    assert [passage.text for passage in document.passages] == ["Menu", "The café’s open."]


def test_plain_text_has_chapters():
    document = parse_document(b"CHAPTER IV. The Storm\n\nPart one of it was dull.", name="a.txt")
    assert [passage.heading for passage in document.passages] == ["CHAPTER IV. The Storm", None]


def test_missing_binary_and_oversized_files_are_refused(tmp_path):
    (tmp_path / "pdf.txt").write_bytes(b"%PDF-1.7")
    with (tmp_path / "big.txt").open("wb") as file:
        file.truncate(MAX_TEXT_BYTES + 1)
    for name, cause in [("none.txt", "Cannot read"), ("pdf.txt", "a PDF"), ("big.txt", "50 MB")]:
        with pytest.raises(InputError, match=cause):
            load_document(tmp_path / name)


def test_finding_documents(tmp_path):
    with pytest.raises(InputError, match="holds no"):
        find_documents(tmp_path)
    wanted = ["a/b.EPUB", "ch2.md", "ch10.txt"]
    for name in [*wanted, ".git/x.txt", "._ch2.md", "cover.png"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert find_documents(tmp_path) == [tmp_path / name for name in wanted]
