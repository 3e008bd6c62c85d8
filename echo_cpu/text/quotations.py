"""Which parts of each paragraph are in quotation marks. A quotation inside another belongs to the outer one."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_MARK = re.compile("[\"“”„«»'‘’]")
_SINGLE = "'‘’"
_ELISION = re.compile(r"(?i:t(?:is|was|were|will|would)|em|im|er|n|till?|cause|bout|round)\b|[0-9]{2}s?\b")
_TRAILING = re.compile(r"[_*]*[,.;:!?]*[)\]]?[,.;:!?]*")  # goes with the quotation before it
_ENDS_SPEECH = '.,!?;:…—–-"”_*'
_PHRASE = 30  # characters; a longer quotation ends with punctuation
_LONGEST = 40  # paragraphs that are searched for a quotation's end

Span = tuple[int, int]


class _Mark(NamedTuple):
    at: int
    single: bool
    opens: bool
    closes: bool
    doubtful: bool  # it may be an apostrophe


def quoted_spans(paragraphs: Sequence[str]) -> Iterator[list[Span]]:
    """The start and end of each paragraph's quotations, with their marks.

    Speech runs over several paragraphs if each opens with a mark, or if a later one has the closing mark alone.
    """
    marks = [list(_marks(text)) for text in paragraphs]
    running: bool | None = None  # whether a quotation that is still open has single marks
    for index, text in enumerate(paragraphs):
        spans: list[Span] = []
        own, later = marks[index], marks[index + 1 : index + 1 + _LONGEST]
        if running is not None:
            own, running = [_Mark(-1, running, True, False, False), *own], None
        for place, mark in enumerate(own):
            if not mark.opens or (spans and mark.at < spans[-1][1]):
                continue
            if end := _closing(own, place, text):
                trailing = _TRAILING.match(text, end.at + 1)
                spans.append((_start(text, mark), trailing.end() if trailing else end.at + 1))
                continue
            following = next((each for some in later for each in some if _counts(each, mark.single)), None)
            running = mark.single if following and not following.opens and not mark.doubtful else None
            reopens = bool(later and later[0] and later[0][0].at == 0 and later[0][0].single == mark.single)
            is_last = not any(_counts(each, mark.single) for each in own[place + 1 :])
            if not mark.single or (is_last and not mark.doubtful and (reopens or running)):
                spans.append((_start(text, mark), len(text)))
                break
            running = None
        yield spans


def _marks(text: str) -> Iterator[_Mark]:
    for match in _MARK.finditer(text):
        at, mark = match.start(), match[0]
        before, after = text[at - 1] if at else " ", text[at + 1 : at + 2] or " "
        if before.isspace() and after.isspace():  # typesetters put a thin space between two marks
            if at > 1 and _MARK.match(text, at - 2):
                before = text[at - 2]
            elif _MARK.match(text, at + 2):
                after = text[at + 2]
        if mark in _SINGLE:
            opens = mark != "’" and not (before.isalnum() or before in ".,!?") and not after.isspace()
            opens &= not (before in _ENDS_SPEECH and after in ",.;:!?)")
            closes = not opens and not before.isspace() and not after.isalnum()
            doubtful = bool(_ELISION.match(text, at + 1)) if opens else before not in _ENDS_SPEECH
            if opens or closes:
                yield _Mark(at, True, opens, closes, doubtful)
        elif mark == '"':
            opens = not before.isalnum() and not after.isspace() and not (before in ".!?," and not after.isalpha())
            yield _Mark(at, False, opens, not (opens and before.isspace()), False)
        else:  # German closes with “, and may open with »
            is_first = before.isspace() and not after.isspace() and after not in ",.;:!?"
            opens = mark in "„«" or (mark == "“" and not after.isspace()) or (mark == "»" and is_first)
            yield _Mark(at, False, opens, mark != "„" and not (opens and before.isspace()), False)


def _counts(mark: _Mark, single: bool) -> bool:
    return mark.single == single and not mark.doubtful


def _closing(marks: Sequence[_Mark], place: int, text: str) -> _Mark | None:
    """A single mark after punctuation ends speech. One after a letter may be an apostrophe, as in "boys'"."""
    opening, doubtful = marks[place], list[_Mark]()
    for index in range(place + 1, len(marks)):
        mark = marks[index]
        if _counts(mark, opening.single):
            if mark.closes:
                return mark
            if opening.single:
                break
        elif mark.single and opening.single and mark.closes:
            doubtful.append(mark)
    likely = [mark for mark in doubtful if not text.endswith(("s", "in"), 0, mark.at)]
    near = [mark for mark in doubtful if mark.at - opening.at <= _PHRASE or text[mark.at + 1 : mark.at + 2] != " "]
    return None if opening.doubtful or opening.at < 0 else next(iter(likely or near[-1:]), None)


def _start(text: str, mark: _Mark) -> int:
    start = max(mark.at, 0)
    while start and text[start - 1] in "([_*":
        start -= 1
    return start
