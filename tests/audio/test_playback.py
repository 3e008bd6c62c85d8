import sys
import threading

import numpy as np
import pytest

from echo_cpu.audio.playback import check_playback, play
from echo_cpu.errors import EchoError
from tests.audio.signals import RATE, pitch, speech, tone


class FakeSoundDevice:
    """Stands in for both the module and its one stream."""

    class PortAudioError(Exception):
        pass

    def __init__(self):
        self.rate = RATE
        self.played, self.calls = [], []
        self.running = threading.Event()
        self.running.set()

    def check_output_settings(self, samplerate, **settings):
        if samplerate != self.rate:
            raise self.PortAudioError("Invalid sample rate")

    def query_devices(self, kind):
        if self.rate is None:
            raise self.PortAudioError("Error querying device -1")
        return {"default_samplerate": float(self.rate)}

    def OutputStream(self, samplerate, **settings):
        self.samplerate = samplerate
        return self

    def write(self, block):
        assert self.running.wait(10)
        if self.rate is None:
            raise self.PortAudioError("Device unavailable")
        self.played.append(block)

    def start(self):
        self.calls.append("start")

    def stop(self):
        self.calls.append("stop")

    def close(self):
        self.calls.append("close")


@pytest.fixture
def device(monkeypatch):
    monkeypatch.setitem(sys.modules, "sounddevice", FakeSoundDevice())
    return sys.modules["sounddevice"]


def test_writing_runs_ahead_and_everything_is_played(device):
    device.running.clear()
    with play() as player:
        player.write(speech())
        assert device.played == []
        device.running.set()
    assert np.array_equal(np.concatenate(device.played), speech())
    assert device.calls == ["start", "stop", "close"]


def test_a_device_with_one_rate_gets_that_rate(device):
    device.rate = 48_000
    with play() as player:
        player.write(tone(1))
    played = np.concatenate(device.played)
    assert (len(played), pitch(played, 48_000)) == (48_000, 440)


def test_an_interruption_closes_the_device_without_draining_it(device):
    with pytest.raises(KeyboardInterrupt), play():
        raise KeyboardInterrupt
    assert device.calls == ["start", "close"]


def test_a_device_that_is_unplugged_or_absent_is_explained(device):
    with pytest.raises(EchoError, match="Device unavailable"), play() as player:
        device.rate = None
        player.write(tone(1))
    with pytest.raises(EchoError, match="No sound device"):
        check_playback()


def test_a_missing_package_or_library_is_explained(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "sounddevice", None)
    with pytest.raises(EchoError, match=r"echo-cpu\[play\]"):
        check_playback()
    del sys.modules["sounddevice"]
    (tmp_path / "sounddevice.py").write_text("raise OSError('PortAudio library not found')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(EchoError, match="libportaudio2"):
        check_playback()
