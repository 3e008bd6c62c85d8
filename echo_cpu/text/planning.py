"""From passages to chunks: what is spoken, by whom, and the silence after it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from echo_cpu.errors import InputError
from echo_cpu.text.cleaning import EMOJI, SPEAKER_TAG, as_sentence, clean, has_words, paragraphs
from echo_cpu.text.decoding import check_size
from echo_cpu.text.joining import groups
from echo_cpu.text.normalizing import into_words
from echo_cpu.text.numerals import spell_heading_numeral
from echo_cpu.text.pronunciations import Pronunciations, PronunciationSource
from echo_cpu.text.splitting import Boundary, expected_seconds, middle_cut, split

# Seconds.
PARAGRAPH_PAUSE = 0.7
HEADING_PAUSE = 1.0
SECTION_PAUSE = 1.5
MAX_PAUSE = 300.0
_SURPRISING_PAUSE = 10.0  # from here on, a number without a unit may have been meant as milliseconds
_PAUSES = {Boundary.SENTENCE: 0.3, Boundary.CLAUSE: 0.15, Boundary.PHRASE: 0.05}

NO_WORDS = "The text has no words to speak. Give text with at least one letter or digit."

PAUSE_TAG = re.compile(r"\[ ?pause ?((?:[:=]|(?<= )[0-9])[^\[\]]{0,40})?\]", re.IGNORECASE)
_DURATION = re.compile(r"[:=]? ?([0-9]*[.,]?[0-9]+) ?(ms|s|secs?|seconds?)? ?", re.IGNORECASE)
_NOT_LATIN = re.compile(r"[^\W\d_\x00-\u024f\u1e00-\u1eff\u2070-\u218f]{2}")

Matter = Literal["front", "body", "back"]


class NoWordsError(InputError):
    """Text with nothing to say: empty, or only punctuation, emoji and tags."""


@dataclass(frozen=True, slots=True)
class Passage:
    """One paragraph or heading. `heading` is the title of the chapter that starts with it.

    A `subheading` is read as a heading but starts no chapter. A `note` is a footnote or an endnote.
    """

    text: str
    pause_after: float = PARAGRAPH_PAUSE
    heading: str | None = None
    matter: Matter = "body"
    note: bool = False
    subheading: bool = False


@dataclass(frozen=True, slots=True)
class Chunk:
    """One generation. `chapter` is set only on the first chunk of a chapter."""

    text: str
    pause_after: float = 0.0
    chapter: str | None = None
    matter: Matter = "body"
    note: bool = False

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

    Only very short passages share a chunk with a neighbour, so an edit changes only the chunks next to it.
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
    first = replace(chunk, text=f"{speaker} {head}", pause_after=_PAUSES.get(cut.boundary, 0.0))
    return first, replace(chunk, text=" ".join(_opening_tag(tail, _last_tag(head, speaker))), chapter=None)


def _cut(line: str, speaker: str, short_opening: bool) -> Iterator[tuple[str, float]]:
    """The texts of a line's chunks, each with its speaker's tag, and the pause that the cut after it implies."""
    for piece, boundary in split(line, short_opening=short_opening):
        if has_words(piece):
            yield " ".join(_opening_tag(piece, speaker)), _PAUSES.get(boundary, 0.0) if boundary else 0.0
        speaker = _last_tag(piece, speaker)


def _merged(chunks: list[Chunk], short_opening: bool) -> list[Chunk]:
    """The chunks as one, or cut afresh if that is too long."""
    if len(chunks) == 1:
        return chunks
    *leading, last = (_opening_tag(chunk.text, "")[1] for chunk in chunks)
    line = " ".join([*(text if text.rstrip("\"'").endswith(",") else as_sentence(text) for text in leading), last])
    cuts = _cut(line, _opening_tag(chunks[0].text, "")[0], short_opening)
    merged = [replace(chunks[0], text=text, pause_after=pause, chapter=None) for text, pause in cuts]
    merged[0] = replace(merged[0], chapter=chunks[0].chapter)
    merged[-1] = replace(merged[-1], pause_after=chunks[-1].pause_after)
    return merged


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
        self.last_heading = ""
        self.run_starts: list[int] = []  # the chunks that may not be joined to the one before
        self.ends_joinable = False  # whether the last chunk may be joined to the next

    def add(self, passage: Passage) -> None:
        if EMOJI.search(passage.text):
            self.warnings["Emoji and pictographs are not spoken."] = None
        if passage.heading:
            title = PAUSE_TAG.sub("", SPEAKER_TAG.sub("", passage.heading))
            self.chapter = " ".join(title.split()) or self.chapter
            self.implied = max(self.implied, HEADING_PAUSE)
        count, text = len(self.chunks), clean(passage.text)
        is_heading = bool(passage.heading or passage.subheading)
        if is_heading and text:
            spelled = spell_heading_numeral(text, self.last_heading) if self.normalize else text
            self.last_heading = text if passage.heading else self.last_heading
            text, self.implied = as_sentence(spelled), max(self.implied, HEADING_PAUSE)
        parts = PAUSE_TAG.split(text)
        # A writer who times the inside of a paragraph is left to time its edges too.
        joinable = not is_heading and (len(parts) == 1 or sum(map(has_words, parts[::2])) == 1)
        for index, part in enumerate(parts):
            if index % 2:
                self._pause(part)
            else:
                self._speak(part, passage, joinable)
        is_divider = len(self.chunks) == count and text and not SPEAKER_TAG.search(text)  # such as * * *
        self.implied = max(self.implied, SECTION_PAUSE if is_divider else passage.pause_after)

    def finish(self) -> Plan:
        if not self.chunks:
            raise NoWordsError(NO_WORDS)
        self.implied = 0.0
        self._settle_pause()
        joined: list[Chunk] = []
        for start, end in pairwise([*self.run_starts, len(self.chunks)]):
            run = self.chunks[start:end]
            for group in groups([_opening_tag(chunk.text, "")[1] for chunk in run]):
                joined += _merged(run[group], self.short_opening and not joined)
        return Plan(tuple(joined), tuple(self.warnings), self.pause_before)

    def _pause(self, argument: str | None) -> None:
        seconds = _pause_seconds(argument)
        if seconds >= _SURPRISING_PAUSE and argument and argument.rstrip()[-1].isdigit():
            warning = f"[pause:{seconds:g}] is {seconds:g} seconds. For milliseconds, write [pause:{seconds:g}ms]."
            self.warnings[warning] = None
        self.asked = (self.asked or 0.0) + seconds

    def _speak(self, text: str, passage: Passage, joinable: bool) -> None:
        opening = self.floor
        line = " ".join(" ".join(self._turns(text)).split())
        if _NOT_LATIN.search(line):
            self.warnings["The model speaks English: text in other scripts may come out garbled."] = None
        for piece, pause in _cut(line, opening, self.short_opening and not self.chunks):
            chunk = Chunk(piece, 0.0, self.chapter, passage.matter, passage.note)
            if not (joinable and self._continues(chunk)):
                self.run_starts.append(len(self.chunks))
            self._settle_pause()
            self.chunks.append(chunk)
            self.chapter, self.implied, self.ends_joinable = None, pause, joinable

    def _continues(self, chunk: Chunk) -> bool:
        """Whether nothing but an ordinary paragraph break lies between the last chunk and this one."""
        if not self.ends_joinable or chunk.chapter or self.asked is not None or self.implied != PARAGRAPH_PAUSE:
            return False
        last = self.chunks[-1]
        return chunk.text.startswith(_last_tag(last.text, "")) and (last.matter, last.note) == (
            chunk.matter,
            chunk.note,
        )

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
