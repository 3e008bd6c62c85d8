"""One streaming encoder for every output format."""

from dataclasses import dataclass, field
from fractions import Fraction
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

from echo_cpu.audio.samples import Resampler, Samples, av_frame, checked, silence
from echo_cpu.errors import InputError
from echo_cpu.units import SAMPLE_RATE

SYNTHETIC_TAG = "Synthetic speech, generated with echo-cpu"

_BLOCK = 1 << 16  # samples encoded at once, so that one long array needs no long copies


@dataclass(frozen=True)
class Format:
    media_type: str
    muxer: str
    codec: str
    sample_type: str
    rate: int = SAMPLE_RATE
    bit_rate: int = 0
    file_options: dict[str, str] = field(default_factory=dict)
    stream_options: dict[str, str] = field(default_factory=dict)


_RF64 = {"rf64": "auto"}  # a RIFF header cannot count past 4 GiB
_ID3 = {"write_id3v2": "1"}
_MP4 = Format(
    "audio/mp4",
    "ipod",
    "aac",
    "fltp",
    bit_rate=96_000,
    stream_options={"movflags": "empty_moov+delay_moov+default_base_moof", "frag_duration": "250000"},
)
FORMATS = {
    "wav": Format("audio/wav", "wav", "pcm_s16le", "s16", file_options=_RF64),
    "wav-float": Format("audio/wav", "wav", "pcm_f32le", "flt", file_options=_RF64),
    "flac": Format("audio/flac", "flac", "flac", "s16"),
    "mp3": Format("audio/mpeg", "mp3", "libmp3lame", "fltp", bit_rate=128_000),
    # An Ogg page is sent only once it is full, and by default it holds a second.
    "opus": Format("audio/ogg", "ogg", "libopus", "flt", 48_000, 64_000, stream_options={"page_duration": "100000"}),
    "aac": Format("audio/aac", "adts", "aac", "fltp", bit_rate=96_000, file_options=_ID3, stream_options=_ID3),
    "m4a": _MP4,
    "m4b": _MP4,
    "pcm": Format("audio/pcm", "s16le", "pcm_s16le", "s16", rate=24_000),
}


def find_format(name: str) -> Format:
    if name not in FORMATS:
        raise InputError(f"Unknown audio format {name!r}. Use one of: {', '.join(FORMATS)}.")
    return FORMATS[name]


class Encoder:
    """Resamples, encodes and muxes into an FFmpeg URL or an object with a `write` method."""

    def __init__(self, target: Any, format: Format, options: dict[str, str], title: str | None) -> None:
        import av

        self._format = format
        self._resampler = Resampler(SAMPLE_RATE, format.rate)
        self._position = 0  # at the format's rate
        self._closed = False
        # bitexact: no random Ogg serial number, so equal samples give equal bytes.
        options = {"fflags": "+bitexact", **options}
        self._container = av.open(target, "w", format=format.muxer, container_options=options)
        self._container.metadata["comment"] = SYNTHETIC_TAG
        if title:
            self._container.metadata["title"] = _tag_text(title)
        stream = self._container.add_stream(format.codec, rate=format.rate, layout="mono")
        self._stream = cast("av.AudioStream", stream)
        self._stream.bit_rate = format.bit_rate
        self._stream.format = format.sample_type

    def feed(self, samples: Samples) -> None:
        if self._closed:
            raise ValueError("The audio has already been finished.")
        samples = checked(samples)
        for start in range(0, len(samples), _BLOCK):
            self._encode(self._resampler.feed(samples[start : start + _BLOCK]))

    def finish(self, chapters: list[tuple[float, str]] | None = None) -> None:
        """Flush the resampler and the codec. `chapters` are (start in seconds, title), in order."""
        if self._closed:
            return
        self._encode(self._resampler.feed(silence(), last=True))
        self._container.start_encoding()
        self._container.mux(self._stream.encode(None))
        if chapters and self._format is _MP4:  # the other containers want chapters before the audio
            self._set_chapters(chapters)
        self.close()

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._container.close()

    def _encode(self, samples: Samples) -> None:
        if not len(samples):
            return
        data: Any = samples
        if self._format.sample_type == "s16":
            data = np.rint(samples * 32768).clip(-32768, 32767).astype(np.int16)
        elif self._format.bit_rate:
            data = samples.clip(-1, 1)
        self._container.mux(self._stream.encode(av_frame(data, self._format.rate, self._position)))
        self._position += len(samples)

    def _set_chapters(self, chapters: list[tuple[float, str]]) -> None:
        total = self._position * 1000 // self._format.rate
        titles: dict[int, list[str]] = {}  # by millisecond; a chapter cannot be empty
        for seconds, title in chapters:
            if (start := round(seconds * 1000)) < total:
                titles.setdefault(start, []).append(_tag_text(title))
        if titles:
            titles.setdefault(0, ["Opening"])  # a chapter track has no gaps, not even at its start
        starts = sorted(titles)
        self._container.set_chapters(
            [
                {
                    "id": number,
                    "start": start,
                    "end": end,
                    "time_base": Fraction(1, 1000),
                    "metadata": {"title": _tag_text(" - ".join(titles[start]))},
                }
                for number, (start, end) in enumerate(zip(starts, [*starts[1:], total], strict=False))
            ]
        )


class StreamEncoder:
    """Feed samples and get bytes, for a pipe or an HTTP reply: one header, and never a seek.

    End with `finish`, or with `close` to abandon the stream.
    """

    def __init__(self, format: str, *, title: str | None = None) -> None:
        spec = find_format(format)
        self._pieces: list[bytes] = []
        # A built-in method: in a Python callback, PyAV would swallow a KeyboardInterrupt.
        sink = SimpleNamespace(write=self._pieces.append)
        self._encoder = Encoder(sink, spec, {"flush_packets": "1", **spec.stream_options}, title)

    def feed(self, samples: Samples) -> bytes:
        """Return the bytes that are ready, which may be none."""
        self._encoder.feed(samples)
        return self._take()

    def finish(self) -> bytes:
        self._encoder.finish()
        return self._take()

    def close(self) -> None:
        self._encoder.close()
        self._pieces.clear()

    def _take(self) -> bytes:
        data = b"".join(self._pieces)
        self._pieces.clear()
        return data


def _tag_text(text: str) -> str:
    """One line of valid UTF-8, within the 255 bytes that an MP4 chapter list gives a title."""
    line = " ".join(text.replace("\0", " ").split())
    return line.encode(errors="replace")[:255].decode(errors="ignore")
