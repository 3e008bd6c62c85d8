"""Resuming, sharing out time and recovering from failures, none of which needs flite."""

import math
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
import torch

pytest.importorskip("scipy")

from tools.demo_model.plan import REHEARSAL, SHARES, Limits, RecipeError
from tools.demo_model.processes import ATTEMPTS, supervise
from tools.demo_model.training.loop import Loop, allowance
from tools.demo_model.training.optimiser import Optimiser
from tools.demo_model.work import Work


@pytest.fixture
def work(tmp_path):
    work = Work(tmp_path)
    work.begin(REHEARSAL, Limits(speech_end=0, training_end=time.time() + 1e6, steps=28))
    return work


def train(work, name, crash_at=math.inf):
    """Pulls a matrix towards ones. Returns the fraction and the mean weight before each step."""
    loop, weights, seen = Loop(work, name, SimpleNamespace(method="eager")), {}, []
    weights["w"] = torch.nn.Parameter(torch.zeros(16, 16))
    loop.resume(weights)
    optimiser = Optimiser(weights, decay=0.0)

    def step(fraction):
        if len(seen) == crash_at:
            raise KeyboardInterrupt
        seen.append((fraction, weights["w"].mean().item()))
        loss = (weights["w"] - 1).square().mean()
        optimiser.step(loss)
        return {"loss": loss.detach()}

    loop.run(step, optimiser, weights)
    return seen


def test_a_trainer_resumes_with_its_weights_and_its_place_in_the_schedule(work):
    unbroken = train(work, "encoder")
    with pytest.raises(KeyboardInterrupt):
        train(work, "dit", crash_at=15)
    resumed = train(work, "dit")
    assert resumed[0] == unbroken[14] and resumed[0][1] > 0
    assert len(resumed) == 14
    assert (work.progress("dit").steps, work.progress("dit").fraction) == (28, 1)


def test_finished_trainers_leave_their_time_to_the_rest(work):
    assert allowance(work, "dit", 100) == pytest.approx(100 * SHARES["dit"])
    train(work, "encoder")
    train(work, "decoder")
    assert allowance(work, "dit", 100) == pytest.approx(100)


def test_an_overflowed_gradient_is_skipped_and_halves_the_scale():
    weight = torch.nn.Parameter(torch.ones(16, 16))
    optimiser = Optimiser({"w": weight}, decay=0.0, loss_scale=1024.0)
    optimiser.lr.fill_(1)
    optimiser.step(weight.sum() * math.inf)
    assert weight.eq(1).all() and optimiser.scale == 512


def python(code):
    return subprocess.Popen([sys.executable, "-S", "-c", code])


def test_a_failed_stage_is_started_again_and_told_so():
    starts = []

    def start(name, failures):
        starts.append((name, failures))
        return python(f"raise SystemExit({int(name == 'dit' and failures < 2)})")

    supervise(["speech", "dit"], start, math.inf)
    assert starts == [("speech", 0), ("dit", 0), ("dit", 1), ("dit", 2)]


def test_a_stage_that_keeps_failing_stops_the_others():
    waiting = python("import time; time.sleep(60)")

    def start(name, failures):
        return waiting if name == "dit" else python("raise SystemExit(1)")

    with pytest.raises(RecipeError, match=f"speech stage failed {ATTEMPTS} times"):
        supervise(["speech", "dit"], start, math.inf)
    assert waiting.returncode


def test_the_deadline_stops_every_stage():
    waiting = python("import time; time.sleep(60)")
    supervise(["dit"], lambda name, failures: waiting, deadline=0)
    assert waiting.returncode
