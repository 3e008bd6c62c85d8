import numpy as np
import pytest

from echo_cpu import Stream
from echo_cpu.listening.judge import WhisperJudge
from echo_cpu.pipeline.request import Request

TEXT = "Please close the door when you leave the room tonight."


@pytest.fixture(scope="module")
def verifier():
    return WhisperJudge("openai/whisper-base")


def test_whisper_has_a_chunk_that_lost_its_end_made_again(tts, verifier, monkeypatch):
    generate = tts.engine.generate

    def losing_words_at_first(text, speaker, settings, seed, raw):
        return generate(text if seed else text[:27], speaker, settings, seed)

    monkeypatch.setattr(tts.engine, "generate", losing_words_at_first)
    stream = Stream(tts.engine, Request(TEXT), listener=verifier)
    assert len(np.concatenate(list(stream))) > 2.5 * 44100
    assert (stream.stats.retries, stream.stats.unverified_chunks) == (1, [])


@pytest.mark.parametrize(
    ("text", "heard", "faults"),
    [(TEXT, TEXT.replace("room", "broom"), 0), (TEXT, TEXT[:27], 5), ("Hello.", "", 1), ("(laughs)", "Ha!", 0)],
)
def test_a_slip_of_whispers_own_is_forgiven(verifier, text, heard, faults):
    assert verifier.faults(text, heard) == faults


def test_a_lost_ending_is_not_forgiven_in_a_long_chunk(verifier):
    heard = "The tide came in slowly over the sand. " * 6
    assert verifier.faults(heard + "Nobody saw it.", heard) == 3
