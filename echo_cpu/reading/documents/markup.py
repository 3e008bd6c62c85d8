"""The visible words of HTML, as passages. Markdown and EPUB both come through here."""

import html
import re
from html.parser import HTMLParser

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
_VOID = {"br", "hr", "img", "meta", "link", "input", "col", "source", "wbr", "area", "base", "embed"}
_MARK = re.compile(r"\b(?:noteref|footnote-ref|backlink|footnote-backref)\b")
_BADGE = re.compile(r"badge|shields\.io|travis-ci|codecov", re.IGNORECASE)
_BASE = re.compile(r"(?:\b(?:[0-9]{1,3}|[a-z]|[ckm]m|mc|ft)|[-+−] ?\w\))$")  # of a power
_FRACTION = re.compile(r"<sup>([0-9]{1,3})</sup> ?(?:[/⁄]|&frasl;|&#8260;) ?(?:<sub>([0-9]{1,3})</sub>)?", re.I)
_QUOTED_TAG = re.compile(r"\[(S\d|pause[^\[\]]{0,40})\]", re.IGNORECASE)
# Removed or escaped first, because Python's parser takes quadratic time over those left unclosed.
_NOT_A_TAG = re.compile(
    r"<!--.*?(?P<end>-->|\Z)|<!\[CDATA\[(?P<data>.*?)(?:\]\]>|\Z)|<[!?][^<>]*+>|<(?!/?[A-Za-z][^<>]*+>)",
    re.DOTALL,
)


def read_html(text: str, name: str, code: CodeBlocks) -> tuple[Passage, ...]:
    """A code block is <pre><code>. A bare <pre> is as often verse, and is always spoken."""

    def tame(match: re.Match[str]) -> str:
        if match["end"] == "":
            raise InputError(f"{name} opens a comment that hides the rest of it. Close it with -->.")
        return "&lt;" if match[0] == "<" else html.escape(match["data"] or "")

    reader = _Reader(skip_code=code == "skip")
    reader.feed(_FRACTION.sub(r" \1/\2", _NOT_A_TAG.sub(tame, text)))
    reader.close()
    if reader.hidden:
        raise InputError(f"{name} opens a <{reader.hidden[0]}> that hides the rest of it. Close that tag.")
    reader.end_block(force=True)
    return tuple(reader.passages)


class _Reader(HTMLParser):
    def __init__(self, skip_code: bool) -> None:
        super().__init__()
        self.skip_code = skip_code
        self.passages: list[Passage] = []
        self.hidden: list[str] = []  # the hidden element, and any of its own name inside it
        self.words: list[str] = []
        self.sentences: list[str] = []  # a list or a table is one passage, so that it fills its chunks
        self.groups: list[int | None] = []  # for each open list or table, the next item's number
        self.label = ""
        self.inside = dict.fromkeys(("a", "sup", "pre", "code", "blockquote", "heading"), False)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = {key: value or "" for key, value in attrs}
        if self.hidden:
            self.hidden += [tag] if tag == self.hidden[0] else []
        elif self._is_hidden(tag, values):
            self.hidden = [] if tag in _VOID else [tag]
        elif tag == "code" and self.inside["pre"] and self.skip_code:
            self.words.append(CODE_MENTION)
            self.hidden = [tag]
        elif tag == "img":
            if not _BADGE.search(values.get("src", "")) and not self.inside["a"]:
                self.words.append(f" {values.get('alt', '')} ")
        elif tag in ("td", "th"):
            cells = self._take_words()
            self.words = [f"{cells.rstrip(',')}, "] if cells else []
        elif tag == "br":
            self.words.append(" ")
        else:
            self._open(tag, values)

    def _is_hidden(self, tag: str, values: dict[str, str]) -> bool:
        roles = " ".join(values.get(key, "") for key in ("epub:type", "role", "class"))
        if tag == "span" and re.search(r"\bpage(?:break|num)\b", roles):
            return True
        is_mark = tag in ("a", "sup") and _MARK.search(roles)
        is_raised_link = tag == "a" and self.inside["sup"] and "#" in values.get("href", "")
        return bool(tag in _HIDDEN or "hidden" in values or is_mark or is_raised_link)

    def _open(self, tag: str, values: dict[str, str]) -> None:
        if tag in _HEADINGS or tag == "hr":
            self.end_block(force=True)
            self.inside["heading"] = tag != "hr"
        elif tag in _BLOCKS | _SENTENCES | _GROUPS:
            self.end_block()
        if tag in self.inside:
            self.inside[tag] = True
        if tag == "hr":
            self.passages.append(Passage("", SECTION_PAUSE))
        elif tag in _GROUPS:
            start = values.get("start", "")
            self.groups.append((int(start) if re.fullmatch("[0-9]{1,9}", start) else 1) if tag == "ol" else None)
        elif tag == "li" and self.groups and self.groups[-1] is not None:
            self.label += f"{self.groups[-1]}: "
            self.groups[-1] += 1

    def handle_endtag(self, tag: str) -> None:
        if self.hidden:
            if tag == self.hidden[0]:
                self.hidden.pop()
            return
        if tag in _HEADINGS:
            self.end_block(force=True)
        elif tag in _BLOCKS | _SENTENCES | _GROUPS:
            if tag == "li" and self.label:  # an item that is only its number
                self.words.insert(0, self.label)
                self.label = ""
            self.end_block(sentence=tag in _SENTENCES)
            if tag in _GROUPS and self.groups:
                self.groups.pop()
                self.end_block()
        if tag in self.inside:
            self.inside[tag] = False

    def handle_data(self, data: str) -> None:
        if self.hidden:
            return
        if self.inside["sup"] and re.fullmatch(r"-?[0-9]+", data):
            # Run together, 10<sup>2</sup> would be read as 102. After a word it is a note's mark.
            base = self.words[-1][-5:] if self.words else ""
            data = f"^{data}" if _BASE.search(base) else ""
        if self.inside["code"]:  # a tag that is written about must not take effect
            data = _QUOTED_TAG.sub(r"\1", data)
        self.words.append(data)

    def _take_words(self) -> str:
        text = re.sub(r"[ \t\r\n]+", " ", "".join(self.words)).strip()
        self.words = []
        return text

    def end_block(self, *, force: bool = False, sentence: bool = False) -> None:
        if self.inside["heading"] and not force:
            self.words.append(" ")
            return
        if text := self._take_words():
            text, self.label = self.label + text, ""
            if self.inside["heading"]:
                self.passages.append(Passage(text, HEADING_PAUSE, text))
            else:
                sentence = sentence or bool(self.groups) or self.inside["blockquote"]
                self.sentences.append(as_sentence(text) if sentence else text)
        self.inside["heading"] = False
        if self.sentences and (force or not self.groups):
            self.passages.append(Passage(" ".join(self.sentences), PARAGRAPH_PAUSE))
            self.sentences = []
