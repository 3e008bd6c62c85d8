"""HTML and XML, as the tree that a browser would build. It forgives any defect."""

import html
import re
from collections import Counter

from selectolax.lexbor import LexborHTMLParser, LexborNode

from echo_cpu.errors import InputError

MAX_UNCLOSED = 5000  # the parser's time grows with the square of the depth

_END = "end-of-file"
# XML's habits, which HTML would misread: to it, <title/> opens a title that holds the rest of the file.
_SELF_CLOSING = re.compile(r"<(?!br\b)([A-Za-z][\w:.-]*+)((?:[^<>\"'/]++|\"[^\"]*+\"|'[^'<]*+'|/(?!>))*+)/>", re.I)
_CDATA = re.compile(r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.DOTALL)
_PREFIX = re.compile(r"(</?)(?!o:|st1:)[A-Za-z][\w.-]*+:(?=[A-Za-z])")  # Word's own elements mean nothing
_LESS_THAN = re.compile(r"<(?=[A-Za-z][^<>=]*+(?:<|\Z))")
_CONTAINER = re.compile(r"<(/?)(?:div|ul|ol|dl|blockquote|section|center|table)\b", re.IGNORECASE)


def parse_html(text: str, name: str) -> LexborHTMLParser:
    text = _SELF_CLOSING.sub(r"<\1\2></\1>", _CDATA.sub(lambda match: html.escape(match[1]), text))
    text = _LESS_THAN.sub("&lt;", _PREFIX.sub(r"\1", text.replace("</br>", "")))
    tags = Counter(match[1] for match in _CONTAINER.finditer(text))
    if tags[""] - tags["/"] > MAX_UNCLOSED:
        raise InputError(f"{name} leaves over {MAX_UNCLOSED:,} elements unclosed. Close them, or save it as text.")
    return LexborHTMLParser(f"{text}<{_END}>")


def is_cut_short(tree: LexborHTMLParser) -> bool:
    """Whether a comment, a script or a tag was never closed, and so swallowed the rest of the file."""
    return tree.body is not None and tree.css_first(_END) is None


def attribute(node: LexborNode | None, name: str) -> str:
    return (node.attributes.get(name) or "") if node else ""


def text_of(node: LexborNode | None) -> str:
    return " ".join(node.text().split()) if node else ""
