import re
from itertools import pairwise

import pytest

from echo_cpu.errors import InputError
from echo_cpu.reading.subtitles import format_subtitles, subtitle_format


def test_srt_rounds_and_carries_times():
    assert format_subtitles([("[S1] Hi.", 59.9996, 3661.5)], "srt") == "1\n00:01:00,000 --> 01:01:01,500\nHi.\n\n"


def test_each_speaker_has_a_cue():
    assert format_subtitles([("[S1] Yes. [S2] Why?", 0, 2)], "vtt") == (
        "WEBVTT\n\n1\n00:00:00.000 --> 00:00:01.000\nYes.\n\n2\n00:00:01.000 --> 00:00:02.000\nWhy?\n\n"
    )


def test_text_stays_text():
    chunks = [("<i>a</i> & b -->\n\n{\\an8}", 0, 1)]
    assert format_subtitles(chunks, "vtt").endswith("\n&lt;i&gt;a&lt;/i&gt; &amp; b --&gt; {\\an8}\n\n")
    assert format_subtitles(chunks, "srt").endswith("\n‹i›a‹/i› & b --› ｛\\an8｝\n\n")


def test_a_long_chunk_becomes_readable_cues_that_tile_its_time():
    text = "The keeper climbed the stairs, and lit the lamp before the storm came in from the sea. " * 4
    cues = [block.split("\n") for block in format_subtitles([(text, 1, 21)], "srt").strip().split("\n\n")]
    assert " ".join(line for cue in cues for line in cue[2:]) == text.strip()
    assert all(len(cue) <= 4 and max(map(len, cue)) <= 42 for cue in cues)
    times = [re.findall(r"[\d:,]+", cue[1]) for cue in cues]
    assert (times[0][0], times[-1][1]) == ("00:00:01,000", "00:00:21,000")
    assert all(first[0] < first[1] == second[0] for first, second in pairwise(times))


def test_the_extension_picks_the_format():
    assert (subtitle_format("a.VTT"), subtitle_format("a.srt")) == ("vtt", "srt")
    with pytest.raises(InputError, match=r"\.srt or \.vtt"):
        subtitle_format("a.txt")
