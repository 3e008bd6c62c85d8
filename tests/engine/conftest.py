import numpy as np
import pytest

from echo_cpu.engine import Engine
from echo_cpu.meter import Meter
from echo_cpu.voice import named_voice


@pytest.fixture(scope="module")
def demo():
    return Engine.open("demo")


@pytest.fixture(scope="module")
def speaker(demo):
    return demo.encode(named_voice("slt", demo=True).samples, Meter())


@pytest.fixture
def decode():
    def whole(engine, latents, settings, state=None):
        return np.concatenate(list(engine.decode(latents, settings, Meter(), state)))

    return whole
