"""The visible words of HTML, as passages. Markdown and EPUB both come through here."""

import html
import re
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from echo_cpu.errors import InputError
from echo_cpu.reading.documents.document import CodeBlocks
from echo_cpu.text.cleaning import as_sentence
from echo_cpu.text.planning import HEADING_PAUSE, PARAGRAPH_PAUSE, SECTION_PAUSE, Passage

CODE_MENTION = "Code block skipped."

_HEADINGS = {f"h{level}" for level in range(1, 7)}
_GROUPS = {"ul", "ol", "dl", "table"}
_BLOCKS = {"p", "div", "section", "article", "aside", "header", "footer", "figure", "body", "center"}
_SENTENCES = {"li", "dt", "dd", "tr", "caption", "figcaption", "summary", "blockquote", "pre"}
_HIDDEN = {"script", "style", "title", "template", "rt", "rp", "annotation", "desc"}
_MARK = re.compile(r"\b(?:noteref|footnote-ref|backlink|footnote-backref)\b")
_BADGE = re.compile(r"badge|shields\.io|travis-ci|codecov", re.IGNORECASE)
_BASE = re.compile(r"(?:\b(?:[0-9]{1,3}|[a-z]|[ckm]m|mc|ft)|[-+−] ?\w\))$")  # of a power
_FRACTION = re.compile(r"<sup>([0-9]{1,3})</sup> ?(?:[/⁄]|&frasl;|&#8260;) ?(?:<sub>([0-9]{1,3})</sub>)?", re.I)
_QUOTED_TAG = re.compile(r"\[(S\d|pause[^\[\]]{0,40})\]", re.IGNORECASE)
_XML_ONLY = re.compile(r"<(?!br\b)([A-Za-z][\w:-]*+)([^<>]*)/>|<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.DOTALL)


def read_html(text: str, name: str, code: CodeBlocks) -> tuple[Passage, ...]:
    """A code block is <pre><code>. A bare <pre> is as often verse, and is always spoken."""
    text = _XML_ONLY.sub(lambda m: f"<{m[1]}{m[2]}></{m[1]}>" if m[1] else html.escape(m[3]), text)
    tree = LexborHTMLParser(_FRACTION.sub(r" \1/\2", text) + "<end-of-file>")
    if not tree.css_first("end-of-file"):
        raise InputError(f"{name} opens a tag or a comment that hides the rest of it. Close it.")
    reader = _Reader(skip_code=code == "skip")
    stack = [reader.visit(tree.body, frozenset())] if tree.body else []
    while stack:  # not recursion, because unclosed tags nest thousands deep
        if child := next(stack[-1], None):
            stack.append(reader.visit(*child))
        else:
            stack.pop()
    return tuple(reader.passages)


class _Reader:
    def __init__(self, skip_code: bool) -> None:
        self.skip_code = skip_code
        self.passages: list[Passage] = []
        self.words: list[str] = []
        self.sentences: list[str] = []  # a list or a table is one passage, so that it fills its chunks
        self.label = ""

    def visit(self, node: LexborNode, inside: frozenset[str]) -> Iterator[tuple[LexborNode, frozenset[str]]]:
        tag, values = node.tag or "", {key: value or "" for key, value in node.attributes.items()}
        roles = " ".join(values.get(key, "") for key in ("epub:type", "role", "class"))
        is_page = tag == "span" and re.search(r"\bpage(?:break|num)\b", roles)
        is_raised_link = tag == "a" and "sup" in inside and "#" in values.get("href", "")
        if tag in _HIDDEN or "hidden" in values or is_page or is_raised_link or _MARK.search(roles):
            return
        is_block = tag in _BLOCKS | _SENTENCES | _GROUPS | _HEADINGS
        if is_block or tag == "hr":
            self._end_block(inside, force=tag in _HEADINGS or tag == "hr")
        if node.is_text_node:
            self._add(node.text(), inside)
        elif tag == "code" and "pre" in inside and self.skip_code:
            self.words.append(CODE_MENTION)
            return
        elif tag == "hr":
            self.passages.append(Passage("", SECTION_PAUSE))
        elif tag == "br" or (tag == "img" and not _BADGE.search(values.get("src", "")) and "a" not in inside):
            self.words.append(f" {values.get('alt', '')} ")
        elif tag in ("td", "th") and (cells := self._take_words()):
            self.words = [f"{cells.rstrip(',')}, "]
        number = int(start) if re.fullmatch("[0-9]{1,9}", start := values.get("start", "")) else 1
        for child in node.iter(include_text=True):
            if tag == "ol" and child.tag == "li":
                self.label, number = f"{self.label}{number}: ", number + 1
            yield child, inside | {tag}
        if is_block:
            self._end_block(inside | {tag}, force=tag in _HEADINGS or (tag in _GROUPS and not inside & _GROUPS))

    def _add(self, data: str, inside: frozenset[str]) -> None:
        if "sup" in inside and re.fullmatch(r"-?[0-9]+", data):
            # Run together, 10<sup>2</sup> would be read as 102. After a word it is a note's mark.
            data = f"^{data}" if self.words and _BASE.search(self.words[-1][-5:]) else ""
        # A tag that is written about must not take effect.
        self.words.append(_QUOTED_TAG.sub(r"\1", data) if "code" in inside else data)

    def _take_words(self) -> str:
        text = re.sub(r"[ \t\r\n]+", " ", "".join(self.words)).strip()
        self.words = []
        return text

    def _end_block(self, inside: frozenset[str], *, force: bool) -> None:
        if inside & _HEADINGS and not force:
            self.words.append(" ")
            return
        if text := self._take_words():
            text, self.label = self.label + text, ""
            if inside & _HEADINGS:
                self.passages.append(Passage(text, HEADING_PAUSE, text))
            else:
                self.sentences.append(as_sentence(text) if inside & (_SENTENCES | _GROUPS) else text)
        if self.sentences and (force or not inside & _GROUPS):
            self.passages.append(Passage(" ".join(self.sentences), PARAGRAPH_PAUSE))
            self.sentences = []
