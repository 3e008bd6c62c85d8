"""Tags, covers and chapters, as tinytag and FFmpeg read them back."""

import io

import av
import numpy as np
import pytest
from matplotlib.image import imread
from tinytag import TinyTag

from echo_cpu import InputError
from echo_cpu.audio.files import write_audio
from echo_cpu.audio.tags import Tags, as_cover
from tests.audio.signals import tone
from tests.pictures import PIXELS, picture


@pytest.mark.parametrize(("format", "kind"), [("m4b", "jpeg"), ("m4b", "png"), ("mp3", "jpeg"), ("flac", "png")])
def test_a_book_has_its_tags_and_its_cover(format, kind, tmp_path):
    tags = Tags("今日; a=b", "Tides", "Zoë", "Ann", "3/12", picture(kind), is_book=True)
    with write_audio(path := tmp_path / f"book.{format}", tags=tags) as file:
        file.write(tone(1))
    found = TinyTag.get(path, image=True)
    assert (found.title, found.album, found.artist, found.composer) == ("今日; a=b", "Tides", "Zoë", "Ann")
    assert (found.track, found.track_total, found.genre) == (3, 12, "Audiobook")
    assert found.images.any.data == picture(kind)
    assert found.duration == pytest.approx(1, abs=0.06)
    with av.open(path) as book:
        assert book.metadata.get("media_type") == ("2" if format == "m4b" else None)


@pytest.mark.parametrize("format", ["m4b", "mp3"])
@pytest.mark.parametrize("count", [3, 300])
def test_no_list_of_chapters_is_cut(format, count, tmp_path):
    titles = tuple(f"Chapter {number}: Zoë" for number in range(count))
    with write_audio(path := tmp_path / f"book.{format}", tags=Tags(chapters=titles, cover=picture("png"))) as file:
        for title in titles:
            file.chapter(title)
            file.write(tone(0.1))
    with av.open(path) as book:
        found = [(each["metadata"]["title"], float(each["start"] * each["time_base"])) for each in book.chapters()]
    assert found == [(title, pytest.approx(number / 10, abs=0.002)) for number, title in enumerate(titles)]
    if format == "m4b":  # some players prefer Nero's list, which cannot hold more than 255
        assert (b"chpl" in path.read_bytes()) == (count < 255)


def test_a_cover_becomes_a_picture_that_players_show():
    converted = as_cover(picture("tiff"), "The cover")
    assert converted.startswith(b"\x89PNG")
    assert np.array_equal(np.rint(imread(io.BytesIO(converted)) * 255), PIXELS)
    for data in (b"", b"<svg/>", picture("png")[:40]):
        with pytest.raises(InputError, match="The cover is not a JPEG"):
            as_cover(data, "The cover")
