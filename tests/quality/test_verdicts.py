"""The statistics, on made-up scores."""

import numpy as np
import pytest

from echo_cpu.bench.ablations import ABLATIONS
from echo_cpu.bench.quality.clips import Clip
from echo_cpu.bench.quality.intervals import paired_difference
from echo_cpu.bench.quality.prompts import Prompt
from echo_cpu.bench.quality.rows import Scored, summarise
from echo_cpu.bench.quality.variants import Comparison, Variant
from echo_cpu.bench.quality.verdicts import AS_GOOD, UNCLEAR, WORSE, recommend, recommend_from_few, verdict


def scores(errors, rtf=1.0, likeness=None, seeds=1):
    """One prompt of 20 words for each count of errors. The first six are short."""
    clip = Clip("", 1.0, rtf, "fp32", "cpu", 0, False, [])
    return [
        Scored(Prompt("own", str(n) * (1 if n < 6 else 100)), seed, clip, "", wrong, 20, likeness and likeness[n])
        for n, wrong in enumerate(errors)
        for seed in range(seeds)
    ]


def rows(baseline, **others):
    def row(name, clips, against):
        return summarise(Variant(name, name, {"preset": name}), clips, against)

    return [row("baseline", baseline, None), *(row(name, clips, baseline) for name, clips in others.items())]


@pytest.mark.parametrize("prompts", [5, 20])
def test_intervals_cover_the_truth_95_times_in_100(prompts):
    generator, covered = np.random.default_rng(1), 0
    for _ in range(400):
        theirs = generator.normal(0, 10, prompts)
        ours = theirs + generator.normal(0.5, 1, prompts)
        found = paired_difference([(x, 1) for x in ours], [(x, 1) for x in theirs])
        covered += found.low <= 0.5 <= found.high
    assert 0.92 <= covered / 400 <= 0.98


def test_pairing_sees_a_small_loss_among_prompts_of_any_difficulty():
    _, fast = rows(scores(range(12)), fast=scores(range(1, 13)))
    assert fast.differences["wer"].low == pytest.approx(0.05)
    assert verdict(fast) == WORSE


def test_repeating_the_same_outcome_over_seeds_adds_no_evidence():
    errors = [0, 3, 0, 0, 1, 0, 0, 0, 0, 0]
    once, often = (rows(scores([0] * 10, seeds=n), fast=scores(errors, seeds=n))[1] for n in (1, 8))
    assert often.differences == once.differences
    assert verdict(often) == UNCLEAR


def test_recommends_the_fastest_that_is_as_good():
    good, bad = [1] * 12, [4] * 12
    table = rows(scores(good), quality=scores(good, 0.8), fast=scores(good, 0.5), turbo=scores(bad, 0.1))
    assert [verdict(row) for row in table] == [None, AS_GOOD, AS_GOOD, WORSE]
    assert recommend(table, demo=False).preset == "fast"
    assert recommend([table[0], table[3]], demo=False).preset == "baseline"
    on_demo = recommend(table, demo=True)
    assert on_demo.preset is None
    assert "cannot rank" in on_demo.reason


@pytest.mark.parametrize("errors", [[0] * 2, [0] * 9, [0] * 11 + [12]])
def test_few_prompts_or_a_wide_interval_are_too_small_to_tell(errors):
    advice = recommend(rows(scores([0] * len(errors)), fast=scores(errors, 0.5)), demo=False)
    assert advice.preset is None
    assert "too small to tell about fast" in advice.reason


def test_a_loss_on_short_clips_is_not_hidden_by_long_ones():
    right = [0] * 12
    _, fast = rows(scores(right, likeness=[0.8] * 12), fast=scores(right, likeness=[0.75] * 6 + [0.85] * 6))
    assert fast.likeness == pytest.approx(0.8)
    assert fast.likeness_short == pytest.approx(0.75)
    assert verdict(fast) == WORSE


def test_each_ablation_reaches_say_with_its_own_settings():
    baseline, *variants = Comparison(ablate=True).variants()
    assert baseline.options == {"preset": "baseline"}
    for variant, (name, settings) in zip(variants, ABLATIONS, strict=True):
        assert variant.label == name
        assert vars(variant.settings(True)) | {"preset": ""} == vars(settings) | {"preset": ""}
    assert len({settings for _, settings in ABLATIONS} | {baseline.settings(True)}) == len(ABLATIONS) + 1


@pytest.mark.parametrize(
    ("unlike", "prompts", "advised"),
    [
        ((), 8, "clone-safe"),
        (("fast",), 8, "clone-safe"),
        (("fast", "clone-safe"), 8, "quality"),
        (("clone-safe", "quality"), 8, "baseline"),
        (("clone-safe",), 4, None),
    ],
)
def test_a_quick_run_keeps_the_default_unless_it_is_shown_to_be_worse(unlike, prompts, advised):
    made = {
        variant.label: scores([0] * prompts, 1 / (1 + place), [0.7 if variant.label in unlike else 0.9] * prompts)
        for place, variant in enumerate(Comparison(quick=True).variants())
    }
    advice = recommend_from_few(rows(**made), demo=False)
    assert advice.preset == advised
    assert "o few" in advice.reason and "as good" not in advice.reason
    assert not advised or all(name in advice.reason for name in unlike)
