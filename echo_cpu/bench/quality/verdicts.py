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
        return answer(None, "The demo model cannot rank presets. Run this with --model base.")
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
