"""Project Gutenberg's own words before and after a book, in whichever format it comes."""

import re
from dataclasses import replace

from echo_cpu.reading.documents.document import Document
from echo_cpu.text.chunks import Passage

_START = re.compile(r"\*{3} ?START OF TH(?:E|IS) PROJECT GUTENBERG", re.IGNORECASE)
_END = re.compile(r"(?:\*{3} ?)?END OF (?:TH(?:E|IS) )?PROJECT GUTENBERG", re.IGNORECASE)


def mark_gutenberg(document: Document) -> Document:
    """The header is front matter and names the book. The licence is back matter, and a chapter of its own."""
    passages = document.passages
    start = next((index + 1 for index, passage in enumerate(passages) if _START.search(passage.text)), 0)
    ends = (index for index in range(start, len(passages)) if _END.match(passages[index].text))
    end = next((index for index in ends if start or passages[index].text[0] == "*"), len(passages))
    front = [replace(passage, matter="front") for passage in passages[:start]]
    back = [replace(passage, matter="back") for passage in passages[end:]]
    if back and not back[0].heading:
        back.insert(0, Passage("", 0.0, "Project Gutenberg License", "back"))
    title, author = document.title or _field(front, "Title"), document.author or _field(front, "Author")
    return replace(document, passages=(*front, *passages[start:end], *back), title=title, author=author)


def _field(header: list[Passage], name: str) -> str | None:
    values = (re.match(rf"{name}: (.+?)(?: [A-Z][a-z]+(?: [Dd]ate)?: .*)?$", passage.text) for passage in header)
    return next((value[1] for value in values if value), None)
