import numpy as np
import pytest
import soundfile

from echo_cpu.engine.engine import Engine
from echo_cpu.weights.locate import DEMO


@pytest.fixture(scope="module")
def demo():
    return Engine.open("demo")


@pytest.fixture(scope="module")
def speaker(demo):
    return demo.encode(soundfile.read(DEMO / "voices/slt.flac", dtype="float32")[0])


@pytest.fixture
def decode():
    def whole(engine, latents, settings, state=None):
        return np.concatenate(list(engine.decode(latents, settings, state)))

    return whole
