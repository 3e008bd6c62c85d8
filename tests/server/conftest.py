import pytest
from openai import OpenAI

from echo_cpu import Echo
from echo_cpu.voices.library import VoiceLibrary
from tests.server.harness import Spy, serving, until_queued


@pytest.fixture(scope="package", autouse=True)
def home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ECHO_CPU_HOME", str(tmp_path_factory.mktemp("home")))
        patch.delenv("ECHO_CPU_API_KEY", raising=False)
        patch.setenv("no_proxy", "127.0.0.1,localhost")
        yield


@pytest.fixture(autouse=True)
def library():
    library = VoiceLibrary()
    yield library
    for entry in library.list():
        library.remove(entry.name)


@pytest.fixture(scope="package")
def tts(home):
    return Echo.load("demo", threads=1, compile=False)


@pytest.fixture(scope="package")
def server(tts):
    with serving(tts, queue=3) as server:
        yield server


@pytest.fixture(scope="package")
def locked(tts):
    with serving(tts, api_key="s3cret", allowed_hosts=("tts.test",), allowed_origins=("http://chat.test",)) as server:
        yield server


@pytest.fixture
def client(server):
    with OpenAI(base_url=f"{server.url}/v1", api_key="unused") as client:
        yield client


@pytest.fixture
def spy(tts, server, monkeypatch):
    spy = Spy(tts.engine.generate)
    monkeypatch.setattr(tts.engine, "generate", spy)
    yield spy
    spy.release.set()
    until_queued(server, 0)
