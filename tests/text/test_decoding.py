import gzip
import io
import random

import pytest

from echo_cpu.errors import InputError
from echo_cpu.text.decoding import decode_text, read_limited

NOISE = random.Random(0).randbytes(2000)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("text", ["café’s", "BMW’s naïve\r\nrésumé\r“ok”"])
def test_every_encoding_gives_the_same_text(text, encoding):
    assert decode_text(text.encode(encoding)) == text.replace("\r\n", "\n").replace("\r", "\n")


def test_one_stray_byte_does_not_spoil_utf8():
    assert decode_text("“café” ".encode() + b"it\x92s") == "“café” it’s"


def test_a_stray_nul_is_not_a_binary():
    assert decode_text(b"Hello\0 there") == "Hello\0 there"


@pytest.mark.parametrize(
    ("data", "named"),
    [
        (b"%PDF-1.4\n1 0 obj", "PDF"),
        (b"{\\rtf1 Hello}", "RTF"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + NOISE, "PNG"),
        (b"\x89PNG\r\n\x1a\n", "PNG"),
        (b"GIF89a\x01\0\x01\0", "GIF"),
        (b"\xff\xd8\xff\xe0\0\x10JFIF\0" + NOISE, "JPEG|JFIF"),
        (b"RIFF\x24\0\0\0WAVEfmt " + bytes(500), "WAV"),
        (b"PK\x03\x04" + NOISE, "ZIP"),
        (gzip.compress(NOISE, mtime=0), "GZ"),
        (bytes(100), "not text"),
        ("Привет, как дела у вас сегодня?".encode("cp1251"), "UTF-8"),
        ("cut off".encode("utf-16")[:-1], "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_text_is_named(data, named):
    with pytest.raises(InputError, match=named):
        decode_text(data)


def test_a_stream_over_the_limit_is_refused_not_cut():
    assert read_limited(io.BytesIO(b"a" * 10), "It", 10) == b"a" * 10
    with pytest.raises(InputError, match="limit"):
        read_limited(io.BytesIO(b"a" * 11), "It", 10)
