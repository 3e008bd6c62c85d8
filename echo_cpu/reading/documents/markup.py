"""The visible words of an HTML tree, as blocks. Markdown, EPUB and Word documents come through here too."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace

from selectolax.lexbor import LexborHTMLParser, LexborNode

from echo_cpu.errors import InputError
from echo_cpu.reading.documents.blocks import Block
from echo_cpu.reading.documents.document import CODE_MENTION, CodeBlocks, Omissions
from echo_cpu.reading.documents.html_tree import attribute, is_cut_short, parse_html, text_of
from echo_cpu.reading.documents.marks import NOTE_MARKS, is_mark, raised
from echo_cpu.reading.documents.mathml import spoken_math
from echo_cpu.reading.documents.roles import Element
from echo_cpu.text.cleaning import as_sentence, has_words
from echo_cpu.text.hyphenation import LineEndHyphens
from echo_cpu.text.planning import SECTION_PAUSE, Matter

_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_GROUPS = {"ul", "ol", "dl", "table", "menu", "select"}  # each is one block, so that it fills its chunks
_SENTENCES = {"li", "dt", "dd", "tr", "caption", "figcaption", "summary", "blockquote", "pre", "option", "legend"}
_BLOCKS = {
    "p", "div", "section", "article", "aside", "header", "footer", "figure", "body", "center", "nav", "main",
    "address", "details", "dialog", "fieldset", "form", "hgroup", "hr", "textarea", *_GROUPS, *_SENTENCES, *_HEADINGS,
}  # fmt: skip
_SET_APART = {"button", "label", "text"}  # the last is a line of SVG
_BADGE = re.compile(r"badge|shields\.io|travis-ci|codecov", re.IGNORECASE)
_FILE_NAME = re.compile(r".*\.(?:png|jpe?g|gif|svg|webp)", re.IGNORECASE)
_QUOTED_TAG = re.compile(r"\[(S\d|pause[^\[\]]{0,40})\]", re.IGNORECASE)
_SPACE = re.compile(r"[ \t\r\n]+")


def whole_tree(text: str, name: str) -> LexborHTMLParser:
    tree = parse_html(text, name)
    if is_cut_short(tree):
        raise InputError(f"{name} opens a tag or a comment that hides the rest of it. Close it.")
    return tree


def read_blocks(
    tree: LexborHTMLParser, code: CodeBlocks, omissions: Omissions, targets: Container[str] = ()
) -> list[Block]:
    """Every heading starts a chapter. Each block has the ids among `targets` that lead to it.

    A code block is <pre><code>. A bare <pre> is as often verse, and is always spoken.
    """
    reader = _Reader(code, omissions, targets)
    stack = [reader.visit(tree.body, _Place())] if tree.body else []
    while stack:  # not recursion, because unclosed tags nest thousands deep
        if child := next(stack[-1], None):
            stack.append(reader.visit(*child))
        else:
            stack.pop()
    return reader.finish()


@dataclass(frozen=True, slots=True)
class _Place:
    """What the elements around a node make of it."""

    tags: frozenset[str] = frozenset()
    level: int = 0
    matter: Matter | None = None
    note: bool = False
    menu: bool = False

    def inside(self, element: Element) -> "_Place":
        is_link = element.tag == "a" and bool(element["href"])
        if element.tag not in _BLOCKS:
            return replace(self, tags=self.tags | {element.tag}) if is_link or element.tag == "code" else self
        level, note = _HEADINGS.get(element.tag, self.level), self.note or element.is_note
        return _Place(self.tags | {element.tag}, level, element.matter(self.matter), note, self.menu or element.is_menu)


class _Reader:
    def __init__(self, code: CodeBlocks, omissions: Omissions, targets: Container[str]) -> None:
        self.code, self.omissions, self.targets = code, omissions, targets
        self.blocks: list[Block] = []
        self.sentences: list[Block] = []  # of the list or table that is open
        self.words: list[str] = []  # of the paragraph that is open
        self.tail = ""  # their last characters
        self.linked = 0  # how many of their characters are in links
        self.label = ""  # the number of a list's item
        self.anchors: list[str] = []
        self.after_break = False

    def finish(self) -> list[Block]:
        self._end_group()
        return self.blocks + [Block("", pause=0.0, anchors=self.anchors)] * bool(self.anchors)

    def visit(self, node: LexborNode, outer: _Place) -> Iterator[tuple[LexborNode, _Place]]:
        """Read an element, and yield each child element for the caller to visit."""
        element = Element(node)
        tag, place = element.tag, outer.inside(element)
        anchors = [name for name in (element["id"], element["name"]) if name and name in self.targets]
        if element.is_silent(self.omissions):
            self.anchors += anchors
            return
        stands_alone = tag in _HEADINGS or tag == "hr"
        if tag in _BLOCKS:
            self._end_paragraph(outer, is_over=stands_alone)
        if stands_alone or (anchors and not self.tail.strip()):
            self._end_group()
        self.anchors += anchors
        if self._read_whole(element, place):
            return
        first, number = len(self.blocks), _number(element["start"], 1)
        for child in node.iter(include_text=True):
            if child.is_text_node:
                self._text(child.text(), place)
            elif child.is_element_node:
                if tag == "ol" and child.tag == "li":
                    number = _number(attribute(child, "value"), number) + 1
                    self.label += f"{number - 1}: "
                yield child, place
                if tag == "ol" and self.label:  # an item that is only its number, or is hidden
                    self._end_item(place, child)
        if tag in _BLOCKS:
            self._end_paragraph(place, is_over=stands_alone)
            if _GROUPS.isdisjoint(outer.tags):
                self._end_group()
        elif tag in _SET_APART:
            self._add(" ")
        if tag == "hgroup":
            _as_one_heading(self.blocks[first:])

    def _read_whole(self, element: Element, place: _Place) -> bool:
        """Begin an element. True if there is nothing more in it to read."""
        tag, node = element.tag, element.node
        if tag == "code" and "pre" in place.tags and self.code == "skip":
            self._add(CODE_MENTION)
        elif tag == "math":
            self._add(f" {spoken_math(node)}" + " " * _following(node)[:1].isalnum())
        elif tag == "hr":
            self.blocks.append(Block("", pause=SECTION_PAUSE))
        elif tag == "br":
            self._line_break(place)
        elif tag == "img":
            self._picture(element, place)
        elif (element.is_raised or tag == "a") and self._is_note_link(element):
            self._add(" " * (self.tail[-1:].isalnum() and _following(node)[:1].isalnum()))
        elif element.is_raised and not node.css_first("img, br, p, div, [hidden], [style*=none], script, style"):
            self._add(raised(self.tail, node.text(), _following(node), self.omissions))
        else:
            if tag in ("td", "th"):
                self._next_cell()
            elif tag in _SET_APART or self._starts_number(element):
                self._add(" ")
            return False
        return True

    def _is_note_link(self, element: Element) -> bool:
        """A link such as a raised 7 or [7]. A plain 7 is one only if it touches the text before it."""
        node = element.node
        link = node if element.tag == "a" else node.css_first("a[href*='#']")
        if "#" not in attribute(link, "href") or not is_mark(text := text_of(node)):
            return False
        if element.is_raised or text[0] in "[↑↩^" or node.css_first("sup"):
            return True
        touches = re.search(
            r"(?:\w|(?<![0-9]),|(?<!\bFig|\bfig)(?<!\bp)(?<![0-9])\.|[0-9]{4}[.,]|[;:!?”’)])$", self.tail
        )
        if touches and not text.isalpha() and not node.text()[0].isspace():
            self.omissions.add(NOTE_MARKS, text)
            return True
        return False

    def _starts_number(self, element: Element) -> bool:
        """Whether digits in it would fuse with those before it, as a fraction's or a subscript's would."""
        if not self.tail[-1:].isdigit():
            return False
        is_fraction = "frac" in element["class"] or _following(element.node).startswith(("/", "⁄"))
        return element.tag == "sub" or is_fraction

    def _picture(self, element: Element, place: _Place) -> None:
        alt, following = element["alt"].strip(), _following(element.node)
        if re.fullmatch(r"[\"“‘']?[A-Z]", alt) and following[:1].isalpha():  # a word's first letter
            self._add(alt)
        elif not alt or "a" in place.tags or _BADGE.search(element["src"]) or _FILE_NAME.fullmatch(alt):
            self._add(" " * (self.tail[-1:].isalnum() and following[:1].isalnum()))
        elif len(alt) == 1 or not has_words(alt) or re.match(r"\s*[a-z,.;:!?)]", following):  # part of a sentence
            self._add(f" {alt} ")
        else:
            self._end_paragraph(place)
            self._add(alt)
            self._end_paragraph(place)

    def _line_break(self, place: _Place) -> None:
        if self.after_break:
            self._end_paragraph(place)
        self._add(" ")
        self.after_break = True

    def _next_cell(self) -> None:
        # Only the end of the row is touched, so that a row of many cells takes linear time.
        while self.words and not self.words[-1].strip():
            self.words.pop()
        if self.words:
            self.words[-1] = self.words[-1].rstrip().rstrip(",")
            self._add(", ")

    def _text(self, text: str, place: _Place) -> None:
        if "code" in place.tags:  # a tag that is written about must not take effect
            text = _QUOTED_TAG.sub(r"\1", text)
        elif "pre" in place.tags:
            *paragraphs, text = re.split(r"\n\s*\n", text)
            for paragraph in paragraphs:
                self._add(paragraph)
                self._end_paragraph(place)
        self.linked += len(text.strip()) * ("a" in place.tags)
        self._add(text)

    def _add(self, text: str) -> None:
        self.words.append(text)
        self.tail = (self.tail + text[-24:])[-24:]
        self.after_break = self.after_break and not text.strip()

    def _end_item(self, place: _Place, item: LexborNode) -> None:
        label, self.label = self.label, ""
        if not Element(item).is_silent(self.omissions):
            self._add(label)
            self._end_paragraph(place)

    def _end_paragraph(self, place: _Place, *, is_over: bool = False) -> None:
        if place.level and not is_over:  # a heading is one line, whatever it holds
            self._add(" ")
            return
        text = "".join(self.words)
        text = _SPACE.sub(" ", LineEndHyphens(text).mend(text)).strip()
        is_menu = place.menu or self.linked > 0.6 * len(text)
        self.words, self.tail, self.linked = [], "", 0
        if not text:
            return
        text = self.label + text
        if not place.level and not (_SENTENCES.isdisjoint(place.tags) and _GROUPS.isdisjoint(place.tags)):
            text = as_sentence(text)
        block = Block(text, place.level, text if place.level else None, anchors=self.anchors, is_menu=is_menu)
        block.matter, block.note, self.label, self.anchors = place.matter or "body", place.note, "", []
        if self.sentences and (self.sentences[-1].matter, self.sentences[-1].note) != (block.matter, block.note):
            self._end_group()
        self.sentences.append(block)
        if place.level or _GROUPS.isdisjoint(place.tags):
            self._end_group()

    def _end_group(self) -> None:
        if not self.sentences:
            return
        block, sentences, self.sentences = self.sentences[0], self.sentences, []
        block.is_menu = sum(len(each.text) * (1 if each.is_menu else -1) for each in sentences) > 0
        block.anchors = [anchor for each in sentences for anchor in each.anchors]
        block.text = " ".join(each.text for each in sentences)
        self.blocks.append(block)


def _number(written: str, default: int) -> int:
    return int(written) if re.fullmatch("[0-9]{1,9}", written) else default


def _following(node: LexborNode) -> str:
    """The start of the text right after an element."""
    sibling = node.next
    if sibling is None and node.parent and node.parent.tag not in _BLOCKS:
        sibling = node.parent.next
    return sibling.text()[:24] if sibling and sibling.tag not in _BLOCKS else ""


def _as_one_heading(blocks: list[Block]) -> None:
    """The lines of an <hgroup> are one chapter's title."""
    lines = [block for block in blocks if block.text]
    for block in lines:
        block.level, block.chapter = block.level or 6, None
    if lines:
        lines[0].chapter = ": ".join([*(block.text.rstrip(".:") for block in lines[:-1]), lines[-1].text])
