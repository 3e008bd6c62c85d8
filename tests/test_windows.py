"""What only Windows does. `python -m tools.wine -m pytest tests/test_windows.py` runs these on Linux."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from echo_cpu.audio.files import check_output, write_audio
from echo_cpu.errors import EchoError, InputError
from echo_cpu.storage import files
from echo_cpu.storage.cache import Cache
from echo_cpu.storage.packed import SMALLEST, PackedStore

pytestmark = pytest.mark.skipif(os.name != "nt", reason="needs Windows or Wine")

PROGRAM = [sys.executable, "-m", "echo_cpu"]
QUICK = ["--model", "demo", "--steps", "3", "--no-int8", "--no-drop-silence"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, home, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))


def test_a_file_is_replaced_once_its_reader_lets_go(monkeypatch):
    (path := Path("record")).write_text("old")
    with path.open() as reader:
        monkeypatch.setattr(files.time, "sleep", lambda _: reader.close())
        with files.replacing(path) as scratch:
            scratch.write_text("new")
    assert path.read_text() == "new"


def test_a_cache_entry_that_is_being_read_is_no_cause_for_a_warning(caplog):
    (cache := Cache()).put("chunk", "key", [np.ones(3)])
    with (cache.folder / "key.chunk").open("rb"):
        cache.put("chunk", "key", [np.ones(3)])
    assert not caplog.records and cache.get("chunk", "key")


def test_weights_that_another_process_has_packed_and_mapped_meanwhile_are_shared(caplog):
    words, theirs = np.arange(SMALLEST // 4, dtype=np.float32), []

    def pack():
        theirs.append(PackedStore(1).words("layer", len(words), words.copy))
        return words

    ours = PackedStore(1).words("layer", len(words), pack)
    assert not caplog.records and ours is not words and np.array_equal(ours, words)


def test_an_output_that_a_player_holds_is_refused_before_the_work_and_explained_after_it():
    (path := Path("a.wav")).write_bytes(b"earlier")
    with path.open("rb"), pytest.raises(InputError, match="open in another program"):
        check_output(path)
    with pytest.raises(EchoError, match="Close it in other programs"), write_audio(path) as file:
        file.write(np.zeros(100, np.float32))
        player = path.open("rb")
    player.close()
    assert path.read_bytes() == b"earlier" and not list(Path().glob(".*.part"))


@pytest.mark.parametrize("name", ["con.wav", "NUL", "Com1 .flac", "part 1: dawn.wav", "why?.wav"])
def test_a_name_that_windows_forbids_is_refused_before_the_work(name):
    with pytest.raises(InputError, match="Windows does not allow"):
        check_output(name)
    assert check_output("console.wav") == "wav"


def test_piped_text_is_utf_8():
    Path("今日.txt").write_text("Zoë said 今日.", encoding="utf-8")
    result = subprocess.run([*PROGRAM, "read", "今日.txt", "--dry-run"], capture_output=True, check=True)
    assert "Zoë said 今日." in result.stdout.decode()
    assert (
        "明日.txt" in subprocess.run([*PROGRAM, "read", "明日.txt", "--dry-run"], capture_output=True).stderr.decode()
    )


def test_piped_audio_keeps_its_line_feeds(run):
    arguments = ["say", "Hello there.", "-o", "-", *QUICK]
    piped = subprocess.check_output([*PROGRAM, *arguments])
    assert b"\n" in piped and piped == run(*arguments)[0]


def test_ctrl_c_leaves_the_earlier_file(run, monkeypatch):
    """Raised as Windows raises it: from another thread, while this one is in the kernels."""
    Path("a.wav").write_bytes(b"earlier")
    put, signals = Cache.put, [threading.Thread(target=signal.raise_signal, args=[signal.SIGINT])]
    monkeypatch.setattr(Cache, "put", lambda *entry, **named: (put(*entry, **named), signals and signals.pop().start()))
    run("say", "One. [pause:1s] Two. [pause:1s] Three.", "-o", "a.wav", *QUICK, status=130)
    assert Path("a.wav").read_bytes() == b"earlier" and not list(Path().glob(".*.part"))
