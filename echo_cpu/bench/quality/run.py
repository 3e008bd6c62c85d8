"""Speak every prompt under every variant, judge the clips, and write the figures and the page."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from itertools import count, product
from pathlib import Path
from typing import Any

from ...echo import Echo
from ...listening import likeness
from ...listening.recognition import Transcriber, word_errors
from ...voices.voice import Voice
from ..machine import describe_machine
from .clips import FORMAT_VERSION, Clip, ClipStore, write_json
from .page import write_page
from .prompts import Prompt
from .rows import Row, Scored, summarise
from .speaking import Speaker
from .tables import Results
from .variants import Comparison
from .verdicts import DEMO_CAVEAT, recommend, recommend_from_few, verdict

FIGURES, PAGE = "quality.json", "listen.html"


class Judge:
    """Scores clips as they were stored, so that a kept clip gets the same score as a fresh one."""

    def __init__(self, store: ClipStore, transcriber: Transcriber, voice: Voice | None) -> None:
        self._store, self._transcriber = store, transcriber
        self._encoder = likeness.SpeakerEncoder()
        self._reference = None if voice is None else self._encoder.embed(voice.samples)

    def score(self, clip: Clip, prompt: Prompt, seed: int) -> Scored:
        samples, name = self._store.audio(clip.key), self._transcriber.name
        if name not in clip.transcripts:
            clip.transcripts[name] = self._transcriber.transcribe(samples)
            self._store.update(clip)
        heard = clip.transcripts[name]
        alike = None if self._reference is None else float(self._encoder.embed(samples) @ self._reference)
        return Scored(prompt, seed, clip, heard, *word_errors(prompt.text, heard), alike)


def evaluate(
    echo: Echo,
    transcriber: Transcriber,
    store: ClipStore,
    comparison: Comparison,
    prompts: Sequence[Prompt],
    voices: Sequence[Voice | None],
    seeds: Sequence[int],
    on_clip: Callable[[str, int, int], None] = lambda label, done, total: None,
) -> Results:
    """`voices` holds a voice, None for no voice, or both. `on_clip` is called before each clip."""
    variants, done = comparison.variants(), count()
    total = len(voices) * len(variants) * len(prompts) * len(seeds)
    demo, advise = echo.engine.is_demo, recommend_from_few if comparison.quick else recommend
    results: Results = {
        "format_version": FORMAT_VERSION,
        "model": echo.engine.checkpoint.description,
        "notes": [DEMO_CAVEAT] if demo else [],
        "machine": describe_machine(),
        "recogniser": transcriber.name,
        "speaker_encoder": likeness.NAME,
        "against": comparison.against,
        "seeds": list(seeds),
        "rows": [],
        "recommendations": [],
        "prompts": [{**asdict(prompt), "short": prompt.is_short} for prompt in prompts],
        "clips": [],
    }
    for voice in voices:
        judge = Judge(store, transcriber, voice)
        rows: list[Row] = []
        against: list[Scored] = []
        for variant in variants:  # outermost, since a change of arithmetic can reload the model
            speaker, clips = Speaker(echo, store, variant, voice), []
            for prompt, seed in product(prompts, seeds):
                on_clip(variant.label, next(done), total)
                clips.append(judge.score(speaker.clip(prompt.text, seed), prompt, seed))
            rows.append(summarise(variant, clips, against))
            against = against or clips
            results["clips"] += [_entry(rows[-1], prompts.index(scored.prompt), scored) for scored in clips]
        results["rows"] += [{**asdict(row), "verdict": verdict(row)} for row in rows]
        results["recommendations"].append(asdict(advise(rows, demo=demo)))
    return results


def save(results: Results, out: Path, store: ClipStore, voice: Voice | None) -> None:
    write_json(out / FIGURES, results)
    write_page(out / PAGE, results, store, voice.samples if voice else None)


def _entry(row: Row, prompt: int, scored: Scored) -> dict[str, Any]:
    return {
        "label": row.label,
        "voice": row.voice,
        "prompt": prompt,
        **{name: getattr(scored, name) for name in ("seed", "heard", "errors", "words", "likeness")},
        **{name: value for name, value in asdict(scored.clip).items() if name != "transcripts"},
    }
