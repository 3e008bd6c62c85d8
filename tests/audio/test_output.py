import errno
import io
import os
import struct
import subprocess
import sys

import av
import numpy as np
import pytest
import soundfile

from echo_cpu.audio.encoding import FORMATS, Encoder, StreamEncoder
from echo_cpu.audio.files import check_output, save_audio, write_audio
from echo_cpu.audio.tags import SYNTHETIC_TAG, Tags
from echo_cpu.errors import EchoError, InputError
from tests.audio.signals import RATE, cut, decode, pitch, rms, speech, tone

CONTAINERS = [name for name in FORMATS if name != "pcm"]
HEADERS = {
    "wav": b"RIFF",
    "flac": b"fLaC",
    "mp3": b"ID3",
    "opus": b"OpusHead",
    "aac": b"ID3\4",
    "m4": b"ftyp",
}
# It ends in a short high note, which is lost if anything is left unflushed.
SIGNAL = np.concatenate([tone(2), tone(0.013, 3000)])
TILES = cut(SIGNAL, [0, 1, 700, 33_000, 66_001])


def streamed(format, tiles):
    encoder = StreamEncoder(format)
    return [*map(encoder.feed, tiles), encoder.finish()]


def assert_whole(data, format, padding):
    samples, rate, tags, _ = decode(data)
    assert data.count(next(magic for name, magic in HEADERS.items() if format.startswith(name))) == 1
    assert tags["comment"] == SYNTHETIC_TAG
    assert -0.001 < len(samples) / rate - len(SIGNAL) / RATE < padding
    assert pitch(samples, rate) == pytest.approx(440, abs=1)
    note = tone(0.013, 3000, rate)
    assert np.correlate(samples[-rate // 10 :], note).max() > 0.85 * note @ note


@pytest.mark.parametrize("format", CONTAINERS)
def test_a_file_is_whole_tagged_and_states_its_length(format, tmp_path):
    with write_audio(tmp_path / "out", format) as file:
        for tile in TILES:
            file.write(tile)
    data = (tmp_path / "out").read_bytes()
    assert_whole(data, format, {"aac": 0.05, "m4a": 0.024, "m4b": 0.024}.get(format, 0.001))
    if format != "aac":  # ADTS has no field for it
        assert decode(data)[3] == pytest.approx(file.seconds, abs=0.01)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.mark.parametrize("format", CONTAINERS)
def test_a_stream_is_whole_and_tagged(format):
    assert_whole(b"".join(streamed(format, TILES)), format, 0.06)


@pytest.mark.parametrize("format", FORMATS)
def test_a_stream_starts_with_the_first_tile_and_ignores_how_it_is_cut(format):
    pieces = streamed(format, cut(SIGNAL, [32_768]))
    assert len(pieces[0]) > 0.15 * sum(map(len, pieces))
    assert b"".join(pieces) == b"".join(streamed(format, TILES))


def test_pcm_is_headerless_24_khz():
    samples = np.frombuffer(b"".join(streamed("pcm", cut(tone(2), [5, 40_000]))), "<i2") / 32768
    assert len(samples) == 48_000
    assert rms((samples - tone(2, rate=24_000))[200:-200]) < 1e-4


@pytest.mark.parametrize("format", FORMATS)
def test_no_audio_is_no_failure(format, tmp_path):
    save_audio(tmp_path / "out", tone(0), format)
    assert len(b"".join(streamed(format, []))) < 10_000 > (tmp_path / "out").stat().st_size


ODD_NAME = "a 100%d é.flac" if os.name == "nt" else "a: 100%d é.flac"


@pytest.mark.parametrize(("name", "format"), [("a.WAV", None), (ODD_NAME, None), ("a.wav", "wav-float")])
def test_lossless_files_give_the_samples_back(name, format, tmp_path):
    samples = speech() if format is None else speech() * np.float32(3.3)
    save_audio(tmp_path / name, samples, format)
    assert np.array_equal(soundfile.read(tmp_path / name, dtype="float32")[0], samples)


def test_overshoot_saturates_instead_of_wrapping(tmp_path):
    save_audio(tmp_path / "a.wav", np.array([1, 1.5, -1.5], "f4"))
    assert soundfile.read(tmp_path / "a.wav", dtype="int16")[0].tolist() == [32767, 32767, -32768]


@pytest.mark.parametrize("samples", [np.zeros((2, 9)), np.zeros(9, "i2"), np.array([np.nan])])
def test_samples_that_would_be_noise_are_refused(samples):
    with pytest.raises(InputError):
        StreamEncoder("mp3").feed(samples)


class HeadOnly(io.BytesIO):
    """A file that forgets all but its first bytes."""

    def write(self, data):
        if self.tell() < 4096:
            return super().write(data)
        self.seek(len(data), io.SEEK_CUR)
        return len(data)


def test_a_wav_beyond_4_gib_states_its_length():
    file, format = HeadOnly(), FORMATS["wav-float"]
    encoder = Encoder(file, format, format.file_options, Tags())
    block = np.zeros(1 << 20, "f4")
    for _ in range(1025):
        encoder.feed(block)
    encoder.finish()
    head = file.getvalue()
    assert (head[:4], head[12:16]) == (b"RF64", b"ds64")
    assert struct.unpack("<QQ", head[28:44]) == (1025 << 22, 1025 << 20)


def test_chapters_are_added_as_the_audio_is_written(tmp_path):
    with write_audio(tmp_path / "book.m4b", tags=Tags(title="A\nbook")) as file:
        file.write(tone(0.5))
        file.chapter("Part 1")
        file.chapter("Zoë; #1 = <b>\0")
        file.write(tone(2))
        file.chapter("語" * 200, at=1.5)
        file.chapter("Nothing follows")
    with av.open(tmp_path / "book.m4b") as book:
        assert book.metadata["title"] == "A book"
        found = [(c["metadata"]["title"], float(c["start"] * c["time_base"])) for c in book.chapters()]
    assert found == [("Opening", 0), ("Part 1 - Zoë; #1 = <b>", 0.5), ("語" * 85, 1.5)]


@pytest.mark.parametrize("format", FORMATS)
def test_a_file_grows_as_it_is_written_and_an_interruption_keeps_the_old_one(format, tmp_path):
    path = tmp_path / "out"
    path.write_bytes(b"old")
    noise = np.random.default_rng(0).uniform(-0.3, 0.3, 10 * RATE).astype("f4")
    with pytest.raises(KeyboardInterrupt), write_audio(path, format) as file:
        file.write(noise)
        if not FORMATS[format].bit_rate:  # the others are still within FFmpeg's buffer
            assert sum(each.stat().st_size for each in tmp_path.iterdir()) > 200_000
        assert path.read_bytes() == b"old"
        raise KeyboardInterrupt
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize("format", FORMATS)
def test_running_out_of_room_is_explained_and_keeps_the_old_file(format, tmp_path):
    resource = pytest.importorskip("resource")
    path = tmp_path / "out"
    path.write_bytes(b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(EchoError, match="Free some disk space"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
        try:
            save_audio(path, speech(), format)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


def failing(code):
    def fail(*args, **kwargs):
        raise OSError(code, os.strerror(code))

    return fail


def test_a_disk_that_turns_out_full_at_the_sync_is_explained(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", failing(errno.ENOSPC))
    with pytest.raises(EchoError, match="No space left"):
        save_audio(tmp_path / "a.wav", tone(1))
    assert list(tmp_path.iterdir()) == []


def test_the_callers_own_errors_are_not_blamed_on_the_disk(tmp_path):
    with pytest.raises(BrokenPipeError), write_audio(tmp_path / "a.wav"):
        raise BrokenPipeError


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing/a.wav", "does not exist"),
        ("a.xyz", r"unknown extension.*\.flac"),
        ("a", "unknown extension"),
        ("folder.wav", "is a folder"),
        ("a" * 300 + ".wav", "another place"),
        ("a\0.wav", "another place"),
    ],
)
def test_a_bad_output_path_is_found_up_front(name, cause, tmp_path):
    (tmp_path / "folder.wav").mkdir()
    with pytest.raises(InputError, match=cause):
        check_output(tmp_path / name)


def test_an_unwritable_folder_is_found_up_front(tmp_path, monkeypatch):
    assert check_output(tmp_path / "a.Ogg") == "opus"
    assert list(tmp_path.iterdir()) == []
    monkeypatch.setattr(os, "open", failing(errno.EACCES))  # root ignores permission bits
    with pytest.raises(InputError, match="Permission denied"):
        check_output(tmp_path / "a.wav")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_not_replaced_by_a_file(tmp_path):
    os.mkfifo(tmp_path / "a.wav")
    with pytest.raises(InputError, match="pipe"):
        check_output(tmp_path / "a.wav")


def test_importing_loads_nothing_heavy():
    modules = [f"echo_cpu.audio.{name}" for name in ("files", "joining", "playback", "reference", "speed")]
    code = f"import sys, echo_cpu.voices.library, {', '.join(modules)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"av", "torch", "sounddevice"} & set(loaded)
