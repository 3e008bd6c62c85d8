"""The rule of every format: each visible word is spoken, in order. The documents are random words in random markup."""

import random
import re
import textwrap

import pytest

from echo_cpu.reading.documents import parse_document
from echo_cpu.text.planning import plan
from tests.reading.samples import docx, epub_of, paragraph, pdf, run

INLINE_HTML = [
    "{}", "<b>{}</b>", "<i>{}", "<sup>{}</sup>", "<sub>{}</sub>", '<a href="#n">{}</a>',
    '<sup><a href="#n">{}</a></sup>', '<span class="pagebreak">{}</span>', '<a epub:type="noteref" href="#n">{}</a>',
    '<a class="backlink">{}</a>', '<span title="a < b > c">{}</span>', "{}<br/>", "{}<br><br>", '{}<a id="x"/>',
    "<code>{}</code>", "{}<!-- x -->", "<ruby>{}<rt>x</ruby>", "<math><mtext>{}</mtext></math>",
    "<svg><text>{}</text></svg>", '<img alt="{}"/>', "<button>{}</button>", "<unknown>{}</unknown>",
    '{}<sup><a href="#n">7</a></sup>', "<![CDATA[{}]]>",
]  # fmt: skip
BLOCK_HTML = [
    "<p>{}</p>", "<p>{}", "<div>{}</div>", "<h2>{}</h2>", "<hgroup><h1>{}</h1></hgroup>", "<ul><li>{}</ul>",
    "<pre>{}</pre>", "<ol><li>{}</li></ol>", "<table><tr><td>{}<td></table>", "<blockquote>{}</blockquote>",
    "<nav>{}</nav>", "<hr/>{}<hr/>", '<aside epub:type="footnote">{}</aside>', '<div epub:type="pagebreak">{}</div>',
    "<details>{}</details>", '<section epub:type="toc">{}</section>', "<dl><dt>{}</dl>",
]  # fmt: skip
INLINE_MARKDOWN = [
    "{}",
    "*{}*",
    "**{}**",
    "`{}`",
    "[{}](a.md)",
    "![{}](a.png)",
    "~~{}~~",
    "<sup>{}</sup>",
    "{}[^1]",
    "[{}]",
]
BLOCK_MARKDOWN = ["{}", "# {}", "- {}", "7. {}", "> {}", "---\nNote: {}\n---", "| {} |\n|---|", "[^1]: {}", "[A]: {}"]
INLINE_TEXT = ["{}", "{},", "{}.", "“{}”", "_{}_", "{} –", "({})", "{}.[1]", "{}\n", "{} 1850", "{} [pause]", "[S2] {}"]
BLOCK_TEXT = ["{}", "Chapter 1\n{}", "- {}\n- x", "  {}", "[Illustration: {}]", "IV.\n\n{}", "* * *\n\n{}"]


class Writer:
    def __init__(self, seed):
        self.choose, self.words = random.Random(seed), []

    def word(self):
        self.words.append("zu" + "".join(self.choose.choices("bdgklmnprst", k=self.choose.randint(3, 7))))
        return self.words[-1]

    def line(self, forms):
        return " ".join(self.choose.choice(forms).format(self.word()) for _ in range(self.choose.choice([1, 2, 9, 40])))

    def blocks(self, blocks, inline):
        return [self.choose.choice(blocks).format(self.line(inline)) for _ in range(8)]

    def text(self):
        return "\n\n".join(self.blocks(BLOCK_TEXT, INLINE_TEXT)).encode()

    def markdown(self):
        return "\n\n".join(self.blocks(BLOCK_MARKDOWN, INLINE_MARKDOWN)).encode()

    def html(self):
        blocks = self.blocks(BLOCK_HTML, INLINE_HTML)
        return "\n".join(self.choose.choice(BLOCK_HTML).format(block) for block in blocks).encode()

    def epub(self):
        return epub_of(
            self.blocks(BLOCK_HTML, INLINE_HTML), '<nav><a href="1.xhtml">A</a><a href="4.xhtml#x">B</a></nav>'
        )

    def docx(self):
        plain = run("{} ")
        inline = [plain, run("{} ", '<w:vertAlign w:val="superscript"/>'), run("{} ", '<w:vanish w:val="0"/>')]
        inline += [f"<w:{tag}>{plain}</w:{tag}>" for tag in ("ins", "fldSimple", "hyperlink", "smartTag", "dir")]
        inline += [f"<w:sdt><w:sdtContent>{plain}</w:sdtContent></w:sdt>"]
        blocks = [paragraph("<x/>", **form).replace("<x/>", "{}") for form in ({}, {"style": "Heading2"}, {"level": 1})]
        return docx("".join(self.blocks([*blocks, f"<w:tbl><w:tr><w:tc>{blocks[0]}</w:tc></w:tr></w:tbl>"], inline)))

    def pdf(self):
        pages = []
        for number in range(1, 4):
            lines = [(72, 760, "A running head"), (300, 40, str(number))]
            lefts = self.choose.choice([[72], [72, 320], [40, 230, 420]])
            for left in lefts:
                words = " ".join(self.word() for _ in range(80))
                wrapped = textwrap.wrap(f"{words}.", 90 // len(lefts) + 5)
                lines += [(left, 700 - 12 * row, line) for row, line in enumerate(wrapped)]
            self.choose.shuffle(lines)
            pages.append(lines)
        return pdf(pages)


@pytest.mark.parametrize("kind", ["text", "markdown", "html", "epub", "docx", "pdf"])
def test_every_word_is_spoken_in_order(kind):
    for seed in range(8 if kind == "pdf" else 40):
        writer = Writer(seed)
        document = parse_document(getattr(writer, kind)(), kind=kind, code="speak")
        spoken = " ".join(chunk.text for chunk in plan(document.passages).chunks)
        assert re.findall(r"\w*zu\w+", spoken) == writer.words, f"seed {seed}"
