import pytest

from echo_cpu import Echo


@pytest.fixture(scope="session")
def tts():
    return Echo.load("demo", threads=1)


@pytest.fixture(autouse=True)
def empty_home(tmp_path, monkeypatch):
    monkeypatch.setenv("ECHO_CPU_HOME", str(tmp_path / "home"))


@pytest.fixture
def calls(tts, monkeypatch):
    """The text, speaker, settings and seed of each generation."""
    made, generate = [], tts.engine.generate

    def recording(text, speaker, settings, seed, **more):
        made.append((text, speaker, settings, seed))
        return generate(text, speaker, settings, seed, **more)

    monkeypatch.setattr(tts.engine, "generate", recording)
    return made
