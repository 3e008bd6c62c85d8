import numpy as np
import pytest

from echo_cpu.audio.speed import SpeedChanger
from tests.audio.signals import RATE, cut, pitch, rms, speech, tone

SPEEDS = [0.25, 0.4, 0.5, 0.9, 1.25, 2, 3, 4]


def changed(samples, speed, points=()):
    changer = SpeedChanger(speed)
    return np.concatenate([*map(changer.feed, cut(samples, points)), changer.finish()])


@pytest.mark.parametrize("speed", SPEEDS)
def test_the_pitch_is_kept_from_start_to_end(speed):
    samples = changed(np.concatenate([tone(2, 200), tone(0.4, 600)]), speed)
    assert len(samples) == round(2.4 * RATE / speed)
    body, ending = np.split(samples, [round(2 * RATE / speed)])
    assert [pitch(body), pitch(ending)] == pytest.approx([200, 600], abs=10)
    assert rms(ending) > 0.8 * rms(body)


@pytest.mark.parametrize("speed", SPEEDS)
def test_tiles_make_no_difference(speed):
    samples = speech()[:RATE]
    assert np.array_equal(changed(samples, speed), changed(samples, speed, [0, 1, 999, 30_000]))


@pytest.mark.parametrize("speed", [0.25, 4])
def test_it_streams_and_copes_with_next_to_nothing(speed):
    assert len(SpeedChanger(speed).feed(tone(0.75))) > 0.4 * RATE / speed
    assert [len(changed(tone(1)[:count], speed)) for count in (0, 8)] == [0, 8 / speed]


def test_speed_1_changes_nothing():
    assert np.array_equal(changed(speech(), 1, [5]), speech())
