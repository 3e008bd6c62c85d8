"""From passages to chunks: what is spoken, by whom, and the silence after it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from echo_cpu.errors import InputError
from echo_cpu.text.cleaning import EMOJI, SPEAKER_TAG, as_sentence, clean, has_words, paragraphs
from echo_cpu.text.decoding import check_size
from echo_cpu.text.normalizing import into_words
from echo_cpu.text.numerals import spell_heading_numeral
from echo_cpu.text.pronunciations import Pronunciations, PronunciationSource
from echo_cpu.text.splitting import Boundary, expected_seconds, middle_cut, split

# Seconds.
PARAGRAPH_PAUSE = 0.7
HEADING_PAUSE = 1.0
SECTION_PAUSE = 1.5
MAX_PAUSE = 300.0
_PAUSES = {Boundary.SENTENCE: 0.3, Boundary.CLAUSE: 0.15, Boundary.PHRASE: 0.05}

NO_WORDS = "The text has no words to speak. Give text with at least one letter or digit."

PAUSE_TAG = re.compile(r"\[ ?pause ?((?:[:=]|(?<= )[0-9])[^\[\]]{0,40})?\]", re.IGNORECASE)
_DURATION = re.compile(r"[:=]? ?([0-9]*[.,]?[0-9]+) ?(ms|s|secs?|seconds?)? ?", re.IGNORECASE)
_NOT_LATIN = re.compile(r"[^\W\d_\x00-\u024f\u1e00-\u1eff\u2070-\u218f]{2}")


class NoWordsError(InputError):
    """Text with nothing to say: empty, or only punctuation, emoji and tags."""


@dataclass(frozen=True, slots=True)
class Passage:
    """One paragraph or heading. `heading` is the title of the chapter that starts with it."""

    text: str
    pause_after: float = PARAGRAPH_PAUSE
    heading: str | None = None


@dataclass(frozen=True, slots=True)
class Chunk:
    """One generation. `chapter` is set only on the first chunk of a chapter."""

    text: str
    pause_after: float = 0.0
    chapter: str | None = None

    @property
    def expected_seconds(self) -> float:
        """The speech alone, at a typical rate."""
        return expected_seconds(self.text)


@dataclass(frozen=True, slots=True)
class Plan:
    """At least one chunk. `pause_before` is the silence that a leading pause tag asks for."""

    chunks: tuple[Chunk, ...]
    warnings: tuple[str, ...] = ()
    pause_before: float = 0.0

    @property
    def expected_seconds(self) -> float:
        """The whole recording, pauses included."""
        return self.pause_before + sum(chunk.expected_seconds + chunk.pause_after for chunk in self.chunks)


def plan(
    source: str | Iterable[Passage],
    *,
    normalize: bool = True,
    pronunciations: PronunciationSource | Pronunciations | None = None,
    short_opening: bool = False,
) -> Plan:
    """Divide plain text or a document's passages into chunks.

    No chunk spans two passages, so an edit to one leaves the text of all other chunks as it was.
    """
    if isinstance(source, str):
        check_size(len(source), "The text")
        source = map(Passage, paragraphs(source))
    planner = _Planner(normalize, Pronunciations.load(pronunciations), short_opening)
    for passage in source:
        planner.add(passage)
    return planner.finish()


def split_in_two(chunk: Chunk) -> tuple[Chunk, Chunk] | None:
    """Halve a chunk whose speech ran out of window. None if it is a single short word."""
    speaker, text = _opening_tag(chunk.text, "[S1]")
    cut = middle_cut(text)
    if cut is None:
        return None
    head, tail = text[: cut.at].strip(), text[cut.at :].strip()
    if not (has_words(head) and has_words(tail)):
        return None
    first = Chunk(f"{speaker} {head}", _PAUSES.get(cut.boundary, 0.0), chunk.chapter)
    return first, Chunk(" ".join(_opening_tag(tail, _last_tag(head, speaker))), chunk.pause_after)


def _opening_tag(text: str, floor: str) -> tuple[str, str]:
    """Who speaks first, and the text after that tag."""
    tag = SPEAKER_TAG.match(text)
    return (tag[0], text[tag.end() :].lstrip()) if tag else (floor, text)


def _last_tag(text: str, floor: str) -> str:
    return [floor, *SPEAKER_TAG.findall(text)][-1]


def _pause_seconds(argument: str | None) -> float:
    if argument is None:
        return 1.0
    if duration := _DURATION.fullmatch(argument):
        seconds = float(duration[1].replace(",", ".")) / (1000 if (duration[2] or "").lower() == "ms" else 1)
        if seconds <= MAX_PAUSE:
            return seconds
    raise InputError(
        f"Cannot use the pause {argument.lstrip(':= ')!r}. Write it as [pause:1.5s] or [pause:500ms], "
        f"up to {MAX_PAUSE:g} s."
    )


class _Planner:
    def __init__(self, normalize: bool, pronunciations: Pronunciations, short_opening: bool) -> None:
        self.normalize, self.pronunciations, self.short_opening = normalize, pronunciations, short_opening
        self.chunks: list[Chunk] = []
        self.warnings: dict[str, None] = {}
        self.floor = "[S1]"
        self.chapter: str | None = None  # waiting for its first chunk
        self.pause_before = 0.0
        # The silence owed since the last chunk: what tags ask for replaces what the layout implies.
        self.implied = 0.0
        self.asked: float | None = None

    def add(self, passage: Passage) -> None:
        if EMOJI.search(passage.text):
            self.warnings["Emoji and pictographs are not spoken."] = None
        if passage.heading:
            title = PAUSE_TAG.sub("", SPEAKER_TAG.sub("", passage.heading))
            self.chapter = " ".join(title.split()) or self.chapter
            self.implied = max(self.implied, HEADING_PAUSE)
        count, text = len(self.chunks), clean(passage.text)
        if passage.heading:
            text = as_sentence(spell_heading_numeral(text) if self.normalize else text)
        for index, part in enumerate(PAUSE_TAG.split(text)):
            if index % 2:
                self.asked = (self.asked or 0.0) + _pause_seconds(part)
            else:
                self._speak(part)
        is_divider = len(self.chunks) == count and text and not SPEAKER_TAG.search(text)  # such as * * *
        self.implied = max(self.implied, SECTION_PAUSE if is_divider else passage.pause_after)

    def finish(self) -> Plan:
        if not self.chunks:
            raise NoWordsError(NO_WORDS)
        self.implied = 0.0
        self._settle_pause()
        return Plan(tuple(self.chunks), tuple(self.warnings), self.pause_before)

    def _speak(self, text: str) -> None:
        opening = self.floor
        line = " ".join(" ".join(self._turns(text)).split())
        if _NOT_LATIN.search(line):
            self.warnings["The model speaks English: text in other scripts may come out garbled."] = None
        for piece, boundary in split(line, short_opening=self.short_opening and not self.chunks):
            if has_words(piece):
                self._settle_pause()
                self.chunks.append(Chunk(" ".join(_opening_tag(piece, opening)), chapter=self.chapter))
                self.chapter = None
                self.implied = _PAUSES.get(boundary, 0.0) if boundary else 0.0
            opening = _last_tag(piece, opening)

    def _turns(self, text: str) -> Iterator[str]:
        """The words as they will be spoken, with each tag that has words after it."""
        tag = ""
        for index, part in enumerate(SPEAKER_TAG.split(text)):
            if index % 2:
                self.floor = tag = part
                if part not in ("[S1]", "[S2]"):
                    self.warnings[f"The model knows the speakers [S1] and [S2], not {part}."] = None
                continue
            part = part.strip().lstrip(",;")
            part = into_words(part, self.pronunciations) if self.normalize else self.pronunciations.apply(part)
            if has_words(part):
                yield f"{tag} {part}"

    def _settle_pause(self) -> None:
        if self.chunks:
            pause = self.implied if self.asked is None else self.asked
            self.chunks[-1] = replace(self.chunks[-1], pause_after=pause)
        else:
            self.pause_before = self.asked or 0.0
        self.asked = None
