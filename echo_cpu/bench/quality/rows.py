"""From scored clips to one row of figures for each variant."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

from .clips import Clip
from .intervals import Difference, Tally, paired_difference, pooled
from .prompts import Prompt
from .variants import Variant


@dataclass(frozen=True)
class Scored:
    prompt: Prompt
    seed: int
    clip: Clip
    heard: str
    errors: int
    words: int
    likeness: float | None  # None without a voice


@dataclass(frozen=True)
class Row:
    preset: str
    label: str
    voice: bool
    precision: str
    device: str
    prompts: int
    clips: int
    words: int
    wer: float
    likeness: float | None
    likeness_short: float | None
    rtf: float
    ran_out: int  # clips
    cut_off: int  # of those, the ones that were not made good
    wer_by_kind: dict[str, float | None]
    differences: dict[str, Difference]  # by measure; empty in the row that the others are held against
    settings: dict[str, object]


def _errors(scored: Scored) -> Tally:
    return scored.errors, scored.words


def _likeness(scored: Scored) -> Tally | None:
    return None if scored.likeness is None else (scored.likeness, 1)


_MEASURES: dict[str, Callable[[Scored], Tally | None]] = {
    "wer": _errors,
    "likeness": _likeness,
    "likeness_short": lambda scored: _likeness(scored) if scored.prompt.is_short else None,
}


def summarise(variant: Variant, clips: Sequence[Scored], against: Sequence[Scored] | None) -> Row:
    """`against` holds the same prompts and seeds, in the same order."""
    tallies = {name: _by_prompt(clips, measure) for name, measure in _MEASURES.items()}
    differences = {
        name: difference
        for name, measure in _MEASURES.items()
        if against and (difference := paired_difference(tallies[name], _by_prompt(against, measure)))
    }
    words = sum(scored.words for scored in clips)
    has_voice = bool(tallies["likeness"])
    made = [scored.clip for scored in clips]
    return Row(
        preset=variant.preset,
        label=variant.label,
        voice=has_voice,
        precision="+".join(dict.fromkeys(clip.precision for clip in made)),
        device="+".join(dict.fromkeys(clip.device for clip in made)),
        prompts=len(tallies["wer"]),
        clips=len(clips),
        words=words,
        wer=sum(scored.errors for scored in clips) / words,
        likeness=pooled(tallies["likeness"]),
        likeness_short=pooled(tallies["likeness_short"]),
        rtf=sum(clip.compute_seconds for clip in made) / sum(clip.audio_seconds for clip in made),
        ran_out=sum(clip.retries > 0 or clip.cut_off for clip in made),
        cut_off=sum(clip.cut_off for clip in made),
        wer_by_kind={
            kind: pooled([_errors(scored) for scored in clips if scored.prompt.kind == kind])
            for kind in dict.fromkeys(scored.prompt.kind for scored in clips)
        },
        differences=differences,
        settings={**asdict(variant.settings(has_voice)), "preset": variant.preset},
    )


def _by_prompt(clips: Sequence[Scored], measure: Callable[[Scored], Tally | None]) -> list[Tally]:
    sums: dict[Prompt, Tally] = {}
    for scored in clips:
        if tally := measure(scored):
            total, count = sums.get(scored.prompt, (0, 0))
            sums[scored.prompt] = total + tally[0], count + tally[1]
    return list(sums.values())
