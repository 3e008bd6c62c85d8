import numpy as np
import pytest

from echo_cpu import Stream
from echo_cpu.pipeline.request import Request
from echo_cpu.reading.history import continuing
from echo_cpu.storage.cache import Cache

FIRST, SECOND, THIRD = "The old lighthouse stood at the edge of the harbour.", "It was white.", "Ships passed."


def read(tts, *paragraphs, redo=(), listener=None, **options):
    request, cache = Request(" [pause:0.7s] ".join(paragraphs), **{"steps": 3, "cache": True, **options}), Cache()
    with continuing("book", request, redo, cache) as state:
        stream = Stream(tts.engine, request, cache=cache, state=state, listener=listener)
        return np.concatenate(list(stream)), stream.stats


def texts(calls):
    made = [text.removeprefix("[S1] ") for text, *_ in calls]
    calls.clear()
    return made


def test_nothing_is_computed_twice(tts, monkeypatch):
    audio, _ = read(tts, FIRST, SECOND)
    for name in ("prepare", "generate", "decode"):
        monkeypatch.setattr(tts.engine, name, None)
    again, stats = read(tts, FIRST, SECOND)
    assert np.array_equal(again, audio) and stats.reused_chunks == 2


def test_blocks_that_were_streamed_resume_to_the_same_audio(tts):
    audio, _ = read(tts, FIRST, SECOND, block_frames=32, low_latency=True)
    again, stats = read(tts, FIRST, SECOND, block_frames=32, low_latency=True)
    assert np.array_equal(again, audio) and (stats.passes, stats.reused_chunks) == (0, 2)


@pytest.mark.parametrize("change", [{"seed": 1}, {"cfg_text": 2.0}, {"voice": "slt", "demo": True}])
def test_whatever_changes_a_chunk_changes_its_key(tts, change):
    read(tts, SECOND)
    assert read(tts, SECOND, **change)[1].reused_chunks == 0


def test_an_edit_redoes_only_its_own_chunks_even_in_the_opening(tts, calls):
    read(tts, FIRST, SECOND)
    calls.clear()
    read(tts, "Title.", FIRST, THIRD, SECOND)
    assert texts(calls) == ["Title.", THIRD]
    edited = FIRST.replace("old", "new")
    read(tts, "Title.", edited, THIRD, SECOND)
    assert texts(calls) == [edited]


def test_a_redo_changes_one_chunk_and_is_remembered(tts, calls):
    before, _ = read(tts, FIRST, SECOND)
    calls.clear()
    redone, _ = read(tts, FIRST, SECOND, redo=[1])
    assert texts(calls) == [FIRST] and not np.array_equal(redone, before)
    assert np.array_equal(read(tts, FIRST, SECOND)[0], redone)
    assert not np.array_equal(read(tts, FIRST, SECOND, redo=[1])[0], redone)


@pytest.mark.parametrize("damage", [lambda data: data[:-30], lambda data: data[:400] + b"oops" + data[404:]])
def test_damaged_entries_are_made_again(tts, damage):
    audio, _ = read(tts, SECOND, THIRD)
    for path in Cache().folder.iterdir():
        path.write_bytes(damage(path.read_bytes()))
    again, stats = read(tts, SECOND, THIRD)
    assert np.array_equal(again, audio) and stats.reused_chunks == 0


class Scripted:
    name = "scripted"

    def __init__(self, *faults):
        self.answers = iter(faults)

    def hear(self, samples):
        return str(next(self.answers))

    def faults(self, text, heard):
        return int(heard)


def test_verification_rerolls_boundedly_and_keeps_the_best(tts, calls):
    audio, stats = read(tts, FIRST, SECOND, listener=Scripted(4, 0, 5, 2, 3))
    assert texts(calls) == [FIRST] * 2 + [SECOND] * 3
    assert stats.unverified_chunks == [2] and f'{SECOND}" was heard as "2"' in stats.warnings[0]
    again, stats = read(tts, FIRST, SECOND, listener=Scripted())
    assert np.array_equal(again, audio) and not calls and stats.unverified_chunks == [2]


def test_a_cache_that_cannot_be_written_is_one_warning(tts, tmp_path, caplog):
    (tmp_path / "home/cache").mkdir(parents=True)
    (tmp_path / "home/cache/speech").touch()
    assert read(tts, SECOND, THIRD)[0].any()
    assert caplog.text.count("cannot be resumed") == 1
