"""Text that arrives a few words at a time, handed on in whole sentences."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import suppress

from ..text.abbreviations import dot_ends_sentence
from ..text.splitting import MIN_COST, speaking_cost
from .config import MAX_INPUT
from .errors import ApiError

# Seconds that a whole sentence waits for more. A tiny one waits longer, since alone it may end in noise.
GATHERING_SECONDS, TINY_GATHERING_SECONDS = 0.25, 1.0

_END = re.compile(r"(?P<stop>[.!?…]+)[\"'”’)*_]*(?=\s|\Z)|\n\s*\n")
_LASTING_TAG = re.compile(r"\[ ?(?:S\d|voice)", re.IGNORECASE)
_LINE_MARKUP = re.compile(r"\s*(?:\||#|[0-9]+\Z)")  # a table's row, a heading, an item's number


class Sentences:
    def __init__(self) -> None:
        self._text, self._length = "", 0
        self._changed, self._ended = asyncio.Event(), asyncio.Event()

    def add(self, text: str) -> None:
        self._length += len(text)
        if self._length > MAX_INPUT:
            raise ApiError(400, "invalid_value", f"The text is over the limit of {MAX_INPUT:,} characters. Send less.")
        self._text += text
        self._changed.set()

    def end(self) -> None:
        self._ended.set()
        self._changed.set()

    async def parts(self, *, early: bool) -> AsyncIterator[str]:
        """Each part is all that is complete when it is asked for. Without `early`, the only part is the whole text."""
        while not self._ended.is_set():
            self._changed.clear()
            if not (early and (cut := complete_length(self._text))):
                await self._changed.wait()
                continue
            is_tiny = speaking_cost(self._text[:cut]) < MIN_COST
            with suppress(TimeoutError):
                await asyncio.wait_for(self._ended.wait(), TINY_GATHERING_SECONDS if is_tiny else GATHERING_SECONDS)
            if not self._ended.is_set() and (cut := complete_length(self._text)):
                part, self._text = self._text[:cut], self._text[cut:]
                yield part
        if self._text.strip():
            yield self._text


def complete_length(text: str) -> int:
    """How much of an unfinished text is whole sentences that can be read without the rest."""
    if tag := _LASTING_TAG.search(text):  # it would be forgotten at a cut
        text = text[: tag.start()]
    for end in reversed(list(_END.finditer(text))):
        head = text[: end.end()]
        is_open = head.count("`") % 2 or head.count("**") % 2 or head.count("[") > head.count("]")
        if head.strip() and not is_open and (not end["stop"] or _ends_sentence(text, end)):
            return end.end()
    return 0


def _ends_sentence(text: str, end: re.Match[str]) -> bool:
    line, following = text[: end.start()].rpartition("\n")[2], text[end.end() :]
    if _LINE_MARKUP.match(line):
        return False
    if end["stop"] != ".":
        return True
    word = re.split(r"[^\w.]", line)[-1]
    if not following and (word[-1:].isdigit() or len(word) == 1):  # "21." of "21.5", "p." of "p.m."
        return False
    # Until the next word is whole, assume one that would make an abbreviation go on.
    return dot_ends_sentence(word, following if re.match(r"\s+\S+\s", following) else " 1")
