"""A chat reply's Markdown, as plain text.

A document is known to be Markdown, so its reader leaves out whatever would not be shown. A request may just as well
be plain text that happens to hold the same signs, so here only signs and addresses go, and never a word.
"""

import re
from collections.abc import Iterator
from itertools import groupby

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, reference
from markdown_it.tree import SyntaxTreeNode

from ..reading.documents.markdown_rules import keep_words
from ..text.cleaning import as_sentence

_MAX_NESTING = 20  # the parser silently drops what lies deeper
_DIVIDER = "* * *"

# Anything else in brackets after brackets is words, as in "[S1](laughs)" or "rows[i](x)".
_ADDRESS = re.compile(r"^#|/|^[a-z]+:\S|[a-z_-]\.[a-z]|\w\.[a-z]{2}", re.IGNORECASE)
_SIGNED_NUMBER = re.compile(r" *(>(?=[=0-9])|[-+] (?=[0-9]))")  # ">5 people" is no quotation
_ESCAPE = re.compile(r"\\[^\w\s]|\\_|&#?\w+;")
_CHECK_BOX = re.compile(r"^\[[ xX]\] ")
_LANGUAGE = re.compile(r"[a-z0-9+#-]*")
_ELEMENT = re.compile(r"</?([a-z][a-z0-9]*)(?: +[\w-]+=(?:\"[^\"<>]*\"|'[^'<>]*'))* */?>", re.IGNORECASE)
_WITHIN_WORDS = {"a", "b", "code", "em", "font", "i", "mark", "span", "strong", "u"}
# Front ends send a reply a sentence or a line at a time, which cuts a table into rows and leaves marks unpaired.
_LONE_ROW = re.compile(r"^ *\|(.*)\| *$", re.MULTILINE)
_UNPAIRED = re.compile(r"(?<![^\s(])(?:\*\*|`+)(?=[^\s*`])|(?<=[^\s*`])(?:\*\*|`+)(?![\w*`(])")


def plain_text(markdown: str) -> str:
    """Text without any markup comes back as it is."""
    text = _without_elements(markdown)
    tokens = _PARSER.parse(text)
    if any(token.level >= _MAX_NESTING - 1 for token in tokens):
        return text
    root = SyntaxTreeNode(tokens)
    is_plain = all(node.type in ("root", "paragraph", "inline", "text", "softbreak") for node in root.walk())
    if not is_plain or _ESCAPE.search(text):
        text = "\n\n".join(_blocks(root, re.split(r"\r\n?|\n", text)))
    return _UNPAIRED.sub("", _LONE_ROW.sub(lambda row: _row(row[1].split("|")), text))


def _without_elements(text: str) -> str:
    """An HTML tag is markup only if it is closed. Otherwise it is a word, as in "Dear <name>" or "List<String>"."""
    closed = set(re.findall(r"</(\w+)>", text.lower())) | {"br"}

    def replacement(tag: re.Match[str]) -> str:
        name = tag[1].lower()
        return tag[0] if name not in closed else "" if name in _WITHIN_WORDS else " "

    return _ELEMENT.sub(replacement, text)


def _blocks(parent: SyntaxTreeNode, lines: list[str]) -> Iterator[str]:
    for node in parent.children:
        if node.type == "paragraph":
            yield _inline(node)
        elif node.type == "heading":
            yield as_sentence(_inline(node))
        elif node.type == "fence":
            is_label = node.content.strip() and _LANGUAGE.fullmatch(node.info.strip())
            yield node.content if is_label else f"{node.info.strip('~ ')}\n{node.content}"
        elif node.type == "table":
            yield " ".join(_row(list(map(_inline, row.children))) for row in node.walk() if row.type == "tr")
        elif node.type == "hr":
            yield _DIVIDER
        elif node.type == "blockquote":
            yield _sign(node, lines) + "\n\n".join(_blocks(node, lines))
        else:
            yield _list(node, lines)


def _list(node: SyntaxTreeNode, lines: list[str]) -> str:
    first = node.children[0]
    if len(node.children) == 1 and not node.level:  # perhaps no list at all: "1984. What a year", "- 5 degrees"
        mark = f"{first.info}{node.markup} " if first.info else _sign(node, lines)
        return mark + _CHECK_BOX.sub("", "\n\n".join(_blocks(first, lines)))
    items = ((item.info, " ".join(map(as_sentence, _blocks(item, lines)))) for item in node.children)
    return " ".join((f"{number}: " if number else "") + _CHECK_BOX.sub("", text) for number, text in items)


def _sign(node: SyntaxTreeNode, lines: list[str]) -> str:
    """The block's opening mark, if it belongs to the number after it."""
    match = _SIGNED_NUMBER.match(lines[node.map[0]]) if node.map and not node.level else None
    return match[1] if match else ""


def _row(cells: list[str]) -> str:
    return as_sentence(", ".join(cell.strip() for cell in cells if cell.strip(" :-")))


def _inline(node: SyntaxTreeNode) -> str:
    pieces = [piece for piece in _pieces(node) if piece[1]]
    runs = [(is_mark, "".join(text for _, text in run)) for is_mark, run in groupby(pieces, lambda piece: piece[0])]
    texts = ["", *(text for _, text in runs), ""]
    return "".join(
        text
        for index, (is_mark, text) in enumerate(runs)
        if not is_mark or _is_operator(texts[index][-1:], text, texts[index + 2][:1])
    )


def _pieces(node: SyntaxTreeNode) -> Iterator[tuple[bool, str]]:
    """Each piece of text, and whether it is a mark of emphasis."""
    if node.type in ("softbreak", "hardbreak"):
        yield False, "\n"
    elif node.type in ("text", "text_special", "code_inline"):
        yield False, node.content
    else:
        mark = node.markup if node.type in ("em", "strong", "s") else ""
        yield True, mark
        for child in node.children:
            yield from _pieces(child)
        yield True, mark


def _is_operator(before: str, mark: str, after: str) -> bool:
    """Without its stars, 2*3*4 would be another number."""
    return before.isalnum() and after.isalnum() and (mark != "**" or before.isdigit() or after.isdigit())


def _used_reference(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A line such as "[Bot]: example.com" defines a link only if some link uses it."""
    label = re.match(r"\[[^\[\]]{1,200}\]", state.src[state.bMarks[start] + state.tShift[start] : state.eMarks[start]])
    is_used = label and re.search(f"{re.escape(label[0])}(?!:)", state.src, re.IGNORECASE)
    return bool(is_used) and reference(state, start, end, silent)


class _Parser(MarkdownIt):
    def __init__(self) -> None:
        super().__init__("commonmark", {"html": False, "maxNesting": _MAX_NESTING})
        self.enable(["table", "strikethrough"]).disable("code").use(keep_words)  # an indented paragraph is no code
        self.block.ruler.at("reference", _used_reference)

    def validateLink(self, url: str) -> bool:
        return _ADDRESS.search(url) is not None


_PARSER = _Parser()
