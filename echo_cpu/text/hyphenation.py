"""Words that a hyphen breaks at the end of a line."""

import re
from functools import cached_property

_BROKEN = re.compile(r"(?<![^\W\d_])([^\W\d_]++)[-‐][ \t]*+\n[ \t]*+(?=(\w++)(-?))")
_WORD = re.compile(r"[^\W\d_]++(?:-[^\W\d_]++)*+")
# These open a compound far more often than they are a word's first syllable.
_COMPOUND = re.compile(r"well|self|half|ill|non|all|cross|twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety|.")
_SUSPENDED = re.compile(r"pre|post|first|second|third|fourth|one|two|three|four|five|short|long|low|high|full|part")


class LineEndHyphens:
    """Tells "har-bor" from "well-known" by how the rest of a document spells its words."""

    def __init__(self, document: str) -> None:
        self._document = document

    @cached_property
    def _words(self) -> set[str]:
        unbroken = re.sub(r"\0\w+", " ", _BROKEN.sub("\0", self._document))
        return {word[0].lower() for word in _WORD.finditer(unbroken)}

    def mend(self, lines: str) -> str:
        """Join the halves of each broken word. Other line ends stay."""
        return _BROKEN.sub(lambda match: match[1] + self._joint(match), lines) if "\n" in lines else lines

    def _joint(self, match: re.Match[str]) -> str:
        head, tail = match[1].lower(), match[2].lower()
        if head + tail in self._words:
            return ""
        has_more_hyphens = match[3] or match.string[max(0, match.start() - 1) : match.start()] == "-"
        if tail in ("and", "or") and (head in self._words or _SUSPENDED.fullmatch(head)) and not has_more_hyphens:
            return "- "  # as in "first- and second-class"
        both_are_words = (
            min(len(head), len(tail)) > 2 and (head in self._words or head.endswith("ed")) and tail in self._words
        )
        is_compound = (
            f"{head}-{tail}" in self._words
            or both_are_words
            or (has_more_hyphens and (head in self._words or len(tail) < 4))
            or _COMPOUND.fullmatch(head)
            or not (match[2][0].islower() or (match[1] + match[2]).isupper())
            or not tail.isalpha()
        )
        return "-" if is_compound else ""
