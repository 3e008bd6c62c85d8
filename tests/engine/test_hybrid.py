"""Hybrid mode: on a real GPU where there is one, and its failures on a stand-in that computes on the CPU."""

import numpy as np
import pytest
import torch

from echo_cpu.engine import placement
from echo_cpu.engine.engine import Engine
from echo_cpu.errors import EchoError
from echo_cpu.kernels.gpu import Gpu
from echo_cpu.kernels.portable import TorchArithmetic
from echo_cpu.kernels.selfcheck import snr_db
from echo_cpu.meter import Meter
from echo_cpu.presets import resolve

TEXT = "The kettle is on, and the bread is nearly done."
ONE_PASS = resolve("clone-safe", True, steps=1, cfg_max_t=0.6, frames=96, int8=False)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def generate(engine, settings=ONE_PASS, speaker=None):
    return engine.generate(TEXT, speaker, settings, 0).latents


@needs_gpu
@pytest.mark.parametrize(("precision", "floor"), [("auto", 50), ("fp32", 80)])
@pytest.mark.parametrize("model", ["small", "demo"])
def test_gpu_agrees_with_the_cpu(small_model, speaker, model, precision, floor):
    model = small_model if model == "small" else model
    hybrid = Engine.open(model, device="hybrid", precision=precision)
    assert (
        snr_db(generate(Engine.open(model, precision="fp32"), speaker=speaker), generate(hybrid, speaker=speaker))
        > floor
    )
    assert (hybrid.placement.device, hybrid.placement.fallbacks) == ("hybrid", [])


@needs_gpu
def test_every_safer_arithmetic_runs_on_the_gpu(speaker):
    expected, engine = (
        generate(Engine.open("demo", precision="fp32"), speaker=speaker),
        Engine.open("demo", device="hybrid"),
    )
    for _ in range(2):
        engine.placement.retreat(engine.placement.sampler, out_of_memory=False)
        assert engine.placement.device == "hybrid"
        # The time modulations still come from the CPU's own arithmetic, which may be bf16.
        assert snr_db(expected, generate(engine, speaker=speaker)) > 50


@needs_gpu
def test_a_full_gpu_hands_over_to_the_cpu():
    engine = Engine.open("demo", device="hybrid")
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-6)
    try:
        latents = generate(engine)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert engine.placement.fallbacks == ["The GPU ran out of memory. Continuing on the CPU."]
    assert np.array_equal(latents, generate(Engine.open("demo")))


@pytest.mark.skipif(torch.cuda.is_available(), reason="has a GPU")
def test_no_gpu_is_an_error_and_not_a_cpu_run():
    with pytest.raises(EchoError, match=r"Hybrid mode needs a GPU.*device='cpu'"):
        Engine.open("demo", device="hybrid")


class StandIn(TorchArithmetic):
    def __init__(self, name, fault=None):
        super().__init__()
        self.description, self.fault = name, fault

    def attend(self, *arguments, **options):
        if self.fault == "memory":
            raise torch.OutOfMemoryError
        if self.fault == "driver":
            raise RuntimeError("HIP error: out of memory")
        return super().attend(*arguments, **options) * (torch.nan if self.fault else 1)


@pytest.mark.parametrize(
    ("faults", "device", "steps"),
    [
        ([None, None, None], "hybrid", []),
        (["nan", None, None], "hybrid", ["in wide"]),
        (["nan", "nan", None], "hybrid", ["in wide", "in plain"]),
        (["nan", "nan", "nan"], "cpu", ["in wide", "in plain", "the CPU"]),
        (["memory", None, None], "cpu", ["the CPU"]),
        (["driver", None, None], "cpu", ["the CPU"]),
    ],
)
@pytest.mark.parametrize("blocks", [False, True])
def test_failures_step_down_and_are_recorded(monkeypatch, demo, speaker, faults, device, steps, blocks):
    def speak(engine):
        if not blocks:
            return generate(engine, speaker=speaker)
        settings = resolve("fast", True, steps=1, cfg_max_t=0.8, frames=32, block_frames=16, int8=False)
        return np.concatenate([take.latents for take in engine.generate_blocks(TEXT, speaker, settings, 0)])

    ladder = [StandIn(name, fault) for name, fault in zip(("half", "wide", "plain"), faults, strict=True)]
    monkeypatch.setattr(placement, "find_gpu", lambda: Gpu("stand-in", "stand-in"))
    monkeypatch.setattr(placement, "gpu_arithmetics", lambda *_, **__: ladder)
    engine, meter = Engine.open("demo", device="hybrid"), Meter()
    expected = speak(demo)
    with meter.active():
        assert snr_db(expected, speak(engine)) > 30
    assert engine.placement.device == device
    assert meter.warnings == engine.placement.fallbacks
    assert all(line.endswith(f"{step}.") for line, step in zip(meter.warnings, steps, strict=True))
