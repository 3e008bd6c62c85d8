import errno
import os
import shutil
import subprocess
import sys
import unicodedata
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from echo_cpu.errors import EchoError, InputError
from echo_cpu.voices.library import VoiceEntry, VoiceLibrary

SAMPLES = np.random.default_rng(0).uniform(-1, 1, 44_100).astype("f4")


@pytest.fixture
def library(tmp_path):
    return VoiceLibrary(tmp_path / "my voices")


def only_file(library):
    (path,) = library.folder.glob("voice-*")
    return path


def test_the_library_lives_in_the_data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ECHO_CPU_HOME", str(tmp_path))
    assert VoiceLibrary().list() == []
    VoiceLibrary().add("me", SAMPLES)
    assert only_file(VoiceLibrary()).parent == tmp_path / "voices"


@pytest.mark.parametrize(
    "name",
    ["Zoë", "Dr. O'Neil (calm)", "CON", "nul.txt", "a.", "声" * 64, "🎙", "ß" * 32, "علی\u200cرضا", "a-"],
)
def test_a_voice_is_added_listed_read_exactly_and_removed(library, name):
    assert library.add(name, SAMPLES) == VoiceEntry(name, 1.0)
    assert library.list() == [VoiceEntry(name, 1.0)]
    assert np.array_equal(library.get(name), SAMPLES)
    file_name = only_file(library).name
    assert file_name.isascii() and file_name == file_name.lower()
    library.remove(name)
    assert name not in library and library.list() == []


@pytest.mark.parametrize("spelling", ["Zoë", "ZOË", unicodedata.normalize("NFD", "zoë"), " Zoë "])
def test_replacing_needs_force_however_the_name_is_spelled(library, spelling):
    library.add("Zoë", SAMPLES)
    with pytest.raises(InputError, match="--force"):
        library.add(spelling, -SAMPLES)
    assert np.array_equal(library.get(spelling), SAMPLES)
    library.add(spelling, -SAMPLES, force=True)
    library.add("Zoe", SAMPLES)
    assert np.array_equal(library.get("Zoë"), -SAMPLES)
    assert len(library.list()) == 2


@pytest.mark.parametrize(
    "name", ["../x", "..\\x", "/x", "C:x", "..", "", " ", "a\0", "a\nb", "\x1b[0m", "a\udcff", "-x", "x" * 65]
)
def test_a_path_or_other_bad_name_is_refused(library, name, tmp_path):
    for action in (lambda name: library.add(name, SAMPLES), library.get, library.remove):
        with pytest.raises(InputError, match="voice name"):
            action(name)
    assert name not in library
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("samples", [SAMPLES[:10], SAMPLES * np.nan, np.stack([SAMPLES] * 2)])
def test_unusable_samples_are_refused(library, samples):
    with pytest.raises(InputError):
        library.add("me", samples)
    assert "me" not in library


def test_an_unknown_name_lists_the_known_ones(library):
    for name in ("Bo", "al"):
        library.add(name, SAMPLES)
    for action in (library.get, library.remove):
        with pytest.raises(InputError, match="has: al, Bo"):
            action("Cy")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: b"", "damaged"),
        (lambda data: data[:-100], "damaged"),
        (lambda data: data.replace(b'"version":"1"', b'"version":"x"'), "damaged"),
        (lambda data: safetensors.numpy.save({"samples": SAMPLES}), "not a voice"),
        (
            lambda data: safetensors.numpy.save({"x": SAMPLES}, {"format": "echo-cpu-voice", "version": "2"}),
            "Upgrade",
        ),
    ],
)
def test_a_damaged_or_newer_voice_is_explained_listed_and_removable(library, spoil, cause):
    library.add("zoë", SAMPLES)
    path = only_file(library)
    path.write_bytes(spoil(path.read_bytes()))
    library.add("good", SAMPLES)
    (library.folder / "voice-good- (copy é).safetensors").write_bytes(b"stray")
    good, bad = library.list()
    assert (good.problem, bad.name) == (None, "zoë") and cause in bad.problem
    with pytest.raises(InputError, match=cause):
        library.get("zoë")
    library.remove("zoë")
    assert library.list() == [good]


def test_one_flipped_bit_is_noticed(library):
    library.add("me", SAMPLES)
    data = bytearray(only_file(library).read_bytes())
    data[-1000] ^= 1
    only_file(library).write_bytes(data)
    with pytest.raises(InputError, match="checksum"):
        library.get("me")


def test_a_full_disk_keeps_the_old_voice(library, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    library.add("me", SAMPLES)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(EchoError, match="No space left"):
        library.add("me", -SAMPLES, force=True)
    assert np.array_equal(library.get("me"), SAMPLES)


RIVAL = """
import contextlib, pathlib, sys, numpy
from echo_cpu.errors import InputError
from echo_cpu.voices.library import VoiceLibrary
library = VoiceLibrary(pathlib.Path(sys.argv[1]))
print(flush=True)
sys.stdin.read()
for name in map(str, range(20)):
    with contextlib.suppress(InputError):
        print(library.add(name, numpy.full(44100, float(sys.argv[2]))).name)
"""


def test_of_two_processes_adding_a_name_exactly_one_wins(library):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    rivals = [subprocess.Popen([sys.executable, "-c", RIVAL, library.folder, n], **pipes) for n in "01"]
    for rival in rivals:
        rival.stdout.readline()
    for rival in rivals:
        rival.stdin.close()
    wins = []
    for number, rival in enumerate(rivals):
        with rival:
            wins += [(name, number) for name in rival.stdout.read().split()]
    assert sorted(int(name) for name, _ in wins) == list(range(20))
    assert all((library.get(name) == number).all() for name, number in wins)


def test_a_version_1_voice_opens(library):
    shutil.copytree(Path(__file__).parents[1] / "data" / "voices-v1", library.folder)
    assert library.list() == [VoiceEntry("Zoë", 0.2)]
    assert np.array_equal(library.get("Zoë"), (np.arange(8820) % 256 - 128) / 256)


KILLED_ADD = """
import os, pathlib, sys, numpy
from echo_cpu.voices.library import VoiceLibrary
os.fsync = lambda _: os._exit(9)
VoiceLibrary(pathlib.Path(sys.argv[1])).add("Half", numpy.full(44100, 0.1, "f4"))
"""


def test_a_killed_add_leaves_nothing_behind_the_next_command(library):
    assert subprocess.run([sys.executable, "-c", KILLED_ADD, library.folder]).returncode == 9
    assert list(library.folder.glob(".*.part"))
    with pytest.raises(InputError, match="no voice named"):
        VoiceLibrary(library.folder).remove("Half")
    assert not list(library.folder.glob(".*.part"))
