"""What the figures allow one to say."""

from collections.abc import Sequence
from dataclasses import dataclass

from .intervals import Difference
from .rows import Row

AS_GOOD, WORSE, UNCLEAR = "as good", "worse", "too few to tell"

# A loss smaller than this does not count: two points of word error rate, or of cosine similarity.
MARGIN = 0.02
# A few easy prompts can all come out alike, and then the interval has no width at all.
LEAST_PROMPTS, LEAST_WORDS = 10, 150

DEMO_CAVEAT = (
    "The demo model needs no guidance and speaks at one fixed rate. "
    "These figures show that the tool works, and cannot rank the presets."
)
_DEMO_ADVICE = "The demo model cannot rank presets, so keep the default. Run this with --model base to test it."


@dataclass(frozen=True)
class Recommendation:
    voice: bool
    preset: str | None  # None if the run cannot say
    reason: str


def verdict(row: Row) -> str | None:
    """None for the row that the others are held against."""
    if not row.differences:
        return None
    found = {_judge(difference, higher_is_worse=name == "wer") for name, difference in row.differences.items()}
    if WORSE in found:
        return WORSE
    distinct_words = row.words * row.prompts / row.clips
    return UNCLEAR if UNCLEAR in found or row.prompts < LEAST_PROMPTS or distinct_words < LEAST_WORDS else AS_GOOD


def _judge(difference: Difference, higher_is_worse: bool) -> str:
    if difference.low is None or difference.high is None:
        return UNCLEAR
    sign = 1 if higher_is_worse else -1
    least, most = sorted((sign * difference.low, sign * difference.high))
    if most <= MARGIN:
        return AS_GOOD
    return WORSE if least > 0 else UNCLEAR


def recommend(rows: Sequence[Row], *, demo: bool) -> Recommendation:
    """The fastest of `rows` that is shown to be as good as the first."""
    against, *others = rows

    def answer(row: Row | None, reason: str) -> Recommendation:
        return Recommendation(against.voice, row.label if row else None, reason)

    if demo:
        return answer(None, _DEMO_ADVICE)
    if not others:
        return answer(None, f"Only {against.label} was run. Name others with --preset.")
    best = min([against, *(row for row in others if verdict(row) == AS_GOOD)], key=lambda row: row.rtf)
    unclear = ", ".join(row.label for row in others if row.rtf < best.rtf and verdict(row) == UNCLEAR)
    too_small = f"The sample is too small to tell about {unclear}. Add prompts, short ones too, or --seeds."
    if best is not against:
        reason = (
            f"Use {best.label}: it is the fastest that is not measurably worse than {against.label}, "
            f"at {against.rtf / best.rtf:.1f}x its speed."
        )
        return answer(best, f"{reason} {too_small}" if unclear else reason)
    if unclear:
        return answer(None, too_small)
    return answer(against, f"Use {against.label}: nothing else was both faster and as good.")


def recommend_from_few(rows: Sequence[Row], *, demo: bool) -> Recommendation:
    """For the rows of a quick run, which can show that a preset is worse but never that it is as good.

    So the default stands unless it is shown to be worse, and `fast` is never advised.
    """
    against, default, careful, fast = rows
    if demo:
        return Recommendation(against.voice, None, _DEMO_ADVICE)
    if default.differences["wer"].low is None:
        reason = f"So few prompts cannot show a difference. Keep {default.label}, or give more prompts."
        return Recommendation(against.voice, None, reason)
    best = next((row for row in (default, careful) if verdict(row) != WORSE), against)
    sentences = [f"Use {best.label}."]
    if worse := [row.label for row in (default, careful, fast) if verdict(row) == WORSE]:
        sentences.append(f"With this voice, {against.label} was measurably better than {' and '.join(worse)}.")
    if best is not against:
        sentences.append(
            f"In {best.clips} clips, {best.label} was not measurably worse than {against.label}, "
            f"at {against.rtf / best.rtf:.1f} times its speed."
        )
    sentences.append(
        "So few clips can show a large loss but not a small one, so compare them on the listening page too."
    )
    return Recommendation(against.voice, best.label, " ".join(sentences))
